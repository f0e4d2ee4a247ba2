//! The kernels, lent to an op that makes its B as it goes.

use std::ops::Range;

use compute_core::{DType, Result};

use super::matrix::Matrix;
use super::method::Method;
use super::product::Product;
use super::strip::{MAX_ROWS, Panels, Strip, panel_width};
use crate::simd::Isa;
use crate::view::Input;

/// Multiplies a block of the f32, f16 or bf16 matrix `a` by the transpose of the row-major `panel`.
/// The block at depth 0 sets the row-major `sums`, and later ones add to them.
pub(in crate::ops) fn multiply_panel(
    isa: Isa,
    a: Input<'_>,
    [rows, depth]: [Range<usize>; 2],
    panel: &mut [f32],
    sums: &mut [f32],
) -> Result<()> {
    assert!(a.layout().rank() == 2 && matches!(a.dtype().size(), 2 | 4));
    let a = Matrix::last_axes(a.address(a.layout().offset()), a.dtype(), a.layout());
    assert!(rows.end <= a.rows && depth.end <= a.columns);
    let columns = panel.len() / depth.len();
    let product = Product {
        b: Matrix::over(panel, columns, depth.len(), depth.len()).transposed(),
        c: Matrix::over(sums, rows.len(), columns, columns),
        bias: None,
        alpha: 1.0,
        beta: if depth.start == 0 { 0.0 } else { 1.0 },
        activation: None,
        a: a.block(rows, depth),
    };
    // SAFETY: the block is part of `a`, and the other two matrices are slices of ours.
    unsafe { product.run::<f32>(isa, Method::choose(isa, &product)) }
}

/// Sets `sums` to a strip of `a` times packed `panels`, or adds that. Each of the two matrices
/// comes with the stride of its rows.
pub(in crate::ops) fn multiply_strip(
    isa: Isa,
    [rows, depth, columns]: [usize; 3],
    (a, a_stride): (&[f32], usize),
    panels: &[f32],
    (sums, stride): (&mut [f32], usize),
    adds: bool,
) {
    let width = panel_width(isa);
    assert!((1..=MAX_ROWS).contains(&rows) && (rows - 1) * a_stride + depth <= a.len());
    assert!(depth * columns.next_multiple_of(width) <= panels.len());
    let strip = Strip {
        a: Matrix {
            first: a.as_ptr().cast_mut().cast(),
            dtype: DType::F32,
            rows,
            columns: depth,
            row_stride: a_stride as isize,
            column_stride: 1,
        },
        b: Panels {
            first: panels.as_ptr(),
            row_stride: width as isize,
            panel_stride: depth * width,
        },
        c: Matrix::over(sums, rows, columns, stride),
        alpha: 1.0,
        beta: if adds { 1.0 } else { 0.0 },
    };
    // SAFETY: all three were checked to lie in their slices, and only `sums` is written.
    unsafe { strip.multiply(isa) }
}
