use bytemuck::{Pod, Zeroable};
use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{Layout, Result};

use super::module::Family;
use super::planner::View;
use super::rows::{self, Alignment, Class, Rows, Stream};
use super::{Module, Planner, elementwise};

static FAMILY: Family = Family {
    name: "norm",
    sources: &[
        elementwise::SHIFTED,
        rows::SOURCE,
        include_str!("../../kernels/norm.hip"),
    ],
    parameters: &rows::parameters("RESIDUAL"),
};

/// Four values, at most f64.
const MOMENTS_SIZE: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    rows: Rows,
    x: Stream,
    residual: Stream,
    y: Stream,
    sum: Stream,
    weight: u64,
    bias: u64,
    moments: u64,
    eps: f64,
    inverse_width: f64,
    centred: u64,
}

pub(super) fn supports(op: &Norm) -> bool {
    let data = [
        op.x(),
        op.residual().unwrap_or(op.x()),
        op.y(),
        op.sum().unwrap_or(op.y()),
    ];
    let operands = data.into_iter().chain(op.weight()).chain(op.bias());
    matches!(op.kind(), NormKind::Layer | NormKind::Rms)
        && rows::supports(operands, data.map(|operand| operand.layout()))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Norm) -> Result<()> {
    let dtype = op.x().dtype();
    let parameter_dtypes = op
        .weight()
        .into_iter()
        .chain(op.bias())
        .map(|given| given.dtype());
    let parameter_dtype = parameter_dtypes
        .max_by_key(|dtype| dtype.size())
        .unwrap_or(dtype);
    let mut read =
        |operand: &Operand, dtype| rows::readable(planner, planner.input(operand), dtype);
    let mut parameter = |given: Option<&Operand>| {
        given.map_or(Ok(0), |given| {
            read(given, parameter_dtype).map(|view| view.address())
        })
    };
    let (weight, bias) = (parameter(op.weight())?, parameter(op.bias())?);
    let x = read(op.x(), dtype)?;
    let residual = op
        .residual()
        .map_or(Ok(x), |residual| read(residual, dtype))?;
    let y = planner.output(op.y());
    let sum = op.sum().map_or(y, |sum| planner.output(sum));

    let views: [&View; 4] = [&x, &residual, &y, &sum];
    let starts: [Layout; 4] = rows::row_starts(views.map(|view| &view.layout));
    let [x, residual, y, sum] =
        std::array::from_fn(|index| Stream::of(views[index], &starts[index]));
    let parameters = [weight, bias].map(Stream::repeated);
    let alignment = Alignment::of(
        op.width() * dtype.size(),
        &y,
        &[x, residual, sum],
        &parameters,
    );
    let second_input = op.residual().is_some();
    let class = Class {
        family: &FAMILY,
        dtype,
        parameter_dtype,
        alignment,
        second_input,
    };
    let plan = class.plan(planner.gpu(), &starts[0], op.width());
    let arguments = Arguments {
        rows: plan.rows,
        x,
        residual,
        y,
        sum,
        weight,
        bias,
        moments: plan.partials(planner, MOMENTS_SIZE)?,
        eps: op.eps(),
        inverse_width: 1.0 / op.width() as f64,
        centred: (op.kind() == NormKind::Layer).into(),
    };
    // The last launch of a split row reads back the sum that the first one stored.
    let finish = Arguments {
        x: if second_input { sum } else { x },
        ..arguments
    };
    plan.launch(planner, &arguments, &finish);
    Ok(())
}

pub(super) fn sample_modules() -> Vec<Module> {
    rows::sample_modules(&FAMILY)
}
