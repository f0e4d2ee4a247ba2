//! The cards that the driver lists, and why there may be none.

use compute_core::{DeviceInfo, DeviceKind, Error, GpuInfo, Result};
use compute_gpu::driver::{Compiler, Driver, Vendor};

use crate::api::{self, Cuda, attribute, call};
use crate::compiler::{Nvrtc, NvrtcCompiler};
use crate::driver::CudaDriver;
use crate::library::{text, unavailable};

pub(crate) struct Nvidia;

impl Vendor for Nvidia {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn device_count(&self) -> Result<usize> {
        let (cuda, mut count) = (Cuda::get()?, 0);
        // SAFETY: the flags must be 0, and the count is one integer.
        let listed = unsafe {
            call!(cuda, cuInit(0)).and_then(|()| call!(cuda, cuDeviceGetCount(&mut count)))
        };
        let no_card =
            "check that `nvidia-smi` lists a card, and that CUDA_VISIBLE_DEVICES does not hide it";
        match listed {
            Ok(()) if count > 0 => Ok(count as usize),
            Ok(()) => Err(unavailable("the driver lists no device", no_card)),
            Err(error @ Error::Vendor { code, .. }) => {
                let remedy = match code {
                    api::CUDA_ERROR_NO_DEVICE => no_card,
                    api::CUDA_ERROR_STUB_LIBRARY => {
                        "take the toolkit's `stubs` folder off the loader's path"
                    }
                    api::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
                        "reboot, so that the kernel module matches the driver's library"
                    }
                    _ => "check that `nvidia-smi` works for this user",
                };
                Err(unavailable(error.to_string(), remedy))
            }
            Err(error) => Err(error),
        }
    }

    fn describe(&self, ordinal: usize) -> Result<DeviceInfo> {
        Ok(Card::query(ordinal)?.info)
    }

    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(CudaDriver::open(Card::query(ordinal)?)?))
    }

    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>> {
        Ok(Box::new(NvrtcCompiler::new(architecture, None)?))
    }

    fn facts(&self) -> Vec<(String, String)> {
        let driver = Cuda::get().ok();
        let mut facts = Vec::new();
        if let Some(Cuda {
            path,
            version: (major, minor),
            ..
        }) = driver
        {
            facts.push((
                "driver".into(),
                format!("{} (CUDA {major}.{minor})", path.display()),
            ));
        }
        if let Some(nvrtc) = Nvrtc::installed(driver.map(|cuda| cuda.version.0))
            .flatten()
            .next()
        {
            facts.push((
                "NVRTC".into(),
                format!("{} ({})", nvrtc.path.display(), nvrtc.version),
            ));
        }
        let visible = "CUDA_VISIBLE_DEVICES";
        if let Some(cards) = std::env::var_os(visible) {
            facts.push((
                visible.into(),
                format!("{cards:?}: only these cards are listed, in this order"),
            ));
        }
        facts
    }
}

/// All that can be known of a card without a context.
pub(crate) struct Card {
    pub(crate) cuda: &'static Cuda,
    pub(crate) device: i32,
    pub(crate) info: DeviceInfo,
    pub(crate) compiler: NvrtcCompiler,
}

impl Card {
    fn query(ordinal: usize) -> Result<Self> {
        let cuda = Cuda::get()?;
        let (mut device, mut name, mut memory) = (0, [0_u8; 256], 0);
        // SAFETY: each call writes the one value, or the number of bytes, that it is given.
        unsafe {
            call!(cuda, cuDeviceGet(&mut device, ordinal as i32))?;
            call!(
                cuda,
                cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)
            )?;
            call!(cuda, cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(cuda, cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value as u32)
        };
        let (major, minor) = (
            ask(attribute::COMPUTE_CAPABILITY_MAJOR)?,
            ask(attribute::COMPUTE_CAPABILITY_MINOR)?,
        );
        let id = format!("cuda:{ordinal}");
        let architecture = format!("sm_{major}{minor}");
        let mut compiler =
            NvrtcCompiler::new(&architecture, Some(cuda.version.0)).map_err(|mut error| {
                if let Error::Unavailable { device, .. } = &mut error {
                    device.clone_from(&id);
                }
                error
            })?;

        let mut gpu = GpuInfo::default();
        gpu.architecture = architecture;
        gpu.wave_size = ask(attribute::WARP_SIZE)?;
        gpu.compute_units = ask(attribute::MULTIPROCESSOR_COUNT)?;
        gpu.total_memory = memory as u64;
        gpu.integrated = ask(attribute::INTEGRATED)? != 0;
        gpu.pci_address = format!(
            "{:04x}:{:02x}:{:02x}.0",
            ask(attribute::PCI_DOMAIN_ID)?,
            ask(attribute::PCI_BUS_ID)?,
            ask(attribute::PCI_DEVICE_ID)?
        );
        gpu.max_threads_per_block = ask(attribute::MAX_THREADS_PER_BLOCK)?;
        gpu.max_shared_memory = ask(attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        compiler.abilities.shared_memory = gpu.max_shared_memory;
        gpu.max_grid = [
            ask(attribute::MAX_GRID_DIM_X)?,
            ask(attribute::MAX_GRID_DIM_Y)?,
            ask(attribute::MAX_GRID_DIM_Z)?,
        ];
        gpu.driver_version = format!("{}.{}", cuda.version.0, cuda.version.1);
        gpu.runtime_version = format!("NVRTC {}", compiler.nvrtc.version);
        let mut info = DeviceInfo::new(id, text(&name), DeviceKind::Gpu);
        info.gpu = Some(gpu);
        Ok(Self {
            cuda,
            device,
            info,
            compiler,
        })
    }
}
