//! One module for each op, named as in core.

mod binary;
mod cast;
mod copy;
mod elementwise;
mod fill;
mod gather;
mod matmul;
mod norm;
mod random;
mod reduce;
mod scatter;
mod select;
mod softmax;
mod unary;

use std::ops::Range;

use compute_core::op::{Distribution, NormKind};
use compute_core::{Error, Op, Result};

use crate::backend::DEVICE_ID;
use crate::memory::Memory;
use crate::simd::Isa;

type Call<'a> = compute_core::Call<'a, Memory>;

/// Every dtype and layout is taken as it is. Only what a later core may add is refused.
pub(crate) fn supports(op: &Op) -> bool {
    match op {
        Op::Copy(_) | Op::Cast(_) | Op::Fill(_) | Op::Select(_) | Op::Softmax(_) => true,
        Op::Gather(_) | Op::Scatter(_) => true,
        Op::Random(op) => {
            matches!(
                op.distribution(),
                Distribution::Uniform { .. } | Distribution::Normal { .. }
            )
        }
        Op::Unary(op) => unary::Function::of(op.function()).is_some(),
        Op::UnaryInPlace(op) => unary::Function::of(op.function()).is_some(),
        Op::Binary(op) => binary::kernel::<f32>(op.function()).is_some(),
        Op::BinaryInPlace(op) => binary::kernel::<f32>(op.function()).is_some(),
        Op::Norm(op) => matches!(op.kind(), NormKind::Layer | NormKind::Rms),
        Op::Reduce(op) => reduce::supports(op),
        Op::Matmul(op) => op
            .activation()
            .is_none_or(|f| unary::Function::of(f.into()).is_some()),
        _ => false,
    }
}

pub(crate) fn run(isa: Isa, call: &mut Call<'_>) -> Result<()> {
    match call.op() {
        Op::Copy(op) => copy::run(op, call),
        Op::Cast(op) => cast::run(isa, op, call),
        Op::Fill(op) => fill::run(op, call),
        Op::Random(op) => random::run(isa, op, call),
        Op::Unary(op) => unary::run(isa, op, call),
        Op::UnaryInPlace(op) => unary::run_in_place(isa, op, call),
        Op::Binary(op) => binary::run(isa, op, call),
        Op::BinaryInPlace(op) => binary::run_in_place(isa, op, call),
        Op::Select(op) => select::run(op, call),
        Op::Norm(op) => norm::run(isa, op, call),
        Op::Softmax(op) => softmax::run(isa, op, call),
        Op::Reduce(op) => reduce::run(isa, op, call),
        Op::Gather(op) => gather::run(op, call),
        Op::Scatter(op) => scatter::run(op, call),
        Op::Matmul(op) => matmul::run(isa, op, call),
        _ => Err(unsupported(call)),
    }
}

fn unsupported(call: &Call<'_>) -> Error {
    Error::Unsupported {
        device: DEVICE_ID.into(),
        what: call.op().to_string(),
    }
}

/// Cuts `0..len` into ranges of `step`, the last perhaps shorter.
#[inline(always)]
fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = len.min(start + step);
        (start < len).then_some(start..end)
    })
}
