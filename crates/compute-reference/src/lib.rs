//! A plain f64 backend: the oracle that the others are checked against.
//!
//! Every op widens its operands to f64, follows its definition in a loop, and rounds once. Nothing
//! here is tuned for speed. The functions are pinned by values computed in arbitrary precision.
//!
//! ```
//! use compute_core::op::{GeluForm, Unary, UnaryFunction};
//! use compute_core::{DType, TensorSpec};
//!
//! let device = compute_reference::device();
//! let spec = TensorSpec::contiguous(DType::F32, &[1])?;
//! let gelu = Unary::new(UnaryFunction::Gelu(GeluForm::Erf), spec, spec)?;
//! let y = device.run_new(&gelu.into(), &[&device.upload(&[-2.7f32])?])?;
//! assert!((y[0].to_vec::<f32>()?[0] + 0.009_360_83).abs() < 1e-8);
//! # Ok::<(), compute_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod attention;
mod binary;
mod cache_write;
mod cast;
mod compare;
mod conv;
mod copy;
mod cumsum;
mod dequantize;
mod draw;
mod error;
mod fill;
mod gated;
mod gather;
mod gather_along;
mod integer_binary;
mod matmul;
mod memory;
mod norm;
mod planes;
mod pool;
mod quantized_matmul;
mod random;
mod reduce;
mod reduce_axes;
mod rope;
mod sample;
mod scatter;
mod scatter_along;
mod select;
mod softmax;
mod sort;
mod unary;
mod upsample;
mod widening_matmul;

use std::sync::LazyLock;

use compute_core::{Backend, Device, DeviceInfo, DeviceKind, Op, Result};
use error::{ID, exhausted, unknown};
use memory::HostCall;

/// The reference device. Every call gives the same one.
pub fn device() -> Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        let info = DeviceInfo::new(ID, "plain loops in f64", DeviceKind::Cpu);
        Device::new(Reference { info })
    });
    DEVICE.clone()
}

struct Reference {
    info: DeviceInfo,
}

impl Backend for Reference {
    type Storage = Vec<u8>;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Vec<u8>> {
        bytemuck::try_zeroed_vec(size).map_err(|()| exhausted(size))
    }

    fn write(&self, storage: &mut Vec<u8>, offset: usize, bytes: &[u8]) -> Result<()> {
        storage[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, storage: &Vec<u8>, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&storage[offset..][..bytes.len()]);
        Ok(())
    }

    fn supports(&self, op: &Op) -> bool {
        supports(op)
    }

    fn run(&self, mut call: HostCall<'_>) -> Result<()> {
        run(&mut call)
    }
}

/// A row is a variant, its module, and the check of its options if more of those may be added.
macro_rules! families {
    ($($variant:ident => $module:ident $(if $supports:ident)?,)*) => {
        fn supports(op: &Op) -> bool {
            match op {
                $(Op::$variant(_op) $(if $module::$supports(_op))? => true,)*
                _ => false,
            }
        }

        fn run(call: &mut HostCall<'_>) -> Result<()> {
            match call.op() {
                $(Op::$variant(op) => $module::run(op, call),)*
                other => Err(unknown(other)),
            }
        }
    };
}

// The ops in place are left to their decompositions.
families! {
    Attention => attention,
    Binary => binary,
    CacheWrite => cache_write,
    Cast => cast,
    Compare => compare,
    Conv => conv,
    Copy => copy,
    Cumsum => cumsum,
    Dequantize => dequantize,
    Draw => draw if supports,
    Fill => fill,
    Gated => gated,
    Gather => gather,
    GatherAlong => gather_along,
    IntegerBinary => integer_binary,
    Matmul => matmul if supports,
    Norm => norm if supports,
    Pool => pool if supports,
    QuantizedMatmul => quantized_matmul if supports,
    Random => random if supports,
    Reduce => reduce if supports,
    ReduceAxes => reduce_axes if supports,
    Rope => rope,
    Sample => sample,
    Scatter => scatter,
    ScatterAlong => scatter_along,
    Select => select,
    Softmax => softmax,
    Sort => sort,
    Unary => unary,
    Upsample => upsample if supports,
    WideningMatmul => widening_matmul if supports,
}
