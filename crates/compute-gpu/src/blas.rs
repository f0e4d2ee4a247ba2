//! A vendor's BLAS. This is not public API, and may change in any release.

use compute_core::op::Activation;
use compute_core::{DType, Result};

use crate::driver::{DevicePtr, Handle};

/// One operand of a [`Gemm`], in BLAS's column-major terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    /// The first element of the first matrix.
    pub address: DevicePtr,
    /// Whether BLAS is to transpose it. Never set for `c`.
    pub transposed: bool,
    /// The leading dimension.
    pub leading: i32,
    /// The elements from one matrix of the batch to the next; 0 repeats one.
    pub batch_stride: i64,
}

/// `c = activation(alpha * op(a) op(b) + beta * c + bias)`, column-major and already in range.
/// Sums are kept in f32, or f64 for f64, and give the same bits every time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gemm {
    /// The dtype of `a` and `b`.
    pub input: DType,
    /// The dtype of `c`: that of the inputs, or f32 beside f16 and bf16.
    pub output: DType,
    /// The rows of `c`.
    pub m: i32,
    /// The columns of `c`.
    pub n: i32,
    /// The length of each dot product.
    pub k: i32,
    /// The number of products.
    pub batch: i32,
    /// The factor of the product.
    pub alpha: f64,
    /// The factor of `c`.
    pub beta: f64,
    /// The left operand.
    pub a: Matrix,
    /// The right operand.
    pub b: Matrix,
    /// The result.
    pub c: Matrix,
    /// Whether f32 operands may be rounded to TF32.
    pub allow_tf32: bool,
    /// `m` values of the output's dtype, added to each column.
    pub bias: Option<DevicePtr>,
    /// The function applied last.
    pub activation: Option<Activation>,
}

/// A BLAS handle. The runtime calls it from one thread at a time, with the device bound.
pub trait Blas: Send {
    /// The library and its version.
    fn name(&self) -> String;

    /// Whether it can run this call, bias and activation included, and round only once.
    fn accepts(&mut self, gemm: &Gemm) -> bool {
        gemm.bias.is_none() && gemm.activation.is_none()
    }

    /// Moves it to another stream.
    ///
    /// # Safety
    /// The stream must be of its device, and alive until it is moved again.
    unsafe fn set_stream(&mut self, stream: Handle) -> Result<()>;

    /// Queues a product that it [accepts](Blas::accepts) on its stream. An error means that `c`
    /// is as it was.
    ///
    /// # Safety
    /// Every element that `gemm` describes must be valid until the stream has passed it.
    unsafe fn gemm(&mut self, gemm: &Gemm) -> Result<()>;
}
