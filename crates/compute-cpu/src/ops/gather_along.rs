//! Elements or slices read from along any axis of a table.

use compute_core::Result;
use compute_core::op::GatherAlong;

use super::copy::copy_line;
use super::elementwise::each_block_uncopied;
use super::fill::fill_line;
use super::indices::IndexCheck;
use crate::dtypes::{is_index, is_stored, share};
use crate::line::with_bits;
use crate::number::Number;
use crate::simd::Isa;
use crate::view::{Call, Operands};

const NANOS: f32 = 1.0;

pub(super) fn supports(op: &GatherAlong) -> bool {
    share(is_stored, [op.table(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a GatherAlong, call: &mut Call<'a>) -> Result<()> {
    let (table, indices) = (call.view(op.table())?, call.view(op.indices())?);
    let (y, axis) = (call.view_mut(op.y())?, op.axis());
    let check = IndexCheck::new(op.table().shape()[axis], op.padding());
    let stride = table.layout().strides()[axis];
    let firsts = table
        .layout()
        .narrow(axis, 0, 1)?
        .broadcast_to(op.y().shape())?;
    // SAFETY: these are the elements that an index of 0 would choose.
    let firsts = unsafe { table.with_layout(&firsts) };
    each_block_uncopied([firsts, indices], y, NANOS, &|[firsts, indices], mut y| {
        let chosen = |index| {
            // SAFETY: the place is inside the table.
            check
                .place(index)
                .map(|place| unsafe { firsts.shifted(place as isize * stride) })
        };
        if indices.repeats() {
            return match chosen(i64::read(indices.part(0..1), isa)?[0]) {
                Some(slice) => copy_line(slice, y),
                None => fill_line([0; 8], y),
            };
        }
        let indices = i64::read(indices, isa)?;
        with_bits!(firsts.dtype(), T => y.write_bits::<T>(|y| {
            for (at, (y, &index)) in y.iter_mut().zip(&*indices).enumerate() {
                *y = chosen(index).map_or(0, |line| line.bits_at(at));
            }
        }))
    })?;
    check.report(isa, indices)
}
