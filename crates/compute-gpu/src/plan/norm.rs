use bytemuck::{Pod, Zeroable};
use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Result};

use super::brick_rows::{self, Work};
use super::module::{Family, scalar};
use super::rows::{self, Alignment, Class, RowAxes, Rows, Stream};
use super::{Module, Planner};
use crate::abilities::Abilities;

static FAMILY: Family<rows::Parameters> = Family::new(
    "norm",
    &[
        rows::SOURCE,
        include_str!("../../kernels/moments.hip"),
        include_str!("../../kernels/norm.hip"),
    ],
);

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
    eps: [u8; 8],
    inverse_width: [u8; 8],
    weighted: u32,
    biased: u32,
    centred: u64,
}

fn takes_bricks(op: &Norm) -> bool {
    let mut parameters = [op.weight(), op.bias()].into_iter().flatten();
    op.residual().is_none()
        && brick_rows::is_quicker(op.x(), op.y())
        && parameters.all(|it| it.layout().is_contiguous())
}

pub(super) fn supports(op: &Norm) -> bool {
    let data = [
        op.x(),
        op.residual().unwrap_or(op.x()),
        op.y(),
        op.sum().unwrap_or(op.y()),
    ];
    let operands = [op.weight(), op.bias()].into_iter().flatten().chain(data);
    matches!(op.kind(), NormKind::Layer | NormKind::Rms)
        && (rows::supports(operands, data.map(|operand| operand.layout())) || takes_bricks(op))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Norm) -> Result<()> {
    let dtype = op.x().dtype();
    let (weight, bias) = (op.weight(), op.bias());
    let (weighted, biased) = (weight.is_some().into(), bias.is_some().into());
    let is_f32 = |given: Option<&Operand>| given.is_some_and(|given| given.dtype() == DType::F32);
    let parameter_dtype = if is_f32(weight) || is_f32(bias) {
        DType::F32
    } else {
        dtype
    };
    let mut parameter = |given: Option<&Operand>| match given {
        Some(given) => {
            rows::readable(planner, given, parameter_dtype, &mut None).map(|view| view.address())
        }
        None => Ok(0),
    };
    let (weight, bias) = (parameter(weight)?, parameter(bias)?);
    let (mut x_copy, mut residual_copy) = (None, None);
    let (x, y) = (
        rows::readable(planner, op.x(), dtype, &mut x_copy)?,
        planner.output(op.y()),
    );
    if takes_bricks(op) {
        let work = Work::norm(op, parameter_dtype, [weight, bias]);
        return brick_rows::plan(planner, work, x, y);
    }
    let residual = op
        .residual()
        .map(|residual| rows::readable(planner, residual, dtype, &mut residual_copy))
        .transpose()?;
    let sum = op.sum().map(|sum| planner.output(sum));
    let sum_is_readable = sum.is_some_and(|sum| sum.is_padded());

    let views = [
        &x,
        residual.as_ref().unwrap_or(&x),
        &y,
        sum.as_ref().unwrap_or(&y),
    ];
    let axes =
        RowAxes::of(views.map(|view| view.layout)).ok_or_else(|| planner.unsupported(x.layout))?;
    let stream = |index| axes.stream(index, views[index]);
    let (x, residual, y, sum) = (stream(0), stream(1), stream(2), stream(3));
    let parameters = [weight, bias].map(Stream::repeated);
    let alignment = Alignment::of(
        op.width() * dtype.size(),
        &y,
        &[x, residual, sum],
        &parameters,
    );
    let adds = op.residual().is_some();
    let class = Class {
        family: &FAMILY,
        dtype,
        parameter_dtype,
        alignment,
        second_input: adds,
        is_norm: true,
    };
    rows::plan(planner, class, &axes, op.width(), |rows| {
        // A second reading takes the sum that the first one stored, or else adds again.
        let reads_sum = sum_is_readable && rows.is_second_reading();
        let arguments = Arguments {
            rows,
            x: if reads_sum { sum } else { x },
            residual,
            y,
            sum,
            weight,
            bias,
            eps: scalar(op.eps(), dtype),
            inverse_width: scalar(1.0 / op.width() as f64, dtype),
            weighted,
            biased,
            centred: (op.kind() == NormKind::Layer).into(),
        };
        (
            Class {
                second_input: adds && !reads_sum,
                ..class
            },
            arguments,
        )
    })
}

pub(super) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    let in_bricks = brick_rows::sample_modules(DType::F32, Some(DType::F32));
    [rows::sample_modules(&FAMILY, true, abilities), in_bricks].concat()
}

#[cfg(test)]
mod tests {
    use compute_core::TensorSpec;

    use super::*;
    use crate::abilities::TileUnit;
    use crate::plan::test_card::{Card, MEMORY};
    use crate::plan::{Command, Region};

    #[test]
    fn a_second_reading_stays_inside_a_borrowed_sum() -> Result<()> {
        let x = TensorSpec::contiguous(DType::F32, &[1 << 22])?;
        let op = Norm::new(NormKind::Rms, 1e-5, x, x)?
            .with_residual(x, x)?
            .into();
        let last_read = |sum: Region| {
            let plan = Card::new(TileUnit::Mfma).plan(&op, &[MEMORY; 2], &[MEMORY, sum])?;
            let Some(Command::Launch(launch)) = plan.commands.last() else {
                panic!("no launch in {plan:?}");
            };
            let arguments: &Arguments =
                bytemuck::from_bytes(bytemuck::cast_slice(&plan.arguments[launch.argument..]));
            assert!(arguments.rows.is_second_reading());
            Result::Ok(arguments.x)
        };
        for (address, read) in [(4096, 4096), (4100, MEMORY.address)] {
            let x = last_read(Region {
                address,
                readable: x.buffer_size(),
            })?;
            assert_eq!(
                bytemuck::bytes_of(&x),
                bytemuck::bytes_of(&Stream::repeated(read))
            );
        }
        Ok(())
    }
}
