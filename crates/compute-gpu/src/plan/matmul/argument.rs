//! A product as the kernels take it, and the cutting of k into parts.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{Activation, GeluForm};
use compute_core::{Error, Result};

use super::product::{Axis, MAX_BATCH_AXES, Matrix, Operand, Product};
use crate::driver::DevicePtr;
use crate::plan::{Module, Planner};

/// The kernels count within a part in 32 bits.
const MAX_PART_DEPTH: usize = 1 << 30;

/// The general kernels cut k to this, since the error of one running sum may grow in step with its
/// length. The parts' sums then take less memory than the operands, unless m and n are longer still.
pub(super) const LONGEST_SUM: usize = 1 << 16;

/// `Product` in `matmul.hip`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Argument {
    a: Matrix,
    b: Matrix,
    y: Matrix,
    bias: Matrix,
    m: u64,
    k: u64,
    n: u64,
    batch: u64,
    pub(super) sums: DevicePtr,
    pub(super) parts: u64,
    part_depth: u64,
    first_tile: u64,
    alpha: f64,
    beta: f64,
    activation: u16,
    bias_is_real: u16,
    bias_is_packed: u16,
    y_is_packed: u16,
    axes: [Axis; MAX_BATCH_AXES],
}

impl Argument {
    /// The product with k in one part.
    pub(super) fn whole(product: &Product) -> Result<Self> {
        Ok(Self {
            a: product.a,
            b: product.b,
            y: product.y,
            bias: product.bias.map_or(Matrix::zeroed(), |(bias, _)| bias),
            m: product.m as u64,
            k: product.k as u64,
            n: product.n as u64,
            batch: product.batch() as u64,
            sums: 0,
            parts: 1,
            part_depth: product.k as u64,
            first_tile: 0,
            alpha: product.alpha,
            beta: product.beta,
            activation: activation_code(product.activation)?,
            bias_is_real: product
                .bias
                .is_some_and(|(_, dtype)| dtype == product.real())
                .into(),
            bias_is_packed: product
                .bias
                .is_some_and(|(bias, _)| bias.column_stride == 1 && bias.address.is_multiple_of(16))
                .into(),
            y_is_packed: product.has_aligned_rows(Operand::Y, product.y, 4).into(),
            axes: product.axes,
        })
    }

    /// The product with k in up to `parts` parts, each a multiple of `step` deep. If there are
    /// several, their sums go to scratch memory for [`super::finish::from_sums`].
    pub(super) fn in_parts(
        planner: &mut Planner<'_>,
        product: &Product,
        parts: usize,
        step: usize,
    ) -> Result<Self> {
        let depth = product
            .k
            .div_ceil(parts.max(1))
            .next_multiple_of(step)
            .min(MAX_PART_DEPTH);
        let parts = product.k.div_ceil(depth);
        let whole = Self::whole(product)?;
        if parts == 1 {
            return Ok(whole);
        }
        let sums = scratch_sums(planner, product, parts)?;
        Ok(Self {
            sums,
            parts: parts as u64,
            part_depth: depth as u64,
            ..whole
        })
    }

    /// Launches `blocks` blocks of so many threads and bytes of dynamic shared memory, in several
    /// grids if one holds too few. A loop in the kernel would cost it registers that it cannot spare.
    pub(super) fn launch(
        self,
        planner: &mut Planner<'_>,
        (module, entry): (Module, &'static str),
        blocks: usize,
        (threads, shared_memory): (u32, usize),
        extra: impl Pod,
    ) {
        let most = planner.most_blocks(threads);
        for first in (0..blocks).step_by(most) {
            let argument = Extended(
                Self {
                    first_tile: first as u64,
                    ..self
                },
                extra,
            );
            planner.launch(module, entry, most.min(blocks - first), threads, &argument);
            planner.share_memory(shared_memory);
            planner.start_early();
        }
    }
}

/// The product, and then what only one kernel needs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Extended<T>(Argument, T);

/// Room for `parts` unrounded copies of the result.
pub(super) fn scratch_sums(
    planner: &mut Planner<'_>,
    product: &Product,
    parts: usize,
) -> Result<DevicePtr> {
    let shape = [parts, product.batch(), product.m, product.n];
    planner.scratch(product.real(), &shape)
}

pub(super) fn activation_code(activation: Option<Activation>) -> Result<u16> {
    Ok(match activation {
        None => 0,
        Some(Activation::Gelu(GeluForm::Erf)) => 1,
        Some(Activation::Gelu(GeluForm::Tanh)) => 2,
        Some(Activation::Relu) => 3,
        Some(Activation::Silu) => 4,
        Some(other) => {
            let (device, what) = (
                "a GPU".into(),
                format!("matmul with the activation {other:?}"),
            );
            return Err(Error::Unsupported { device, what });
        }
    })
}
