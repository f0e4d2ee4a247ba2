//! Changes of dtype.

use std::sync::LazyLock;

use compute_core::op::Cast;
use compute_core::{DType, Result, Scalar};

use super::elementwise::{COPY_NANOS, copy, each_block};
use crate::dtypes::is_stored;
use crate::line::map_scalars;
use crate::number::{Number, with_number};
use crate::rounding::cast_into;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};

const NANOS: f32 = 2.0 * COPY_NANOS;

static F8E4M3_VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|bits| {
        Scalar::from_bytes(DType::F8E4M3, &[bits as u8]).map_or(f32::NAN, |it| it.to_f64() as f32)
    })
});

pub(super) fn supports(op: &Cast) -> bool {
    is_stored(op.x().dtype()) && is_stored(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Cast, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    match (x.dtype(), y.dtype()) {
        (from, to) if from == to => copy(isa, x, y),
        (DType::F8E4M3, _) => each_block(isa, [x], y, 2.0 * NANOS, &|[x], y| {
            let (mut values, table) = (Scratch::new(x.len())?, &*F8E4M3_VALUES);
            map_scalars(&x.bits::<u8>()?, &mut values, |bits| {
                table[usize::from(bits)]
            });
            cast_into(isa, &values, y)
        }),
        (DType::F32, DType::F16 | DType::BF16) => each_block(isa, [x], y, NANOS, &|[x], mut y| {
            y.set::<f32>(isa, &x.read(isa)?)
        }),
        (DType::F16 | DType::BF16, DType::F32) => each_block(isa, [x], y, NANOS, &|[x], mut y| {
            let mut outcome = Ok(());
            y.write_bits(|y| outcome = x.widen(isa, y)).and(outcome)
        }),
        (from, to) => {
            let nanos = if to == DType::F8E4M3 { 4.0 } else { NANOS };
            each_block(
                isa,
                [x],
                y,
                nanos,
                &|[x], y| with_number!(from, T => cast_into(isa, &T::read(x, isa)?, y)),
            )
        }
    }
}
