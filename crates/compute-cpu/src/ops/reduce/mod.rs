//! Sums and extremes along axes. Sums of floats are kept in f64, and added in runs.

mod across;
mod along;
mod goal;

use compute_core::op::{Operand, Reduce, ReduceAxes, Reduction};
use compute_core::{DType, Layout, Result};

use crate::dtypes::{is_index, is_integer, is_number, share};
use crate::simd::Isa;
use crate::view::{Call, Input, Operands, Output};
use crate::walk::axis_from_end;
use goal::Goal;

/// Shorter rows are faster transposed, and taken side by side.
const LONG_ROW: usize = 96;
/// So few terms in all do not pay for setting up sheets.
const FEW_TERMS: usize = 128;

pub(super) fn supports(op: &Reduce) -> bool {
    knows(op.reduction(), op.x(), op.y())
}

pub(super) fn supports_axes(op: &ReduceAxes) -> bool {
    knows(op.reduction(), op.x(), op.y())
}

fn knows(reduction: Reduction, x: &Operand, y: &Operand) -> bool {
    match reduction {
        Reduction::Sum if is_integer(x.dtype()) && y.dtype() == DType::I64 => true,
        Reduction::Sum | Reduction::Mean | Reduction::Max | Reduction::Min => {
            share(is_number, [x, y])
        }
        Reduction::ArgMax | Reduction::ArgMin => is_number(x.dtype()) && is_index(y.dtype()),
        _ => false,
    }
}

pub(super) fn run<'a>(isa: Isa, op: &'a Reduce, call: &mut Call<'a>) -> Result<()> {
    reduce(
        isa,
        op.reduction(),
        call.view(op.x())?,
        call.view_mut(op.y())?,
    )
}

pub(super) fn run_axes<'a>(isa: Isa, op: &'a ReduceAxes, call: &mut Call<'a>) -> Result<()> {
    reduce(
        isa,
        op.reduction(),
        call.view(op.x())?,
        call.view_mut(op.y())?,
    )
}

fn reduce(isa: Isa, reduction: Reduction, x: Input<'_>, y: Output<'_>) -> Result<()> {
    let (starts, terms) = ReduceAxes::split(x.layout(), y.layout())?;
    let goal = Goal {
        isa,
        reduction,
        terms: terms.len(),
    };
    let (len, stride) = axis_from_end(&terms, 0);
    let is_finer =
        |(&size, gap): (&usize, &isize)| size > 1 && (1..stride.abs()).contains(&gap.abs());
    let has_rows = len >= LONG_ROW && !starts.shape().iter().zip(starts.strides()).any(is_finer);
    if has_rows || x.layout().len() <= FEW_TERMS {
        // SAFETY: `split` gives the terms of each result.
        return unsafe { along::reduce(goal, x.with_layout(&terms), &starts, y) };
    }
    let (shape, strides) = (
        [starts.shape(), terms.shape()],
        [starts.strides(), terms.strides()],
    );
    let both = Layout::new(starts.offset(), &shape.concat(), &strides.concat())?;
    // SAFETY: these are the same elements.
    across::reduce(goal, unsafe { x.with_layout(&both) }, y)
}
