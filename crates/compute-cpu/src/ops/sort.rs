//! Sort and top-k. Each element becomes one integer, with its key above its index, so that no two
//! are equal and an unstable sort gives the stable order.

use bytemuck::Pod;
use compute_core::Result;
use compute_core::op::{Sort, SortKeys};

use crate::dtypes::{is_index, is_stored, share};
use crate::line::{Line, LineMut, PIECE, with_bits};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands};
use crate::walk::pieces;

/// Elements that are skipped together when none of them can be among the first k.
const GROUP: usize = 64;
/// The least room for candidates beyond k, which spreads the cost of thinning them out.
const SLACK: usize = 256;
/// Roughly the time to look at an element, and to sort one.
const NANOS: [f32; 2] = [0.5, 15.0];

pub(super) fn supports(op: &Sort) -> bool {
    share(is_stored, [op.x(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Sort, call: &mut Call<'a>) -> Result<()> {
    let layouts = [op.rows(op.x())?, op.rows(op.y())?, op.rows(op.indices())?];
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let indices = call.view_mut(op.indices())?;
    // SAFETY: these are the same elements, with the axes in another order.
    let (x, y, indices) = unsafe {
        let [of_x, of_y, of_indices] = &layouts;
        (
            x.with_layout(of_x),
            y.with_layout(of_y),
            indices.with_layout(of_indices),
        )
    };
    let (keys, k, len) = (op.keys(), op.k(), op.x().shape()[op.axis()]);
    let nanos = 50.0 + len as f32 * NANOS[0] + k as f32 * NANOS[1];
    parallel::each_range(op.y().layout().len() / k, nanos, &|range| {
        // SAFETY: no other task has these rows.
        let outputs = unsafe {
            y.spans(range.clone(), 1)
                .zip(indices.spans(range.clone(), 1))
        };
        for (x, (y, indices)) in x.rows(range).zip(outputs) {
            with_bits!(x.dtype(), T => sort_row::<T>(isa, keys, x, y, indices))?;
        }
        Ok(())
    })
}

fn sort_row<T: Bits>(
    isa: Isa,
    keys: SortKeys,
    x: Line<'_>,
    mut y: LineMut<'_>,
    mut indices: LineMut<'_>,
) -> Result<()> {
    let k = y.as_line().len();
    let mut entries = Scratch::new(x.len().min(k + k.max(SLACK) + GROUP))?;
    let count = collect::<T>(isa, keys, x, k, &mut entries)?;
    if count > k {
        entries[..count].select_nth_unstable(k - 1);
    }
    let first = &mut entries[..k];
    first.sort_unstable();
    let places = || first.iter().map(|&entry| T::index(entry));
    y.write_bits(|y: &mut [T]| {
        y.iter_mut()
            .zip(places())
            .for_each(|(y, at)| *y = x.bits_at(at))
    })?;
    with_bits!(indices.as_line().dtype(), I => indices.write_bits(|indices: &mut [I]| {
        indices.iter_mut().zip(places()).for_each(|(index, at)| *index = at as I);
    }); 4 => u32, _ => u64)
}

/// Fills `entries` with some that include the first `k` of `x`, and says how many.
fn collect<T: Bits>(
    isa: Isa,
    keys: SortKeys,
    x: Line<'_>,
    k: usize,
    entries: &mut [T::Entry],
) -> Result<usize> {
    // Once k entries are known, a later element must have a smaller key than the last of them.
    let (mut count, mut limit) = (0, None);
    for piece in pieces(x.len(), PIECE) {
        let values = &*x.part(piece.clone()).bits::<T>()?;
        vectorize!(isa, V => for (start, group) in piece.step_by(GROUP).zip(values.chunks(GROUP)) {
            let passes = |bits: &T| limit.is_none_or(|limit| bits.key(keys) < limit);
            if !group.iter().fold(false, |any, bits| any | passes(bits)) {
                continue;
            }
            for (index, bits) in (start..).zip(group) {
                entries[count] = T::entry(bits.key(keys), index);
                count += usize::from(passes(bits));
            }
            if count + GROUP > entries.len() && entries.len() < x.len() {
                limit = Some(T::key_of(*entries[..count].select_nth_unstable(k - 1).1));
                count = k;
            }
        });
    }
    Ok(count)
}

/// The bits of an element.
trait Bits: Pod + Ord {
    type Entry: Pod + Ord;

    fn key(self, keys: SortKeys) -> Self;
    fn entry(key: Self, index: usize) -> Self::Entry;
    fn key_of(entry: Self::Entry) -> Self;
    fn index(entry: Self::Entry) -> usize;
}

macro_rules! bits {
    ($($bits:ty => $entry:ty),*) => {$(
        impl Bits for $bits {
            type Entry = $entry;

            #[inline(always)]
            fn key(self, keys: SortKeys) -> Self {
                const SIGN: $bits = 1 << (<$bits>::BITS - 1);
                let (magnitude, least_nan) = (self & !SIGN, keys.least_nan as Self);
                let key = match (least_nan, self >= SIGN && magnitude < least_nan) {
                    (0, _) => self,
                    (_, true) => SIGN - magnitude,
                    (_, false) => SIGN | magnitude.min(least_nan),
                };
                key ^ keys.flip as Self
            }

            #[inline(always)]
            fn entry(key: Self, index: usize) -> $entry {
                <$entry>::from(key) << u32::BITS | index as $entry
            }

            #[inline(always)]
            fn key_of(entry: $entry) -> Self {
                (entry >> u32::BITS) as Self
            }

            #[inline(always)]
            fn index(entry: $entry) -> usize {
                entry as u32 as usize
            }
        }
    )*};
}

bits!(u8 => u64, u16 => u64, u32 => u64, u64 => u128);
