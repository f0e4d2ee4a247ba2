//! Arithmetic on pairs of integers.

use compute_core::Result;
use compute_core::op::{BinaryKind as Kind, IntegerBinary};

use super::binary::zip;
use super::elementwise::each_block;
use crate::dtypes::{is_integer, share};
use crate::number::{Number, Total};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};

const NANOS: f32 = 0.8;

pub(super) fn supports(op: &IntegerBinary) -> bool {
    share(is_integer, [op.a(), op.b(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a IntegerBinary, call: &mut Call<'a>) -> Result<()> {
    let inputs = [call.view(op.a())?, call.view(op.b())?];
    each_block(inputs, call.view_mut(op.y())?, NANOS, &|[a, b], y| {
        let (a, b) = (&*i64::read(a, isa)?, &*i64::read(b, isa)?);
        let results = &mut *Scratch::new(a.len())?;
        match op.function().kind() {
            Kind::Add => zip(isa, a, b, results, i64::wrapping_add),
            Kind::Sub => zip(isa, a, b, results, i64::wrapping_sub),
            Kind::Mul => zip(isa, a, b, results, i64::wrapping_mul),
            Kind::Div => zip(isa, a, b, results, divide),
            Kind::Minimum => zip(isa, a, b, results, i64::min),
            Kind::Maximum => zip(isa, a, b, results, i64::max),
            Kind::Pow => zip(isa, a, b, results, power),
        }
        i64::store(results, y)
    })
}

fn divide(a: i64, b: i64) -> i64 {
    if b == 0 { 0 } else { a.wrapping_div(b) }
}

fn power(mut base: i64, exponent: i64) -> i64 {
    if exponent < 0 {
        base = divide(1, base);
    }
    let (mut result, mut bits) = (1i64, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        (base, bits) = (base.wrapping_mul(base), bits >> 1);
    }
    result
}
