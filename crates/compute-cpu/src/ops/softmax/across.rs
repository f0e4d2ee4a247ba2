//! Softmax of many rows side by side, in sheets. Long rows are read three times: for their largest
//! scores, for their sums, and for the results.

use std::sync::atomic::{AtomicBool, Ordering};

use compute_core::Result;
use compute_core::op::UnaryFunction;

use crate::brick::{Brick, Sheet, Sheets, Stage, StageMut};
use crate::fold::larger;
use crate::line::map_scalars;
use crate::number::Number;
use crate::ops::columns::{Sums, raise};
use crate::ops::unary::Apply;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize_loop};
use crate::view::{Input, Output};

const NANOS: f32 = 1.0;

/// Gives false, with `y` partly written, if the largest score of some row is not finite.
pub(super) fn softmax<T: Apply + Number<Total = f64>>(
    isa: Isa,
    (x, scale, mask): (Input<'_>, f64, Option<Input<'_>>),
    y: Output<'_>,
) -> Result<bool> {
    let mut layouts = [*x.layout(), *mask.unwrap_or(x).layout(), *y.layout()];
    let sheets = Sheets::arrange_for_passes(&mut layouts)?;
    let (lanes, elements) = sheets.most_lanes_and_elements();
    let is_finite = AtomicBool::new(true);
    sheets.share(NANOS, &|some| {
        // SAFETY: these are the same elements, in another order.
        let (x, y, mask) = unsafe {
            let mask = mask.map(|mask| mask.with_layout(&layouts[1]));
            (x.with_layout(&layouts[0]), y.with_layout(&layouts[2]), mask)
        };
        let mut terms = Terms::<T> {
            isa,
            x: Stage::new(isa, x),
            scale,
            mask: mask.map(|it| Stage::new(isa, it)),
            scores: Scratch::new(elements)?,
            terms: Scratch::new(elements)?,
        };
        let (mut largest, mut shares) = (Scratch::new(lanes)?, Scratch::<T>::new(lanes)?);
        let (mut sums, mut y) = (Sums::new(lanes)?, StageMut::new(isa, y));
        some.each(&mut |sheet| {
            let (largest, shares) = (&mut largest[..sheet.lanes], &mut shares[..sheet.lanes]);
            if !is_finite.load(Ordering::Relaxed) || !terms.find_largest(sheet, largest)? {
                is_finite.store(false, Ordering::Relaxed);
                return Ok(());
            }
            sums.start(sheet);
            sheet.each_brick(|brick, next| {
                if !sheet.is_one_brick() {
                    terms.score(brick, next)?;
                }
                sums.add(isa, terms.exponentiate(brick, largest), None);
                Ok(())
            })?;
            let totals = sums.finish(sheet);
            vectorize_loop!(
                isa,
                map_scalars(totals, shares, |total| T::from_f64(1.0 / total))
            );
            sheet.spread(shares);
            sheet.each_brick(|brick, next| {
                if !sheet.is_one_brick() {
                    terms.score(brick, next)?;
                    terms.exponentiate(brick, largest);
                }
                let share_out = |y: &mut [T]| {
                    let rows = y
                        .chunks_mut(shares.len())
                        .zip(terms.terms.chunks(shares.len()));
                    vectorize_loop!(
                        isa,
                        for (y, terms) in rows {
                            for ((y, &term), &share) in y.iter_mut().zip(terms).zip(&*shares) {
                                *y = term * share;
                            }
                        }
                    )
                };
                // SAFETY: no other task has this sheet.
                unsafe { y.write(brick, false, |mut y| y.write(isa, share_out)) }
            })
        })
    })?;
    Ok(is_finite.into_inner())
}

/// The scores of one brick, and their exponentials.
struct Terms<'a, T> {
    isa: Isa,
    x: Stage<'a>,
    scale: f64,
    mask: Option<Stage<'a>>,
    scores: Scratch<T>,
    terms: Scratch<T>,
}

impl<T: Apply + Number> Terms<'_, T> {
    fn score(&mut self, brick: &Brick, next: Option<&Brick>) -> Result<&[T]> {
        let (isa, scale, scores) = (self.isa, self.scale, &mut self.scores[..brick.len()]);
        self.x.expect(next);
        let x = &*self.x.read(brick)?.read::<T>(isa)?;
        if let Some(mask) = &mut self.mask {
            mask.expect(next);
            let mask = &*mask.read(brick)?.read::<T>(isa)?;
            vectorize_loop!(
                isa,
                for ((score, &x), &mask) in scores.iter_mut().zip(x).zip(mask) {
                    *score = T::from_f64(scale.mul_add(x.into(), mask.into()));
                }
            );
        } else {
            let scale = T::from_f64(scale);
            vectorize_loop!(isa, map_scalars(x, scores, |x| scale * x));
        }
        Ok(scores)
    }

    /// Whether every column's is finite.
    fn find_largest(&mut self, sheet: &Sheet<'_>, largest: &mut [T]) -> Result<bool> {
        let isa = self.isa;
        largest.fill(T::LOWEST);
        sheet.each_brick(|brick, next| {
            self.score(brick, next)
                .map(|scores| raise(isa, scores, false, largest))
        })?;
        sheet.merge(largest, larger);
        sheet.spread(largest);
        // A fold has no early exit, and so is vectorised.
        Ok(largest
            .iter()
            .fold(true, |all, &it| all & (it > T::LOWEST) & (-it > T::LOWEST)))
    }

    /// Uses up the scores.
    fn exponentiate(&mut self, brick: &Brick, largest: &[T]) -> &[T] {
        let (scores, terms) = (
            &mut self.scores[..brick.len()],
            &mut self.terms[..brick.len()],
        );
        vectorize_loop!(
            self.isa,
            for scores in scores.chunks_mut(largest.len()) {
                for (score, &largest) in scores.iter_mut().zip(largest) {
                    *score = *score - largest;
                }
            }
        );
        T::apply(self.isa, UnaryFunction::Exp, scores, terms);
        terms
    }
}
