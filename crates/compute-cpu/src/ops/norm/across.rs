//! A norm of many rows side by side, in sheets, with its statistics in f64.

use std::sync::atomic::{AtomicBool, Ordering};

use compute_core::{Layout, Result};

use super::double::weigh;
use super::row::Row;
use crate::brick::{Sheet, Sheets, Stage, StageMut};
use crate::float::Float;
use crate::line::map_scalars;
use crate::ops::columns::Sums;
use crate::scratch::Scratch;
use crate::simd::vectorize;
use crate::view::{Input, Output};

const NANOS: f32 = 0.7;

/// Gives false, with `y` partly written, if the squares of some row have no finite sum.
pub(super) fn normalize<T: Float>(
    row: &Row<'_, T>,
    x: Input<'_>,
    parameters: [Option<Input<'_>>; 2],
    y: Output<'_>,
) -> Result<bool> {
    let spread = |it: Option<Input<'_>>| -> Result<Layout> {
        it.unwrap_or(x).layout().broadcast_to(x.layout().shape())
    };
    let mut layouts = [
        *x.layout(),
        spread(parameters[0])?,
        spread(parameters[1])?,
        *y.layout(),
    ];
    let sheets = Sheets::arrange_for_passes(&mut layouts)?;
    let (isa, lanes) = (row.isa, sheets.most_lanes_and_elements().0);
    let is_finite = AtomicBool::new(true);
    sheets.share(NANOS, &|some| {
        // SAFETY: these are the same elements, in another order.
        let (mut x, mut y, [mut weight, mut bias]) = unsafe {
            let stage = |it: usize| {
                Some(Stage::new(
                    isa,
                    parameters[it]?.with_layout(&layouts[1 + it]),
                ))
            };
            let x = Stage::new(isa, x.with_layout(&layouts[0]));
            (
                x,
                StageMut::new(isa, y.with_layout(&layouts[3])),
                [0, 1].map(stage),
            )
        };
        let mut found = Statistics::new(lanes)?;
        some.each(&mut |sheet| {
            if !is_finite.load(Ordering::Relaxed) || !found.measure(row, sheet, &mut x)? {
                is_finite.store(false, Ordering::Relaxed);
                return Ok(());
            }
            sheet.each_brick(|brick, next| {
                if !sheet.is_one_brick() {
                    x.expect(next);
                }
                let [weight, bias] = [&mut weight, &mut bias].map(|it| {
                    it.as_mut()
                        .map(|it| it.read(brick)?.read::<T>(isa))
                        .transpose()
                });
                let (x, weight, bias) = (x.read(brick)?.read::<T>(isa)?, weight?, bias?);
                let fill = |y: &mut [T]| {
                    vectorize!(isa, V => {
                        found.scale(sheet.lanes, &x, y);
                        weigh(weight.as_deref(), bias.as_deref(), y);
                    })
                };
                // SAFETY: no other task has this sheet.
                unsafe { y.write(brick, false, |mut y| y.write(isa, fill)) }
            })
        })
    })?;
    Ok(is_finite.into_inner())
}

/// For each lane. The normalised value is `(x - pivot - offset) * factor`.
struct Statistics {
    pivots: Scratch<f64>,
    offsets: Scratch<f64>,
    factors: Scratch<f64>,
    sums: Sums<f64>,
    squares: Sums<f64>,
}

impl Statistics {
    fn new(lanes: usize) -> Result<Self> {
        Ok(Self {
            pivots: Scratch::new(lanes)?,
            offsets: Scratch::new(lanes)?,
            factors: Scratch::new(lanes)?,
            sums: Sums::new(lanes)?,
            squares: Sums::new(lanes)?,
        })
    }

    /// Whether all are finite. The pivot is a column's first value, or its mean if that is too far.
    fn measure<T: Float>(
        &mut self,
        row: &Row<'_, T>,
        sheet: &Sheet<'_>,
        x: &mut Stage<'_>,
    ) -> Result<bool> {
        let (mut needs_pivots, columns) = (row.centred, sheet.columns);
        self.pivots[..sheet.lanes].fill(0.0);
        for is_last in [false, true] {
            self.sums.start(sheet);
            self.squares.start(sheet);
            sheet.each_brick(|brick, next| {
                x.expect(next);
                let x = x.read(brick)?.read::<T>(row.isa)?;
                if std::mem::take(&mut needs_pivots) {
                    map_scalars(&x[..columns], &mut self.pivots, T::into);
                    sheet.spread(&mut self.pivots);
                }
                self.add(row, &x);
                Ok(())
            })?;
            let [is_finite, are_near] = self.conclude(row, sheet);
            if !is_finite {
                return Ok(false);
            }
            if are_near || is_last {
                break;
            }
            let moves = self
                .pivots
                .iter_mut()
                .zip(&self.offsets[..columns])
                .zip(&*self.factors);
            for ((pivot, offset), _) in
                moves.filter(|((_, offset), factor)| !is_near(**offset, **factor))
            {
                *pivot += offset;
            }
            sheet.spread(&mut self.pivots);
        }
        sheet.spread(&mut self.offsets);
        sheet.spread(&mut self.factors);
        Ok(true)
    }

    fn add<T: Float>(&mut self, row: &Row<'_, T>, x: &[T]) {
        let (sums, squares) = (
            self.sums.lanes_for(x.len()),
            self.squares.lanes_for(x.len()),
        );
        let pivots = &*self.pivots;
        vectorize!(row.isa, V => for x in x.chunks(sums.len()) {
            for (((sum, square), &x), pivot) in sums.iter_mut().zip(&mut *squares).zip(x).zip(pivots) {
                let deviation = x.into() - pivot;
                *sum += deviation;
                *square += deviation * deviation;
            }
        });
    }

    /// Whether all sums are finite, and whether all pivots were near enough.
    fn conclude<T: Float>(&mut self, row: &Row<'_, T>, sheet: &Sheet<'_>) -> [bool; 2] {
        let moments = self
            .sums
            .finish(sheet)
            .iter()
            .zip(&*self.squares.finish(sheet));
        let results = self.offsets.iter_mut().zip(&mut *self.factors);
        let (share, eps) = (row.share, row.eps);
        let mean_share = if row.centred { share } else { 0.0 };
        vectorize!(row.isa, V => {
            let (mut is_finite, mut are_near) = (true, true);
            for ((offset, factor), (sum, squares)) in results.zip(moments) {
                let mean = sum * mean_share;
                let spread = (squares * share - mean * mean + eps).max(f64::MIN_POSITIVE);
                (*offset, *factor) = (mean, 1.0 / spread.sqrt());
                is_finite &= squares.is_finite();
                are_near &= is_near(mean, *factor);
            }
            [is_finite, are_near]
        })
    }

    #[inline(always)]
    fn scale<T: Float>(&self, lanes: usize, x: &[T], y: &mut [T]) {
        for (y, x) in y.chunks_mut(lanes).zip(x.chunks(lanes)) {
            let statistics = self.pivots.iter().zip(&*self.offsets).zip(&*self.factors);
            for ((y, &x), ((pivot, offset), factor)) in y.iter_mut().zip(x).zip(statistics) {
                *y = T::from_f64((x.into() - pivot - offset) * factor);
            }
        }
    }
}

/// Moments about a pivot lose few bits if it is within four standard deviations of the mean.
#[inline(always)]
fn is_near(offset: f64, factor: f64) -> bool {
    offset.abs() * factor <= 4.0
}
