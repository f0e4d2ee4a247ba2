//! Products with quantised weights. Up to some dozens of rows, a kernel reads the blocks as they
//! are. Beyond, a band of the weights at a time is expanded for the ordinary matmul.

mod rows;
mod tiles;
mod weights;

use compute_core::op::{ActivationRounding, Precision, QuantizedMatmul};
use compute_core::{DType, Result};
use weights::Weights;

use super::product::{Axis, MAX_BATCH_AXES, Matrix, Product};
use crate::abilities::Abilities;
use crate::plan::dequantize::{self, Rows};
use crate::plan::{Module, Planner};

/// Past these, expanding 4096 x 14336 weights once cost an H100 less than decoding them again.
const MOST_ROWS_BY_FMA: usize = 20;
const MOST_ROWS_BY_TILES: usize = 96;

/// Bounds the expanded weights, and on an H100 still takes 4096 x 14336 in one band.
const BAND_BYTES_PER_UNIT: usize = 1 << 20;

pub(in crate::plan) fn supports(op: &QuantizedMatmul) -> bool {
    dequantize::knows(op.format())
}

pub(in crate::plan) fn plan(planner: &mut Planner<'_>, op: &QuantizedMatmul) -> Result<()> {
    let (m, a, abilities) = (op.m(), planner.input(op.a()), *planner.abilities());
    let has_tiles = |dtype| abilities.tile_unit(dtype).is_matrix_unit();
    let may_round = a.dtype == DType::F32 && op.rounding() != ActivationRounding::None;
    let rounds = may_round && m > rows::MOST_ROWS && has_tiles(DType::BF16);
    let dtype = if rounds { DType::BF16 } else { a.dtype };
    let a = Rows::of_input(planner, a, dtype, 16)?;
    let weights = Weights::of(planner, op)?;
    let product = product_of(planner, op, (dtype, a), weights.rows);

    if !weights.can_be_fed() {
        in_bands(planner, &product, &weights)
    } else if has_tiles(dtype) && (2..=MOST_ROWS_BY_TILES).contains(&m) {
        tiles::plan(planner, &product, &weights)
    } else if m <= MOST_ROWS_BY_FMA {
        rows::plan(planner, &product, &weights)
    } else {
        in_bands(planner, &product, &weights)
    }
}

pub(in crate::plan) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    [rows::modules(abilities), tiles::modules(abilities)].concat()
}

fn matrix(address: u64, shape: [usize; 2], strides: [i64; 2]) -> Matrix {
    let stride = |axis: usize| if shape[axis] == 1 { 0 } else { strides[axis] };
    Matrix {
        address,
        row_stride: stride(0),
        column_stride: stride(1),
    }
}

/// Its `b` is the blocks, with a stride in bytes.
fn product_of(
    planner: &Planner<'_>,
    op: &QuantizedMatmul,
    (dtype, a): (DType, Rows),
    w: Rows,
) -> Product {
    let (m, k, n, y) = (op.m(), op.k(), op.n(), planner.output(op.y()));
    let y_strides = [0, 1].map(|axis| y.layout.strides()[axis] as i64);
    let bias = op.bias().map(|bias| {
        let bias = planner.input(bias);
        let strides = [0, bias.layout.strides()[0] as i64];
        (matrix(bias.address(), [1, n], strides), bias.dtype)
    });
    let a_stride = a.stride as i64 / dtype.size() as i64;
    Product {
        dtype,
        output: y.dtype,
        a: matrix(a.address, [m, k], [a_stride, 1]),
        b: Matrix {
            address: w.address,
            row_stride: 0,
            column_stride: w.stride as i64,
        },
        y: matrix(y.address(), [m, n], y_strides),
        bias,
        m,
        k,
        n,
        axes: [Axis::SINGLE; MAX_BATCH_AXES],
        alpha: 1.0,
        beta: 0.0,
        activation: None,
        allow_tf32: false,
    }
}

fn in_bands(planner: &mut Planner<'_>, product: &Product, weights: &Weights) -> Result<()> {
    let Product { dtype, m, k, n, .. } = *product;
    let stride = k * dtype.size();
    let most_bytes = BAND_BYTES_PER_UNIT * planner.gpu().compute_units as usize;
    let even = n.div_ceil(n.div_ceil((most_bytes / stride).max(1)));
    // Wide bands end with a whole tile of BLAS's, and leave the next band's part of y aligned.
    let width = if even < 256 {
        even
    } else {
        even.next_multiple_of(256).min(n)
    };
    let expanded = Rows {
        address: planner.scratch(dtype, &[width, k])?,
        stride: stride as u64,
    };
    for left in (0..n).step_by(width) {
        let n = width.min(n - left);
        let blocks = Rows {
            address: weights.rows.address + left as u64 * weights.rows.stride,
            ..weights.rows
        };
        dequantize::expand(planner, (weights.format, blocks), (dtype, expanded), [n, k]);
        let columns = |all: Matrix, dtype| {
            let address = all.advanced(left as i64 * all.column_stride, dtype).address;
            matrix(address, [m, n], [all.row_stride, all.column_stride])
        };
        let band = Product {
            b: matrix(expanded.address, [k, n], [1, k as i64]),
            y: columns(product.y, product.output),
            bias: product
                .bias
                .map(|(bias, dtype)| (columns(bias, dtype), dtype)),
            n,
            ..*product
        };
        let band = if band.y.is_row_major() {
            band
        } else {
            band.transposed()
        };
        super::plan_product(planner, band, Precision::Full)?;
    }
    Ok(())
}
