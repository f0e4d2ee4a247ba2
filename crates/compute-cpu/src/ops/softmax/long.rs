//! A row that is too long to copy whole. It is read piece by piece three times: for its largest
//! score, for its sum, and for the results.

use std::ops::Range;

use compute_core::Result;

use super::kernel::{Probabilities, Scores};
use crate::fold::larger;
use crate::line::{Line, LineMut, PIECE};
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize_loop};
use crate::walk::pieces;

/// The longest row that is copied whole. It admits the usual vocabularies, and its three copies in
/// f64 fit a thread's scratch.
pub(super) const MAX_WHOLE: usize = 1 << 18;

pub(super) struct LongRow<'a> {
    pub isa: Isa,
    /// As far as it is visible.
    pub x: Line<'a>,
    pub scale: f64,
    pub mask: Option<Line<'a>>,
}

impl<'a> LongRow<'a> {
    pub fn softmax<T: Probabilities>(&self, mut y: LineMut<'_>) -> Result<()> {
        let isa = self.isa;
        let mut max = self.largest::<T>(|scores, spare| T::largest(isa, scores, spare))?;
        let needs_f64 = !max.is_finite();
        if needs_f64 {
            max = self.largest::<T>(|scores, _| scores.largest_in_f64())?;
        }
        if max == f64::NEG_INFINITY {
            return fill_from(isa, 0, T::zeroed(), y);
        }
        let exponentiate = |scores: &Scores<'_, T>, terms: &mut [T]| match needs_f64 {
            true => scores.terms_in_f64(max, terms),
            false => T::terms(isa, scores, max, terms),
        };
        let mut total = 0.0;
        self.each_piece(|_, scores, terms| {
            total += exponentiate(scores, terms);
            Ok(())
        })?;
        let share = T::from_f64(1.0 / total);
        self.each_piece(|piece, scores, terms| {
            exponentiate(scores, terms);
            y.part(piece).write(isa, |y: &mut [T]| {
                vectorize_loop!(
                    isa,
                    for (y, &term) in y.iter_mut().zip(&*terms) {
                        *y = term * share;
                    }
                );
            })
        })?;
        // A NaN spoils the hidden columns too.
        fill_from(isa, self.x.len(), T::zeroed() * share, y)
    }

    fn largest<T: Probabilities>(
        &self,
        of_piece: impl Fn(&Scores<'_, T>, &mut [T]) -> f64,
    ) -> Result<f64> {
        let mut max = f64::NEG_INFINITY;
        self.each_piece(|_, scores, spare| {
            max = larger(max, of_piece(scores, spare));
            Ok(())
        })?;
        Ok(max)
    }

    /// Shows `visit` each piece's columns, its scores, and scratch of their length.
    fn each_piece<T: Probabilities>(
        &self,
        mut visit: impl FnMut(Range<usize>, &Scores<'_, T>, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let mut spare = Scratch::new(PIECE)?;
        for piece in pieces(self.x.len(), PIECE) {
            let read = |line: Line<'a>| line.part(piece.clone()).read::<T>(self.isa);
            let (x, mask) = (read(self.x)?, self.mask.map(read).transpose()?);
            let scores = Scores {
                x: &x,
                scale: self.scale,
                mask: mask.as_deref(),
            };
            visit(piece, &scores, &mut spare[..x.len()])?;
        }
        Ok(())
    }
}

fn fill_from<T: Probabilities>(isa: Isa, first: usize, value: T, mut y: LineMut<'_>) -> Result<()> {
    let len = y.as_line().len();
    let mut rest = y.part(first..len);
    pieces(len - first, PIECE).try_for_each(|piece| rest.part(piece).write(isa, |y| y.fill(value)))
}
