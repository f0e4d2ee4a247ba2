//! Which device fills the slot, and what is made on it.

use std::sync::{Arc, Mutex, PoisonError};

use compute_dispatch::{Device, DeviceInfo, Tensor};

use super::{convert, CudaStorage};
use crate::backend::BackendDevice;
use crate::{bail, CpuStorage, DType, DeviceLocation, Result, Shape, WithDType};

const VARIABLE: &str = "COMPUTE_DEVICE";

/// A device of `compute-dispatch`.
#[derive(Clone, Debug)]
pub struct CudaDevice(Arc<Slot>);

#[derive(Debug)]
struct Slot {
    device: Device,
    id: DeviceId,
    /// 0, 1, 2 and so on, as far as has been needed.
    counting: Mutex<Option<Tensor>>,
}

/// A card's number, or 0 for any other device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceId(usize);

fn named_by_variable() -> Option<String> {
    let name = std::env::var_os(VARIABLE)?
        .to_string_lossy()
        .trim()
        .to_owned();
    (!matches!(name.as_str(), "" | "auto")).then_some(name)
}

/// Discrete cards come before integrated ones.
fn cards() -> Vec<DeviceInfo> {
    let mut cards = compute_dispatch::devices();
    cards.retain(|card| card.gpu.is_some());
    cards.sort_by_key(|card| card.gpu.as_ref().is_some_and(|gpu| gpu.integrated));
    cards
}

/// A device that was asked for by name counts even if it is missing, so that this is an error.
pub(crate) fn is_available() -> bool {
    named_by_variable().is_some() || compute_dispatch::device("gpu").is_ok()
}

fn open(name: &str) -> Result<Device> {
    match name.strip_prefix("checked:") {
        None => Ok(compute_dispatch::device(name)?),
        #[cfg(feature = "checked")]
        Some(name) => {
            static CHECKED: std::sync::OnceLock<Device> = std::sync::OnceLock::new();
            let device = compute_dispatch::device(name)?;
            Ok(CHECKED
                .get_or_init(|| compute_conformance::checked(&device))
                .clone())
        }
        #[cfg(not(feature = "checked"))]
        Some(_) => bail!("{VARIABLE}={name} needs the feature `checked` of candle-core"),
    }
}

impl CudaDevice {
    /// Card number `ordinal` among those of `family`, which is `gpu` or a vendor.
    fn nth(family: &str, ordinal: usize) -> Result<Self> {
        if let Some(name) = named_by_variable() {
            if ordinal > 0 {
                bail!("there is no device {ordinal}, since {VARIABLE} names only {name}");
            }
            return Ok(open(&name)?.into());
        }
        // With no card at all, this says why.
        let best = compute_dispatch::device(family)?;
        let mut others = cards();
        others.retain(|card| {
            card.id != best.id() && (family == "gpu" || card.id.starts_with(family))
        });
        match ordinal.checked_sub(1).map(|other| others.get(other)) {
            None => Ok(best.into()),
            Some(Some(card)) => Ok(open(&card.id)?.into()),
            Some(None) => bail!(
                "there is no card {ordinal}: only {} were found",
                others.len() + 1
            ),
        }
    }

    /// The same as `new`, since each device has one stream.
    pub fn new_with_stream(ordinal: usize) -> Result<Self> {
        Self::new(ordinal)
    }

    /// What tells it from other cards.
    pub fn id(&self) -> DeviceId {
        self.0.id
    }

    /// The device under it, with its name, memory statistics and more.
    pub fn compute(&self) -> &Device {
        &self.0.device
    }

    /// `tensor` is new, so it is contiguous and fills its buffer.
    pub(super) fn storage(&self, tensor: Tensor) -> CudaStorage {
        CudaStorage {
            tensor,
            device: self.clone(),
        }
    }

