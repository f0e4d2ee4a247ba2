//! Elements or slices written or added along any axis of a table. A *fibre* is the elements that
//! differ only along that axis. One thread takes each, in order, so every run gives the same bits.

use compute_core::Result;
use compute_core::op::ScatterAlong;

use super::copy::copy_line;
use super::indices::IndexCheck;
use super::lines::each_line;
use crate::dtypes::{is_index, is_number, is_stored, share};
use crate::line::{Line, LineMut, PIECE, with_bits};
use crate::number::{Number, Total, with_wide_number};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::pieces;

const NANOS: f32 = 1.0;
/// Running sums that stay in the L2 cache.
const CACHED_SUMS: usize = 1 << 16;
/// Narrower slices cost more to set up than a miss of that cache does.
const LEAST_WIDTH: usize = 128;

pub(super) fn supports(op: &ScatterAlong) -> bool {
    let is_known = if op.adds() { is_number } else { is_stored };
    share(is_known, [op.x(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a ScatterAlong, call: &mut Call<'a>) -> Result<()> {
    let (x, indices, y) = (
        call.view(op.x())?,
        call.view(op.indices())?,
        call.view_mut(op.y())?,
    );
    let (axis, layouts) = (op.axis(), [x.layout(), indices.layout(), y.layout()]);
    let (count, len) = (op.x().shape()[axis], op.y().shape()[axis]);
    let [x_stride, index_stride, y_stride] = layouts.map(|layout| layout.strides()[axis]);
    let check = IndexCheck::new(len, op.padding());
    let fibres = Fibres {
        isa,
        count,
        len,
        x_stride,
        index_stride,
        y_stride,
        check,
    };
    let [of_x, of_indices, of_y] = layouts.map(|layout| layout.narrow(axis, 0, 1));
    let (of_x, of_indices, of_y) = (of_x?, of_indices?, of_y?);
    // SAFETY: these are the first elements of the fibres.
    let (firsts, y) = unsafe {
        (
            [x.with_layout(&of_x), indices.with_layout(&of_indices)],
            y.with_layout(&of_y),
        )
    };
    each_line(
        firsts,
        y,
        count as f32 * NANOS,
        &|[x, indices], y| match op.adds() {
            true => with_wide_number!(x.dtype(), T => fibres.add::<T>(x, indices, y)),
            false => fibres.set(x, indices, y),
        },
    )?;
    fibres.check.report(isa, indices)
}

/// Its methods take lines of the first elements of fibres, and have those fibres of `y` alone.
struct Fibres {
    isa: Isa,
    /// The length of a fibre of `x`, and of one of `y`.
    count: usize,
    len: usize,
    x_stride: isize,
    index_stride: isize,
    y_stride: isize,
    check: IndexCheck,
}

impl Fibres {
    /// Calls `visit` with each piece of one fibre of `x`, and its indices.
    fn each_piece(
        &self,
        [x, indices]: [Line<'_>; 2],
        fibre: usize,
        visit: &mut dyn FnMut(Line<'_>, &[i64]) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: these are whole fibres.
        let (x, indices) = unsafe {
            (
                x.crossing(fibre, self.count, self.x_stride),
                indices.crossing(fibre, self.count, self.index_stride),
            )
        };
        pieces(self.count, PIECE).try_for_each(|piece| {
            visit(
                x.part(piece.clone()),
                &i64::read(indices.part(piece), self.isa)?,
            )
        })
    }

    /// Calls `visit` with each slice of fibres that share their indices, and its place in `y`.
    fn each_slice(
        &self,
        [x, indices]: [Line<'_>; 2],
        visit: &mut dyn FnMut(Line<'_>, usize) -> Result<()>,
    ) -> Result<()> {
        let mut positions = 0..;
        self.each_piece([x, indices], 0, &mut |_, indices| {
            for (&index, position) in indices.iter().zip(&mut positions) {
                if let Some(place) = self.check.place(index) {
                    // SAFETY: the position is inside the fibres.
                    visit(unsafe { x.shifted(position * self.x_stride) }, place)?;
                }
            }
            Ok(())
        })
    }

    fn slice_at<'a>(&self, y: &'a mut LineMut<'_>, place: usize) -> LineMut<'a> {
        assert!(place < self.len);
        // SAFETY: the place is inside the fibres, which are ours.
        unsafe { y.shifted(place as isize * self.y_stride) }
    }

    fn set(&self, x: Line<'_>, indices: Line<'_>, mut y: LineMut<'_>) -> Result<()> {
        if indices.repeats() {
            return self.each_slice([x, indices], &mut |x, place| {
                copy_line(x, self.slice_at(&mut y, place))
            });
        }
        (0..x.len()).try_for_each(|fibre| {
            let mut y = y.part(fibre..fibre + 1);
            self.each_piece([x, indices], fibre, &mut |x, indices| {
                with_bits!(x.dtype(), T => {
                    for (&value, &index) in x.bits::<T>()?.iter().zip(indices) {
                        if let Some(place) = self.check.place(index) {
                            self.slice_at(&mut y, place).write_bits(|y| y[0] = value)?;
                        }
                    }
                    Ok(())
                })
            })
        })
    }

    fn add<T: Number>(&self, x: Line<'_>, indices: Line<'_>, mut y: LineMut<'_>) -> Result<()> {
        let most_places = self.count.min(self.len);
        let width = match indices.repeats() {
            true => (CACHED_SUMS / most_places).max(LEAST_WIDTH).min(x.len()),
            false => 1,
        };
        let mut sums = Sums::<T>::new(self.len, most_places, width)?;
        for fibres in pieces(x.len(), width) {
            let firsts = [x.part(fibres.clone()), indices.part(fibres.clone())];
            if width > 1 {
                self.each_slice(firsts, &mut |x, place| {
                    add_to(sums.at(place), &T::read(x, self.isa)?);
                    Ok(())
                })?;
            } else {
                self.each_piece(firsts, 0, &mut |x, indices| {
                    for (&value, &index) in T::read(x, self.isa)?.iter().zip(indices) {
                        if let Some(place) = self.check.place(index) {
                            add_to(sums.at(place), &[value]);
                        }
                    }
                    Ok(())
                })?;
            }
            let mut y = y.part(fibres.clone());
            sums.drain(|place, sums| {
                let y = self.slice_at(&mut y, place);
                add_to(sums, &T::read(y.as_line(), self.isa)?);
                Total::store(self.isa, &sums[..fibres.len()], y)
            })?;
        }
        Ok(())
    }
}

#[inline(always)]
fn add_to<T: Number>(sums: &mut [T::Total], values: &[T]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = sum.plus(value.total());
    }
}

/// A *slot* of `width` running sums for each place that has had a term.
struct Sums<T: Number> {
    width: usize,
    used: usize,
    slot_of_place: Scratch<usize>,
    place_of_slot: Scratch<usize>,
    sums: Scratch<T::Total>,
}

impl<T: Number> Sums<T> {
    const NO_SLOT: usize = usize::MAX;

    fn new(places: usize, slots: usize, width: usize) -> Result<Self> {
        let mut slot_of_place = Scratch::new(places)?;
        slot_of_place.fill(Self::NO_SLOT);
        Ok(Self {
            width,
            used: 0,
            slot_of_place,
            place_of_slot: Scratch::new(slots)?,
            sums: Scratch::new(slots * width)?,
        })
    }

    #[inline(always)]
    fn at(&mut self, place: usize) -> &mut [T::Total] {
        let slot = &mut self.slot_of_place[place];
        if *slot == Self::NO_SLOT {
            (*slot, self.place_of_slot[self.used]) = (self.used, place);
            self.sums[self.used * self.width..][..self.width].fill(T::zeroed().total());
            self.used += 1;
        }
        &mut self.sums[*slot * self.width..][..self.width]
    }

    fn drain(&mut self, mut visit: impl FnMut(usize, &mut [T::Total]) -> Result<()>) -> Result<()> {
        let places = &self.place_of_slot[..std::mem::take(&mut self.used)];
        for (&place, sums) in places.iter().zip(self.sums.chunks_mut(self.width)) {
            self.slot_of_place[place] = Self::NO_SLOT;
            visit(place, sums)?;
        }
        Ok(())
    }
}
