//! Operands with their channels side by side, in whole vectors, as `windows.hip` reads them.

use compute_core::{DType, Layout, Result, Scalar};

use crate::plan::planner::{Region, View};
use crate::plan::{Planner, copy};

/// The axis of the channels, in both `x` and the weight of a pass.
const CHANNELS: usize = 2;
/// From the outermost axis in memory to the innermost.
pub(super) const ORDER_OF_X: [usize; 5] = [0, 3, 4, 1, CHANNELS];
pub(super) const ORDER_OF_WEIGHT: [usize; 5] = [0, 1, 3, 4, CHANNELS];

/// The channels that the kernels read at once.
pub(super) fn vector(dtype: DType) -> usize {
    if dtype.is_half() { 8 } else { 4 }
}

/// Scratch memory for an operand. Its layout has the axes of that operand, with channels of zeros
/// after the real ones.
pub(super) struct Packed {
    region: Region,
    dtype: DType,
    layout: Layout,
}

impl Packed {
    pub(super) fn layout(dtype: DType, shape: &[usize], order: [usize; 5]) -> Result<Layout> {
        let mut stored = order.map(|axis| shape[axis]);
        stored[4] = stored[4].next_multiple_of(vector(dtype));
        let mut back = [0; 5];
        (0..)
            .zip(order)
            .for_each(|(place, axis)| back[axis] = place);
        Layout::contiguous(&stored)?.permute(&back)
    }

    pub(super) fn new(planner: &mut Planner<'_>, like: View, order: [usize; 5]) -> Result<Self> {
        let (dtype, shape) = (like.dtype, like.layout.shape());
        let layout = Self::layout(dtype, shape, order)?;
        let view = planner.scratch_view(dtype, &layout)?;
        if layout.shape() != shape {
            copy::fill(planner, Scalar::Float(0.0), view)?;
        }
        Ok(Self {
            region: view.region,
            dtype,
            layout,
        })
    }

    /// `from` may be shorter along its first axis.
    pub(super) fn fill_from(&self, planner: &mut Planner<'_>, from: View) -> Result<()> {
        let real = Layout::new(0, from.layout.shape(), self.layout.strides())?;
        copy::copy(
            planner,
            from,
            View {
                layout: &real,
                ..self.view()
            },
        )
    }

    pub(super) fn view(&self) -> View<'_> {
        View {
            region: self.region,
            dtype: self.dtype,
            layout: &self.layout,
        }
    }
}

/// Whether the channels are whole, aligned vectors already.
pub(super) fn is_packed(view: View) -> bool {
    let (vector, shape) = (vector(view.dtype), view.layout.shape());
    let is_aligned = |axis| axis == CHANNELS || view.stride(axis) % vector as i64 == 0;
    view.layout.strides()[CHANNELS] == 1
        && shape[CHANNELS].is_multiple_of(vector)
        && view.address().is_multiple_of(16)
        && (0..5).all(is_aligned)
}
