use compute_core::Result;
use compute_core::op::WideningMatmul;

use crate::matmul;
use crate::memory::HostCall;

pub(crate) fn supports(op: &WideningMatmul) -> bool {
    matmul::supports(op.matmul())
}

pub(crate) fn run(op: &WideningMatmul, call: &mut HostCall<'_>) -> Result<()> {
    matmul::run(op.matmul(), call)
}
