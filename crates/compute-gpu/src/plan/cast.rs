use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{Family, dtype_code};
use super::planner::View;
use super::{Module, Planner, copy};

static FAMILY: Family = Family {
    name: "cast",
    sources: &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/cast.hip"),
    ],
    parameters: &["FROM_DTYPE", "TO_DTYPE", "ANY_PAIR", "CHUNKS"],
};

/// The dtypes between which casts have kernels of their own.
const MODEL_DTYPES: [DType; 3] = [DType::F16, DType::BF16, DType::F32];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<2>,
    from: u32,
    to: u32,
}

pub(super) fn plan_cast(planner: &mut Planner<'_>, from: View, to: View) -> Result<()> {
    if from.dtype == to.dtype {
        return copy::plan_copy(planner, from, to);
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
    if MODEL_DTYPES.contains(&from) && MODEL_DTYPES.contains(&to) {
        (FAMILY.module([dtype_code(from), dtype_code(to), 0, 1]), 8)
    } else {
        (FAMILY.module([0, 0, 1, 1]), 1)
    }
}

pub(super) fn sample_modules() -> impl Iterator<Item = Module> {
    use DType::{BF16, F16, F32, I64};
    [(F32, BF16), (BF16, F16), (F16, F32), (I64, F32)]
        .into_iter()
        .map(|(from, to)| kernel(from, to).0)
}
