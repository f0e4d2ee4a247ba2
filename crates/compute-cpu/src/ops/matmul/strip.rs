//! The inner kernel: a few rows of A times a block of B, one register tile after another.

use super::matrix::Matrix;
use crate::float::Float;
use crate::simd::{Isa, Lanes, Pair, Register, prefetch, vectorize};

/// With two vectors a row, this fills the 16 registers of AVX2; with four, most of the 32 that
/// AVX-512 and NEON have.
pub(in crate::ops) const MAX_ROWS: usize = 6;

/// The columns of a register tile of f32.
pub(in crate::ops) fn panel_width(isa: Isa) -> usize {
    vectorize!(isa, V => panel_width_of::<V>())
}

pub(in crate::ops) const fn panel_width_of<V: Register>() -> usize {
    V::LANES * V::COUNT / 8
}

/// Where the kernel finds B. Strides are in elements.
#[derive(Clone, Copy)]
pub(super) struct Panels<T> {
    pub first: *const T,
    pub row_stride: isize,
    pub panel_stride: usize,
}

/// c = alpha a b + beta c.
pub(super) struct Strip<T> {
    pub a: Matrix,
    pub b: Panels<T>,
    pub c: Matrix,
    pub alpha: T,
    pub beta: T,
}

impl<T: Float> Strip<T> {
    /// # Safety
    /// `a` and `c` are native, with the same number of rows, `MAX_ROWS` at most. `b` has
    /// `a.columns` rows, in enough whole panels to cover `c`. All are valid, and `c` is exclusive.
    pub unsafe fn multiply(&self, isa: Isa) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.c.rows {
                1 => vectorize!(isa, V => self.sweep::<V, 1>()),
                2 => vectorize!(isa, V => self.sweep::<V, 2>()),
                3 => vectorize!(isa, V => self.sweep::<V, 3>()),
                4 => vectorize!(isa, V => self.sweep::<V, 4>()),
                5 => vectorize!(isa, V => self.sweep::<V, 5>()),
                _ => vectorize!(isa, V => self.sweep::<V, MAX_ROWS>()),
            }
        }
    }

    /// # Safety
    /// As for [`Strip::multiply`], with `ROWS` rows. The same goes for the next two.
    #[inline(always)]
    unsafe fn sweep<V: Register, const ROWS: usize>(&self) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if V::COUNT >= 32 {
                self.sweep_panels::<Pair<T::Lanes<V>>, ROWS>();
            } else {
                self.sweep_panels::<T::Lanes<V>, ROWS>();
            }
        }
    }

    /// `Half` is half as wide as a panel.
    #[inline(always)]
    unsafe fn sweep_panels<Half: Lanes<Element = T>, const ROWS: usize>(&self) {
        let width = 2 * Half::LANES;
        let (mut b, mut c) = (self.b.first, self.c.first.cast::<T>());
        let mut columns = self.c.columns;
        // SAFETY: each tile has a whole panel of B, and no more columns than C has left.
        unsafe {
            while columns >= width {
                self.tile::<Pair<Half>, ROWS>(b, c, width);
                (b, c) = (b.wrapping_add(self.b.panel_stride), c.add(width));
                columns -= width;
            }
            while columns > 0 {
                let taken = columns.min(Half::LANES);
                self.tile::<Half, ROWS>(b, c, taken);
                (b, c) = (b.add(taken), c.add(taken));
                columns -= taken;
            }
        }
    }

    /// Every element is the same chain of operations whatever tile it falls in, so the result
    /// does not depend on how the output was shared out among threads.
    #[inline(always)]
    unsafe fn tile<W: Lanes<Element = T>, const ROWS: usize>(
        &self,
        b: *const T,
        c: *mut T,
        len: usize,
    ) {
        let (depth, c_stride) = (self.a.columns, self.c.row_stride);
        // A deep tile has time to fetch its part of C, which a shallow one has in the cache.
        if depth >= 64 {
            let line = 64 / size_of::<T>();
            for row in 0..ROWS as isize {
                for column in (0..W::LANES).step_by(line) {
                    prefetch(
                        c.wrapping_offset(row * c_stride)
                            .wrapping_add(column + line - 1),
                    );
                }
            }
        }

        let mut sums = [W::splat(T::zeroed()); ROWS];
        let a: [*const T; ROWS] = std::array::from_fn(|row| {
            self.a
                .first
                .cast::<T>()
                .cast_const()
                .wrapping_offset(row as isize * self.a.row_stride)
        });
        let (mut b, b_stride) = (b, self.b.row_stride);
        let mut k = 0;
        while k < depth - depth % 4 {
            for unrolled in 0..4 {
                // SAFETY: `b` is at this row, which is within the depth.
                unsafe { accumulate(&mut sums, a, k + unrolled, b) };
                b = b.wrapping_offset(b_stride);
            }
            k += 4;
        }
        for k in k..depth {
            // SAFETY: `b` is at this row, which is within the depth.
            unsafe { accumulate(&mut sums, a, k, b) };
            b = b.wrapping_offset(b_stride);
        }

        let (alpha, beta) = (W::splat(self.alpha), W::splat(self.beta));
        let c_row = |row: isize| {
            // SAFETY: these are `len` dense elements of C, which is exclusive.
            unsafe { std::slice::from_raw_parts_mut(c.offset(row * c_stride), len) }
        };
        if self.beta.into() == 0.0 {
            for (row, sum) in (0..).zip(sums) {
                (sum * alpha).store(c_row(row));
            }
        } else {
            for (row, sum) in (0..).zip(sums) {
                sum.quick_mul_add(alpha, W::load(c_row(row)) * beta)
                    .store(c_row(row));
            }
        }
    }
}

/// Adds the outer product of a column of A and a row of B.
///
/// # Safety
/// Each of `a` is valid at `k`, and `b` is valid for a vector.
#[inline(always)]
unsafe fn accumulate<W: Lanes, const ROWS: usize>(
    sums: &mut [W; ROWS],
    a: [*const W::Element; ROWS],
    k: usize,
    b: *const W::Element,
) {
    // SAFETY: the caller vouches for `ROWS` elements of A and a vector of B.
    unsafe {
        let b = W::load(std::slice::from_raw_parts(b, W::LANES));
        for (sum, a) in sums.iter_mut().zip(a) {
            *sum = W::splat(*a.add(k)).quick_mul_add(b, *sum);
        }
    }
}
