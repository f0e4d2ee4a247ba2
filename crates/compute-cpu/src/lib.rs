//! The CPU backend: every op, with SIMD chosen at run time and threads from the caller's rayon pool.
//!
//! Small ops run on the calling thread. A result has the same bits on any number of threads, but
//! may differ in its last bits from one [`SimdLevel`] to another.
//!
//! ```
//! use compute_core::op::Softmax;
//! use compute_core::{DType, TensorSpec};
//!
//! let cpu = compute_cpu::device()?;
//! let row = TensorSpec::contiguous(DType::F32, &[2])?;
//! let y = cpu.run_new(&Softmax::new(row, row)?.into(), &[&cpu.upload(&[3.0f32, 3.0])?])?;
//! assert_eq!(y[0].to_vec::<f32>()?, [0.5, 0.5]);
//! # Ok::<(), compute_core::Error>(())
//! ```

mod backend;
mod block;
mod brick;
mod convert;
mod dtypes;
mod error;
mod float;
mod fold;
mod fork;
mod line;
mod math;
mod memory;
mod number;
mod ops;
mod parallel;
mod pool;
mod quantized;
mod rounding;
mod scratch;
mod simd;
mod view;
mod walk;

use std::sync::OnceLock;

use compute_core::{Device, Result};

use backend::Cpu;
pub use memory::{borrow_memory, borrow_memory_mut};
use simd::Isa;
pub use simd::SimdLevel;

/// The CPU device. Every call gives the same one.
///
/// It uses the best [`SimdLevel`] of this CPU, or the one that the environment variable
/// `COMPUTE_SIMD` names when this is first called.
///
/// # Errors
/// Only if `COMPUTE_SIMD` is set: those of [`device_at`], or
/// [`Error::InvalidArgument`](compute_core::Error::InvalidArgument) if it names no level.
pub fn device() -> Result<Device> {
    static DEFAULT: OnceLock<Result<Device>> = OnceLock::new();
    DEFAULT
        .get_or_init(|| device_at(SimdLevel::from_environment()?))
        .clone()
}

/// The CPU device that uses `level`. Each level has one device, with buffers of its own.
///
/// ```
/// for level in compute_cpu::SimdLevel::available() {
///     println!("{}", compute_cpu::device_at(level)?.info().name);
/// }
/// # Ok::<(), compute_core::Error>(())
/// ```
///
/// # Errors
/// [`Error::Unavailable`](compute_core::Error::Unavailable) if this CPU cannot run `level`.
pub fn device_at(level: SimdLevel) -> Result<Device> {
    static DEVICES: [OnceLock<Device>; SimdLevel::ALL.len()] =
        [const { OnceLock::new() }; SimdLevel::ALL.len()];
    let isa = Isa::new(level)?;
    fork::watch();
    Ok(DEVICES[level as usize]
        .get_or_init(|| Device::new(Cpu::new(isa)))
        .clone())
}
