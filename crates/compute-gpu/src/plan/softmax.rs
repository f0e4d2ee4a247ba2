use bytemuck::{Pod, Zeroable};
use compute_core::op::Softmax;
use compute_core::{DType, Layout, MAX_RANK, Result};

use super::brick_rows::{self, Work};
use super::module::{Family, scalar};
use super::rows::{self, Alignment, Class, RowAxes, Rows, Stream};
use super::{Module, Planner};
use crate::abilities::Abilities;

static FAMILY: Family<rows::Parameters> =
    Family::new("softmax", &[rows::SOURCE, kernel_files!("mass", "softmax")]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    rows: Rows,
    x: Stream,
    mask: Stream,
    y: Stream,
    query: Stream,
    first_visible: i64,
    scale: [u8; 8],
}

/// A layout whose position at each row is that row's place in its matrix, where it matters; and
/// the number of rows in a matrix.
fn queries(op: &Softmax) -> Result<(Layout, usize)> {
    let shape = op.x().shape();
    let (mut strides, mut count) = ([0; MAX_RANK], 1);
    if let Some(axis) = shape.len().checked_sub(2).filter(|_| op.causal()) {
        (strides[axis], count) = (1, shape[axis]);
    }
    Ok((Layout::new(0, shape, &strides[..shape.len()])?, count))
}

fn takes_bricks(op: &Softmax) -> bool {
    op.mask().is_none() && !op.causal() && brick_rows::is_quicker(op.x(), op.y())
}

pub(super) fn supports(op: &Softmax) -> bool {
    let operands = [op.x(), op.mask().unwrap_or(op.x()), op.y()];
    let [x, mask, y] = operands.map(|operand| operand.layout());
    takes_bricks(op)
        || queries(op).is_ok_and(|(query, _)| rows::supports(operands, [x, mask, y, &query]))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Softmax) -> Result<()> {
    let (dtype, width) = (op.x().dtype(), op.x().shape().last().copied().unwrap_or(1));
    let (mut x_copy, mut mask_copy) = (None, None);
    let (x, y) = (
        rows::readable(planner, op.x(), dtype, &mut x_copy)?,
        planner.output(op.y()),
    );
    if takes_bricks(op) {
        return brick_rows::plan(planner, Work::softmax(dtype, op.scale()), x, y);
    }
    let mask = op.mask().map_or(Ok(x), |mask| {
        rows::readable(planner, mask, mask.dtype(), &mut mask_copy)
    })?;
    let (query, queries) = queries(op)?;

    let axes = RowAxes::of([x.layout, mask.layout, y.layout, &query]);
    let axes = axes.ok_or_else(|| planner.unsupported(x.layout))?;
    let parameter_dtype = mask.dtype;
    let (x, mask, y) = (
        axes.stream(0, &x),
        axes.stream(1, &mask),
        axes.stream(2, &y),
    );
    let alignment = Alignment::of(width * dtype.size(), &y, &[x], &[mask]);
    let class = Class {
        family: &FAMILY,
        dtype,
        parameter_dtype,
        alignment,
        second_input: op.mask().is_some(),
        is_norm: false,
    };
    rows::plan(planner, class, &axes, width, |rows| {
        let first_visible = width as i64 - queries as i64 + 1;
        let (query, scale) = (axes.counter(3), scalar(op.scale(), dtype));
        (
            class,
            Arguments {
                rows,
                x,
                mask,
                y,
                query,
                first_visible,
                scale,
            },
        )
    })
}

pub(super) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    let in_bricks = brick_rows::sample_modules(DType::BF16, None);
    [rows::sample_modules(&FAMILY, false, abilities), in_bricks].concat()
}
