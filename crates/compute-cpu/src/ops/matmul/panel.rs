//! The kernels, lent to an op that makes its B as it goes.

use std::ops::Range;

use compute_core::Result;

use super::matrix::Matrix;
use super::method::Method;
use super::product::Product;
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
