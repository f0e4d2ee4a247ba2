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

mod binary;
mod cast;
mod copy;
mod fill;
mod gather;
mod matmul;
mod memory;
mod norm;
mod random;
mod reduce;
mod scatter;
mod select;
mod softmax;
mod unary;

use std::sync::LazyLock;

use compute_core::{Backend, Call, Device, DeviceInfo, DeviceKind, Error, Op, Result};

const ID: &str = "reference";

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

type HostCall<'a> = Call<'a, Vec<u8>>;

impl Backend for Reference {
    type Storage = Vec<u8>;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Vec<u8>> {
        bytemuck::try_zeroed_vec(size).map_err(|()| memory::exhausted(size))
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
        // The device turns an op in place into a copy and the plain op.
        !matches!(
            op,
            Op::Custom(_) | Op::UnaryInPlace(_) | Op::BinaryInPlace(_)
        )
    }

    fn run(&self, mut call: HostCall<'_>) -> Result<()> {
        let call = &mut call;
        match call.op() {
            Op::Copy(op) => copy::run(op, call),
            Op::Cast(op) => cast::run(op, call),
            Op::Fill(op) => fill::run(op, call),
            Op::Random(op) => random::run(op, call),
            Op::Unary(op) => unary::run(op, call),
            Op::Binary(op) => binary::run(op, call),
            Op::Select(op) => select::run(op, call),
            Op::Norm(op) => norm::run(op, call),
            Op::Softmax(op) => softmax::run(op, call),
            Op::Reduce(op) => reduce::run(op, call),
            Op::Gather(op) => gather::run(op, call),
            Op::Scatter(op) => scatter::run(op, call),
            Op::Matmul(op) => matmul::run(op, call),
            other => Err(unknown(other)),
        }
    }
}

/// The error for an op or option that is newer than this crate.
fn unknown(what: impl std::fmt::Debug) -> Error {
    Error::Unsupported {
        device: ID.into(),
        what: format!("{what:?}"),
    }
}
