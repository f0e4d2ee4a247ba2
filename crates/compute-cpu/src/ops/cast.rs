//! Changes of dtype.

use bytemuck::Pod;
use compute_core::op::Cast;
use compute_core::{DType, Result, Scalar};

use super::copy::copy_line;
use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::is_stored;
use crate::line::{Line, LineMut, with_bits};
use crate::number::{Total, map_scalars, round_each};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Cast) -> bool {
    is_stored(op.x().dtype()) && is_stored(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Cast, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let computes_in_f32 = |dtype: DType| dtype == DType::F32 || dtype.is_half();
    if x.dtype() == y.dtype() {
        each_block([x], y, COPY_NANOS, &|[x], y| copy_line(x, y))
    } else if computes_in_f32(x.dtype()) && computes_in_f32(y.dtype()) {
        each_block([x], y, 2.0 * COPY_NANOS, &|[x], mut y| {
            let x = x.read::<f32>(isa)?;
            y.write(isa, |y| y.copy_from_slice(&x))
        })
    } else if x.dtype() == DType::I64 {
        // The one dtype that f64 does not hold exactly.
        each_block([x], y, 4.0, &|[x], y| round_each(&x.bits::<i64>()?, y))
    } else {
        each_block([x], y, 2.0, &|[x], y| from_f64(&to_f64(x)?, y))
    }
}

fn to_f64(x: Line<'_>) -> Result<Scratch<f64>> {
    fn each<T: Pod>(x: Line<'_>, convert: impl Fn(T) -> f64) -> Result<Scratch<f64>> {
        let mut wide = Scratch::new(x.len())?;
        map_scalars(&x.bits()?, &mut wide, convert);
        Ok(wide)
    }
    match x.dtype() {
        DType::U8 => each::<u8>(x, f64::from),
        DType::U32 => each::<u32>(x, f64::from),
        DType::I16 => each::<i16>(x, f64::from),
        DType::I32 => each::<i32>(x, f64::from),
        DType::F32 => each::<f32>(x, f64::from),
        DType::F64 => each::<f64>(x, f64::from),
        dtype => with_bits!(dtype, T => each(x, |bits: T| {
            Scalar::from_bytes(dtype, &bits.to_ne_bytes()).map_or(f64::NAN, Scalar::to_f64)
        })),
    }
}

/// Rust's `as` rounds and saturates just as [`Scalar`] does.
fn from_f64(x: &[f64], mut y: LineMut<'_>) -> Result<()> {
    match y.as_line().dtype() {
        DType::U8 => y.write_bits(|y| map_scalars(x, y, |x| x as u8)),
        DType::U32 => y.write_bits(|y| map_scalars(x, y, |x| x as u32)),
        DType::I16 => y.write_bits(|y| map_scalars(x, y, |x| x as i16)),
        DType::I32 => y.write_bits(|y| map_scalars(x, y, |x| x as i32)),
        DType::I64 => y.write_bits(|y| map_scalars(x, y, |x| x as i64)),
        _ => f64::store(x, y),
    }
}
