//! A choice between two tensors.

use bytemuck::Pod;
use compute_core::op::Select;
use compute_core::{DType, Result};

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_stored, share};
use crate::line::{Line, LineMut, with_bits};
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Select) -> bool {
    op.condition().dtype() == DType::U8 && share(is_stored, [op.a(), op.b(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a Select, call: &mut Call<'a>) -> Result<()> {
    let inputs = [
        call.view(op.condition())?,
        call.view(op.a())?,
        call.view(op.b())?,
    ];
    let y = call.view_mut(op.y())?;
    with_bits!(y.dtype(), T => each_block(isa, inputs, y, 2.0 * COPY_NANOS, &select::<T>))
}

fn select<T: Pod>([condition, a, b]: [Line<'_>; 3], mut y: LineMut<'_>) -> Result<()> {
    let (condition, a, b) = (condition.bits::<u8>()?, a.bits::<T>()?, b.bits::<T>()?);
    y.write_bits(|y| {
        for (((y, &condition), &a), &b) in y.iter_mut().zip(&*condition).zip(&*a).zip(&*b) {
            *y = std::hint::select_unpredictable(condition != 0, a, b);
        }
    })
}
