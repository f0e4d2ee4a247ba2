//! A few rows take dot products straight from the blocks. More go through the ordinary matmul's
//! kernels, on one dequantised panel at a time. Neither sum depends on the number of threads.

use std::ops::Range;

use compute_core::op::{ActivationRounding, QuantizedMatmul};
use compute_core::{DType, Result};

use super::matmul::multiply_panel;
use crate::dtypes::suits;
use crate::parallel;
use crate::quantized::{self, Rounded, RoundedRow, Weights};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Input, Operands, Output};
use crate::walk::pieces;

/// The most rows that take dot products, in f32 and in integers. They unpack the blocks again for
/// each row; by the count of instructions, not by a timing, a panel is cheaper from here on.
const FLOAT_ROWS: usize = 2;
const INTEGER_ROWS: usize = 8;
/// The longest of those dot products. It bounds their scratch, and the terms of one f32 sum.
const MOST_DEPTH: usize = 1 << 16;
/// The columns of the result that are finished together: whole register tiles at every SIMD level.
const COLUMNS: usize = 64;
/// A panel is whole blocks of every format, and one run of the matmul's sums.
const PANEL_DEPTH: usize = 512;
/// The rows that share a panel.
const TILE_ROWS: usize = 480;
/// Roughly the time to unpack and use a weight, and for a multiply-add at full speed.
const WEIGHT_NANOS: f32 = 0.05;
const FMA_NANOS: f32 = 0.02;

pub(super) fn supports(op: &QuantizedMatmul) -> bool {
    use ActivationRounding::{Bits8, Bits16, None};
    quantized::supports(op.format(), op.w())
        && matches!(op.a().dtype(), DType::F16 | DType::BF16 | DType::F32)
        && suits(Some(op.y()), op.a())
        && suits(op.bias(), op.a())
        && matches!(op.rounding(), None | Bits16 | Bits8)
}

pub(super) fn run<'a>(isa: Isa, op: &'a QuantizedMatmul, call: &mut Call<'a>) -> Result<()> {
    let product = Product {
        isa,
        op,
        a: call.view(op.a())?,
        weights: Weights::new(isa, op.format(), call.view(op.w())?),
        bias: op.bias().map(|bias| call.view(bias)).transpose()?,
        y: call.view_mut(op.y())?,
    };
    let may_round = op.rounding() == ActivationRounding::Bits8;
    match op.m() {
        _ if op.k() > MOST_DEPTH => product.by_panels(),
        ..=INTEGER_ROWS if may_round => product.by_integer_dots(),
        ..=FLOAT_ROWS => product.by_float_dots(),
        _ => product.by_panels(),
    }
}

struct Product<'a> {
    isa: Isa,
    op: &'a QuantizedMatmul,
    a: Input<'a>,
    weights: Weights<'a>,
    bias: Option<Input<'a>>,
    y: Output<'a>,
}

/// Fills the sums of these columns of this row.
type Dots<'a> = dyn Fn(usize, Range<usize>, &mut [f32]) + Sync + 'a;

impl Product<'_> {
    fn by_integer_dots(&self) -> Result<()> {
        let (op, weights) = (self.op, self.weights);
        let mut rounded = Rounded::new(op.format(), op.m(), op.k())?;
        for row in 0..op.m() {
            weights.round(&self.a.row(row).read(self.isa)?, &mut rounded, row);
        }
        let mut rows = [RoundedRow::default(); INTEGER_ROWS];
        (0..op.m()).for_each(|row| rows[row] = rounded.row(row));
        self.by_dots(&|row, columns, sums| weights.rounded_dots(columns, rows[row], sums))
    }

    fn by_float_dots(&self) -> Result<()> {
        let (m, k) = (self.op.m(), self.op.k());
        let mut a = Scratch::<f32>::new(m * k)?;
        for (row, values) in a.chunks_mut(k).enumerate() {
            values.copy_from_slice(&self.a.row(row).read(self.isa)?);
        }
        let a = &*a;
        self.by_dots(&|row, columns, sums| self.weights.dots(columns, &a[row * k..][..k], sums))
    }

    fn by_dots(&self, dots: &Dots<'_>) -> Result<()> {
        let (m, k) = (self.op.m(), self.op.k());
        parallel::each_range(self.op.n(), (m * k) as f32 * WEIGHT_NANOS, &|share| {
            let mut sums = [0.0; COLUMNS];
            for piece in pieces(share.len(), COLUMNS) {
                let columns = share.start + piece.start..share.start + piece.end;
                let sums = &mut sums[..columns.len()];
                for row in 0..m {
                    dots(row, columns.clone(), sums);
                    // SAFETY: no other task has these columns.
                    unsafe { self.finish(row, columns.clone(), sums)? };
                }
            }
            Ok(())
        })
    }

    fn by_panels(&self) -> Result<()> {
        let (m, k, n) = (self.op.m(), self.op.k(), self.op.n());
        let (height, across) = (m.div_ceil(m.div_ceil(TILE_ROWS)), n.div_ceil(COLUMNS));
        let nanos = k as f32 * n as f32 * (WEIGHT_NANOS + m as f32 * FMA_NANOS);
        let tiles = m.div_ceil(height) * across;
        parallel::each_index(tiles, parallel::threads_for(nanos), &|tile| {
            let (top, left) = (tile / across * height, tile % across * COLUMNS);
            let (rows, columns) = (top..m.min(top + height), left..n.min(left + COLUMNS));
            let mut panel = Scratch::new(columns.len() * PANEL_DEPTH)?;
            let mut sums = Scratch::new(rows.len() * columns.len())?;
            for depth in pieces(k, PANEL_DEPTH) {
                let panel = &mut panel[..columns.len() * depth.len()];
                self.weights
                    .dequantize(columns.clone(), depth.clone(), panel);
                multiply_panel(self.isa, self.a, [rows.clone(), depth], panel, &mut sums)?;
            }
            for (row, sums) in rows.zip(sums.chunks_mut(columns.len())) {
                // SAFETY: no other task has this tile.
                unsafe { self.finish(row, columns.clone(), sums)? };
            }
            Ok(())
        })
    }

    /// Adds the bias to `sums`, and rounds them into the result.
    ///
    /// # Safety
    /// Nothing else uses these columns of this row.
    unsafe fn finish(&self, row: usize, columns: Range<usize>, sums: &mut [f32]) -> Result<()> {
        if let Some(bias) = self.bias {
            let bias = bias.line().part(columns.clone()).read::<f32>(self.isa)?;
            for (sum, bias) in sums.iter_mut().zip(&*bias) {
                *sum += bias;
            }
        }
        // SAFETY: only the caller's columns are written.
        let mut y = unsafe { self.y.row(row) };
        y.part(columns).write(self.isa, |y| y.copy_from_slice(sums))
    }
}
