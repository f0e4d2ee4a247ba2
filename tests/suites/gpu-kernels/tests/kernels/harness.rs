use compute_conformance::Case;
use compute_core::{DType, Device, Layout, Op, Result, Scalar, TensorSpec};

/// Defines each test on the simulator, and ignored on hardware. The simulator has both wave sizes,
/// and a test takes one of them for each of its parts in turn.
macro_rules! on_every_gpu {
    ($(fn $name:ident($gpus:ident) $body:block)*) => {$(
        fn $name($gpus: &$crate::harness::Gpus) -> compute_core::Result<()> $body

        mod $name {
            #[test]
            fn simulator() {
                hip_sim::Simulator::new().devices("gfx90a,gfx1100").run(|| {
                    super::$name(&$crate::harness::Gpus::open(&["rocm:0", "rocm:1"])).unwrap();
                });
            }

            #[test]
            #[ignore = "needs the GPU that COMPUTE_DEVICE names"]
            fn hardware() {
                super::$name(&$crate::harness::Gpus::named_by_environment()).unwrap();
            }
        }
    )*};
}

pub struct Gpus(Vec<Device>);

impl Gpus {
    pub fn open(names: &[&str]) -> Self {
        let devices: Vec<_> = names
            .iter()
            .map(|name| compute_dispatch::device(name).unwrap())
            .collect();
        assert!(
            devices.iter().all(|device| device.info().gpu.is_some()),
            "{names:?}: not a GPU"
        );
        Self(devices)
    }

    pub fn named_by_environment() -> Self {
        Self::open(&[&std::env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names a GPU")])
    }

    pub fn turn(&self, part: usize) -> &Device {
        &self.0[part % self.0.len()]
    }
}

pub fn at_offset(dtype: DType, offset: usize, shape: &[usize]) -> Result<TensorSpec> {
    let layout = Layout::new(offset, shape, Layout::contiguous(shape)?.strides())?;
    Ok(TensorSpec::new(dtype, layout))
}

pub fn encode(dtype: DType, values: impl Iterator<Item = f64>) -> Vec<u8> {
    values
        .flat_map(|value| {
            Scalar::Float(value)
                .to_bytes(dtype)
                .into_iter()
                .take(dtype.size())
        })
        .collect()
}

/// Checks `op`. Its first input takes `value(position, noise)`; the others take the noise alone,
/// which lies between -2 and 2.
#[track_caller]
pub fn check_with(device: &Device, op: impl Into<Op>, value: impl Fn(usize, f64) -> f64) {
    let (op, mut random) = (op.into(), fastrand::Rng::with_seed(7));
    let buffers: Vec<_> = (op.inputs().iter())
        .map(|input| {
            let values = (0..input.layout().extent()).map(|position| {
                let noise = random.f64() * 4.0 - 2.0;
                if input.slot() == 0 {
                    value(position, noise)
                } else {
                    noise
                }
            });
            encode(input.dtype(), values)
        })
        .collect();
    check_buffers(device, op, buffers);
}

#[track_caller]
pub fn check(device: &Device, op: impl Into<Op>) {
    check_with(device, op, |_, noise| noise);
}

/// Gives the worst error as a share of its bound.
#[track_caller]
pub fn check_buffers(device: &Device, op: impl Into<Op>, buffers: Vec<Vec<u8>>) -> f64 {
    match Case::new(op, buffers).unwrap().check(device) {
        Ok(accuracy) => accuracy.worst_share(),
        Err(failure) => panic!("{failure}"),
    }
}
