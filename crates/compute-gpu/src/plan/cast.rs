use bytemuck::{Pod, Zeroable};
use compute_core::op::Cast;
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{DTYPES, Family, dtype_code, parameters};
use super::planner::View;
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { from_dtype: DType, to_dtype: DType, any_pair: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "cast",
    &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/cast.hip"),
    ],
);

/// The dtypes between which casts have kernels of their own.
const MODEL_DTYPES: [DType; 3] = [DType::F16, DType::BF16, DType::F32];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<2>,
    from: u32,
    to: u32,
}

pub(super) fn supports(op: &Cast) -> bool {
    DTYPES.contains(&op.x().dtype()) && DTYPES.contains(&op.y().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Cast) -> Result<()> {
    cast(planner, planner.input(op.x()), planner.output(op.y()))
}

pub(super) fn cast(planner: &mut Planner<'_>, from: View, to: View) -> Result<()> {
    if from.dtype == to.dtype {
        return copy::copy(planner, from, to);
    }
    let (module, chunk) = kernel(from.dtype, to.dtype);
    let walk = Walk::new([&to, &from], chunk)?;
    let arguments = Arguments {
        walk,
        from: dtype_code(from.dtype),
        to: dtype_code(to.dtype),
    };
    walk.launch(planner, (module, "cast"), 1, &arguments);
    Ok(())
}

/// The module for a pair, and the elements in one of its chunks.
fn kernel(from: DType, to: DType) -> (Module, usize) {
    let any_pair = !(MODEL_DTYPES.contains(&from) && MODEL_DTYPES.contains(&to));
    let (from_dtype, to_dtype, chunk) = if any_pair {
        (DType::U8, DType::U8, 1)
    } else {
        (from, to, 8)
    };
    (
        FAMILY.module(Parameters {
            from_dtype,
            to_dtype,
            any_pair,
            chunks: 1,
        }),
        chunk,
    )
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    use DType::{BF16, F16, F32, I64};
    [(F32, BF16), (BF16, F16), (F16, F32), (I64, F32)]
        .into_iter()
        .map(|(from, to)| kernel(from, to).0)
}