    pub(super) fn unwritten(
        &self,
        dtype: compute_dispatch::DType,
        shape: &[usize],
    ) -> Result<Tensor> {
        let spec = compute_dispatch::TensorSpec::contiguous(dtype, shape)?;
        let buffer = self.compute().alloc_for_overwrite(spec.buffer_size())?;
        Ok(Tensor::from_buffer(buffer, dtype, *spec.layout())?)
    }

    /// At least `len` of 0, 1, 2 and so on.
    pub(super) fn counting(&self, len: usize) -> Result<Tensor> {
        let mut kept = self
            .0
            .counting
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(enough) = kept.as_ref().filter(|kept| kept.len() >= len) {
            return Ok(enough.clone());
        }
        let end = len.next_power_of_two() as i64;
        let longer = Tensor::arange(self.compute(), compute_dispatch::DType::I32, 0, end, 1)?;
        Ok(kept.insert(longer).clone())
    }
}

/// Puts any device in the slot, such as one of your own: `candle_core::Device::Cuda(device.into())`.
impl From<Device> for CudaDevice {
    fn from(device: Device) -> Self {
        let card = device
            .info()
            .gpu
            .as_ref()
            .and_then(|_| cards().iter().position(|card| card.id == device.id()));
        Self(Arc::new(Slot {
            device,
            id: DeviceId(card.unwrap_or(0)),
            counting: Mutex::new(None),
        }))
    }
}

impl crate::Device {
    /// As [`crate::Device::new_cuda`], but among AMD's cards alone.
    pub fn new_rocm(ordinal: usize) -> Result<Self> {
        Ok(Self::Cuda(CudaDevice::nth("rocm", ordinal)?))
    }
}

impl BackendDevice for CudaDevice {
    type Storage = CudaStorage;

    fn new(ordinal: usize) -> Result<Self> {
        Self::nth("gpu", ordinal)
    }

    fn location(&self) -> DeviceLocation {
        DeviceLocation::Cuda {
            gpu_id: self.id().0,
        }
    }

    fn same_device(&self, other: &Self) -> bool {
        self.compute() == other.compute()
    }

    fn zeros_impl(&self, shape: &Shape, dtype: DType) -> Result<CudaStorage> {
        Ok(self.storage(Tensor::zeros(
            self.compute(),
            convert::dtype(dtype)?,
            &[shape.elem_count()],
        )?))
    }

    unsafe fn alloc_uninit(&self, shape: &Shape, dtype: DType) -> Result<CudaStorage> {
        Ok(self.storage(self.unwritten(convert::dtype(dtype)?, &[shape.elem_count()])?))
    }

    fn storage_from_slice<T: WithDType>(&self, values: &[T]) -> Result<CudaStorage> {
        Ok(self.storage(convert::upload_slice(
            self.compute(),
            T::cpu_storage_ref(values),
        )?))
    }

    fn storage_from_cpu_storage(&self, values: &CpuStorage) -> Result<CudaStorage> {
        Ok(self.storage(convert::upload(self.compute(), values)?))
    }

    fn storage_from_cpu_storage_owned(&self, values: CpuStorage) -> Result<CudaStorage> {
        self.storage_from_cpu_storage(&values)
    }

    fn rand_uniform(
        &self,
        shape: &Shape,
        dtype: DType,
        low: f64,
        high: f64,
    ) -> Result<CudaStorage> {
        Ok(self.storage(Tensor::uniform(
            self.compute(),
            convert::dtype(dtype)?,
            &[shape.elem_count()],
            low..high,
        )?))
    }

    fn rand_normal(
        &self,
        shape: &Shape,
        dtype: DType,
        mean: f64,
        deviation: f64,
    ) -> Result<CudaStorage> {
        Ok(self.storage(Tensor::normal(
            self.compute(),
            convert::dtype(dtype)?,
            &[shape.elem_count()],
            mean,
            deviation,
        )?))
    }

    fn set_seed(&self, seed: u64) -> Result<()> {
        self.compute().set_seed(seed);
        Ok(())
    }

    fn get_current_seed(&self) -> Result<u64> {
        Ok(self.compute().seed())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(self.compute().synchronize()?)
    }
}
