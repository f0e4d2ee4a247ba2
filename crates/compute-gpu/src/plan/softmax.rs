use bytemuck::{Pod, Zeroable};
use compute_core::op::Softmax;
use compute_core::{Layout, MAX_RANK, Result};

use super::module::Family;
use super::rows::{self, Alignment, Class, Rows, Stream};
use super::{Module, Planner, elementwise};

static FAMILY: Family = Family {
    name: "softmax",
    sources: &[
        elementwise::SHIFTED,
        rows::SOURCE,
        include_str!("../../kernels/softmax.hip"),
    ],
    parameters: &rows::parameters("MASKED"),
};

/// Two values, at most f64.
const MASS_SIZE: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    rows: Rows,
    x: Stream,
    mask: Stream,
    y: Stream,
    query: Stream,
    first_visible: i64,
    masses: u64,
    scale: f64,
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

pub(super) fn supports(op: &Softmax) -> bool {
    let operands = [op.x(), op.mask().unwrap_or(op.x()), op.y()];
    let [x, mask, y] = operands.map(|operand| operand.layout());
    queries(op).is_ok_and(|(query, _)| rows::supports(operands.into_iter(), [x, mask, y, &query]))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Softmax) -> Result<()> {
    let (dtype, width) = (op.x().dtype(), op.x().layout().rows().1);
    let x = rows::readable(planner, planner.input(op.x()), dtype)?;
    let mask = op.mask().map_or(Ok(x), |mask| {
        rows::readable(planner, planner.input(mask), mask.dtype())
    })?;
    let y = planner.output(op.y());
    let (query, queries) = queries(op)?;

    let starts = rows::row_starts([&x.layout, &mask.layout, &y.layout, &query]);
    let parameter_dtype = mask.dtype;
    let (x, mask, y) = (
        Stream::of(&x, &starts[0]),
        Stream::of(&mask, &starts[1]),
        Stream::of(&y, &starts[2]),
    );
    let alignment = Alignment::of(width * dtype.size(), &y, &[x], &[mask]);
    let second_input = op.mask().is_some();
    let class = Class {
        family: &FAMILY,
        dtype,
        parameter_dtype,
        alignment,
        second_input,
    };
    let plan = class.plan(planner.gpu(), &starts[0], width);
    let arguments = Arguments {
        rows: plan.rows,
        x,
        mask,
        y,
        query: Stream::new(0, &starts[3], 1),
        first_visible: width as i64 - queries as i64 + 1,
        masses: plan.partials(planner, MASS_SIZE)?,
        scale: op.scale(),
    };
    plan.launch(planner, &arguments, &arguments);
    Ok(())
}

pub(super) fn sample_modules() -> Vec<Module> {
    rows::sample_modules(&FAMILY)
}
