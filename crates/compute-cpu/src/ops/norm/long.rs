//! A row that is too long to copy whole. It is read piece by piece, to measure it and again to
//! scale it.

use compute_core::Result;

use super::row::Row;
use super::{double, single};
use crate::float::Float;
use crate::line::{Line, LineMut, PIECE};
use crate::simd::{Isa, Pair, vectorize};
use crate::walk::pieces;

/// The longest row that is copied whole. Its four copies in f64 fit a thread's scratch.
pub(super) const MAX_WHOLE: usize = 1 << 17;

pub(super) struct LongRow<'a> {
    pub isa: Isa,
    pub x: Line<'a>,
    pub weight: Option<Line<'a>>,
    pub bias: Option<Line<'a>>,
}

impl<'a> LongRow<'a> {
    pub fn normalize_in_f32(&self, row: &Row<'_, f32>, y: LineMut<'_>) -> Result<()> {
        let isa = self.isa;
        let pivot = {
            let first = &*self.x.part(0..PIECE).read(isa)?;
            vectorize!(isa, V => single::first_pivot::<Pair<Pair<V>>>(row, first))
        };
        let found = single::statistics(row, pivot, |pivot| {
            let (mut sum, mut squares) = (0.0, 0.0);
            self.each_piece(&mut |x| {
                let more = vectorize!(isa, V => single::moments::<Pair<Pair<V>>>(x, pivot));
                (sum, squares) = (sum + more.0, squares + more.1);
            })
            .map(|()| (sum, squares))
        })?;
        let Some(found) = found else {
            return self.normalize_in_f64(row, y);
        };
        self.write(row, y, |row, x, y| {
            vectorize!(isa, V => single::scale::<Pair<V>, false>(row, found, x, y, 0));
        })
    }

    pub fn normalize_in_f64<T: Float>(&self, row: &Row<'_, T>, y: LineMut<'_>) -> Result<()> {
        let first = self.x.part(0..1).read::<T>(self.isa)?[0];
        let found = double::statistics(row, first, &|visit| self.each_piece(visit))?;
        self.write(row, y, |row, x, y| double::scale(row, &found, x, y))
    }

    fn each_piece<T: Float>(&self, visit: &mut dyn FnMut(&[T])) -> Result<()> {
        pieces(self.x.len(), PIECE)
            .try_for_each(|piece| self.x.part(piece).read(self.isa).map(|x| visit(&x)))
    }

    /// Lets `scale` set each piece of `y` from that of `x`, with that piece's weight and bias.
    fn write<T: Float>(
        &self,
        row: &Row<'_, T>,
        mut y: LineMut<'_>,
        scale: impl Fn(&Row<'_, T>, &[T], &mut [T]),
    ) -> Result<()> {
        for piece in pieces(self.x.len(), PIECE) {
            let read = |line: Line<'a>| line.part(piece.clone()).read::<T>(self.isa);
            let (x, weight) = (read(self.x)?, self.weight.map(read).transpose()?);
            let bias = self.bias.map(read).transpose()?;
            let row = Row {
                weight: weight.as_deref(),
                bias: bias.as_deref(),
                ..*row
            };
            y.part(piece).write(self.isa, |y| scale(&row, &x, y))?;
        }
        Ok(())
    }
}
