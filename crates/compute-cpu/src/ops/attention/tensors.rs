//! The operands of one call.

use compute_core::op::Attention;
use compute_core::{BadIndex, Result};

use crate::simd::Isa;
use crate::view::{Call, Input, Operands, Output};

pub(super) struct Tensors<'a> {
    pub isa: Isa,
    pub op: &'a Attention,
    pub q: Input<'a>,
    pub k: Input<'a>,
    pub v: Input<'a>,
    pub mask: Option<Input<'a>>,
    pub y: Output<'a>,
    lengths: Option<Input<'a>>,
}

impl<'a> Tensors<'a> {
    pub fn new(isa: Isa, op: &'a Attention, call: &mut Call<'a>) -> Result<Self> {
        Ok(Self {
            isa,
            op,
            q: call.view(op.q())?,
            k: call.view(op.k())?,
            v: call.view(op.v())?,
            mask: op.mask().map(|mask| call.view(mask)).transpose()?,
            lengths: op.lengths().map(|it| call.view(it)).transpose()?,
            y: call.view_mut(op.y())?,
        })
    }

    /// The keys that `sequence` has in use, or else the length that it gave.
    pub fn length(&self, sequence: usize) -> Result<Result<usize, BadIndex>> {
        let keys = self.op.keys();
        let Some(lengths) = self.lengths else {
            return Ok(Ok(keys));
        };
        let given = lengths.line().part(sequence..sequence + 1).bits::<i32>()?[0];
        let length = usize::try_from(given).ok().filter(|&length| length <= keys);
        Ok(length.ok_or(BadIndex::new(given.into(), keys)))
    }
}
