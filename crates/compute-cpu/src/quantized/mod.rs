//! Kernels on quantised weights, written once for every format and instruction set.
//!
//! A *code* is the small integer that a block stores for a weight. A *group* is 32 neighbouring
//! codes, which fill a register: a whole block, or an eighth of one in a K format.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod floats;
mod formats;
mod integers;
mod lanes;
mod portable;

use std::ops::Range;

use compute_core::DType;
use compute_core::op::{BlockFormat, Operand};

use crate::simd::Isa;
use crate::view::Input;
use formats::{Format, with_format};
pub(crate) use integers::{Rounded, RoundedRow};

/// Evaluates `$body` with `$F` as the format and `$L` as the lanes of `$weights`. As in
/// `vectorize!`, whatever it calls must be `#[inline(always)]`.
macro_rules! specialize {
    ($weights:expr, $F:ident, $L:ident => $body:expr) => {
        with_format!($weights.format, $F => match $weights.isa.level() {
            #[cfg(target_arch = "x86_64")]
            crate::simd::SimdLevel::Avx2 | crate::simd::SimdLevel::Avx512 => {
                type $L = avx2::Avx2;
                avx2::enabled($weights.isa, #[inline(always)] || $body)
            }
            _ => {
                type $L = portable::Portable;
                crate::simd::portable::enabled($weights.isa, #[inline(always)] || $body)
            }
        }, _ => unreachable!("`supports` lists the formats"))
    };
}

/// Whether the kernels know `format`, and can read the blocks of `w` where they lie.
pub(crate) fn supports(format: BlockFormat, w: &Operand) -> bool {
    let is_known = with_format!(format, F => F::FORMAT == format, _ => false);
    is_known && w.dtype() == DType::U8 && w.layout().strides()[1] == 1
}

/// A matrix of blocks that [`supports`] accepts.
#[derive(Clone, Copy)]
pub(crate) struct Weights<'a> {
    isa: Isa,
    format: BlockFormat,
    blocks: Input<'a>,
}

impl<'a> Weights<'a> {
    pub fn new(isa: Isa, format: BlockFormat, blocks: Input<'a>) -> Self {
        assert!(blocks.dtype() == DType::U8 && blocks.layout().strides()[1] == 1);
        Self {
            isa,
            format,
            blocks,
        }
    }

    /// The bytes of these columns, which are whole blocks, in each of `rows`.
    #[inline(always)]
    fn runs<F: Format>(
        self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> impl Iterator<Item = &'a [u8]> {
        let layout = self.blocks.layout();
        let [start, end] = [columns.start, columns.end].map(|at| at / F::LEN * F::BYTES);
        assert!(rows.end <= layout.shape()[0] && start <= end && end <= layout.shape()[1]);
        let first = self.blocks.address(layout.offset() + start);
        let stride = layout.strides()[0];
        // SAFETY: each run is part of one row, and rows are dense.
        rows.map(move |row| unsafe {
            std::slice::from_raw_parts(first.offset(row as isize * stride), end - start)
        })
    }

    /// Writes a rectangle of whole blocks into `values`, row after row.
    pub fn dequantize(self, rows: Range<usize>, columns: Range<usize>, values: &mut [f32]) {
        specialize!(self, F, L => {
            let outputs = values.chunks_exact_mut(columns.len());
            for (blocks, values) in self.runs::<F>(rows, columns).zip(outputs) {
                floats::dequantize::<F, L>(blocks, values);
            }
        });
    }

    /// The dot product of `a` with each of `rows`.
    pub fn dots(self, rows: Range<usize>, a: &[f32], sums: &mut [f32]) {
        specialize!(self, F, L => {
            for (blocks, sum) in self.runs::<F>(rows, 0..a.len()).zip(sums) {
                *sum = floats::dot::<F, L>(blocks, a);
            }
        });
    }

    /// Rounds `a` to 8 bits, as row `row` of `rounded`.
    pub fn round(self, a: &[f32], rounded: &mut Rounded, row: usize) {
        specialize!(self, F, L => rounded.set_row::<F, L>(row, a));
    }

    /// Like [`Weights::dots`], in integers.
    pub fn rounded_dots(self, rows: Range<usize>, a: RoundedRow<'_>, sums: &mut [f32]) {
        specialize!(self, F, L => {
            for (blocks, sum) in self.runs::<F>(rows, 0..a.len()).zip(sums) {
                *sum = integers::dot::<F, L>(blocks, a);
            }
        });
    }
}
