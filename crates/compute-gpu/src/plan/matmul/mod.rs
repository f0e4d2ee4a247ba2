use compute_core::Result;
use compute_core::op::Matmul;

use super::{Module, Planner};

pub(super) fn supports(_op: &Matmul) -> bool {
    false
}

pub(super) fn plan(_planner: &mut Planner<'_>, _op: &Matmul) -> Result<()> {
    Ok(())
}

pub(super) fn sample_modules() -> Vec<Module> {
    Vec::new()
}
