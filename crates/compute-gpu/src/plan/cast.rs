use compute_core::op::Cast;
use compute_core::{DType, Result};

use super::elementwise::{self, Arguments, Kernel, Walk};
use super::module::{DTYPES, Family, dtype_code, parameters};
use super::planner::View;
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { from_dtype: DType, to_dtype: DType, any_pair: bool, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "cast",
    &[elementwise::SOURCE, include_str!("../../kernels/cast.hip")],
);

/// The dtypes between which casts have kernels of their own.
const MODEL_DTYPES: [DType; 3] = [DType::F16, DType::BF16, DType::F32];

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
    let codes = [from.dtype, to.dtype].map(dtype_code);
    if MODEL_DTYPES.contains(&from.dtype) && MODEL_DTYPES.contains(&to.dtype) {
        let kernel = Kernel {
            module: |bricks| module(Some([from.dtype, to.dtype]), bricks),
            entry: "cast",
            chunk: 8,
            in_flight: 1,
        };
        return kernel.launch(planner, [&to, &from], codes);
    }
    let walk = Walk::new([&to, &from], 1)?;
    walk.launch(
        planner,
        (module(None, false), "cast"),
        1,
        &Arguments(walk, codes),
    );
    Ok(())
}

/// With no pair, it is the module for any.
fn module(pair: Option<[DType; 2]>, bricks: bool) -> Module {
    let [from_dtype, to_dtype] = pair.unwrap_or([DType::U8; 2]);
    FAMILY.module(Parameters {
        from_dtype,
        to_dtype,
        any_pair: pair.is_none(),
        bricks,
        chunks: 1,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    use DType::{BF16, F16, F32};
    let pairs = [Some([F32, BF16]), Some([BF16, F16]), Some([F16, F32]), None];
    pairs.into_iter().map(|pair| module(pair, false))
}
