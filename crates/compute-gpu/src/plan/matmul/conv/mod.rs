//! Chooses how each pass of a convolution runs: as a plain product if its windows are single
//! elements, directly if its groups are tiny, and otherwise as a product with its windows.

mod direct;
mod implicit;
mod packed;

use compute_core::op::{Conv, ConvPass};
use compute_core::{DType, Result};
pub(in crate::plan) use implicit::sample_modules;

use super::argument::activation_code;
use super::product::{Axis, MAX_BATCH_AXES, Matrix, Operand, Product};
use crate::plan::Planner;
use crate::plan::planner::View;

/// Below this many pairs of a filter and a channel in a group, a tile would be nearly all padding.
const LEAST_PAIRS: usize = 16;

/// A smaller plane fills a plain product's tiles too badly.
const LEAST_PIXELS: usize = 512;

pub(in crate::plan) fn supports(op: &Conv) -> bool {
    DType::FLOATS.contains(&op.x().dtype()) && activation_code(op.activation()).is_ok()
}

pub(in crate::plan) fn plan(planner: &mut Planner<'_>, op: &Conv) -> Result<()> {
    let mut implicit = Vec::new();
    for pass in op.passes() {
        let pass = pass?;
        let shape = pass.weight.shape();
        if shape[1] * shape[2] < LEAST_PAIRS || pass.weight.is_empty() || !implicit::fits(&pass) {
            direct::plan(planner, op, &pass)?;
        } else if let Some(product) = pointwise(planner, op, &pass)? {
            super::plan_general(planner, &product)?;
        } else {
            implicit.push(pass);
        }
    }
    implicit::plan(planner, op, &implicit)
}

fn matrix(view: View, axes: [usize; 2]) -> Matrix {
    let [row_stride, column_stride] = axes.map(|axis| view.stride(axis));
    Matrix {
        address: view.address(),
        row_stride,
        column_stride,
    }
}

/// `a` times `b` into `y`, which has one matrix for each of its rows and images. `b` has one for
/// each image, `image_stride` apart.
fn product(
    planner: &Planner<'_>,
    op: &Conv,
    k: usize,
    [a, b]: [Matrix; 2],
    image_stride: i64,
    y: View,
) -> Product {
    let (shape, dtype) = (y.layout.shape(), y.dtype);
    let bias = op.bias().map(|bias| planner.input(bias));
    let axis = |axis: usize, of_b: i64| Axis {
        size: shape[axis] as u64,
        strides: [0, of_b, y.stride(axis)],
    };
    let mut axes = [Axis::SINGLE; MAX_BATCH_AXES];
    axes[..2].copy_from_slice(&[axis(3, 0), axis(0, image_stride)]);
    Product {
        dtype,
        output: dtype,
        a,
        b,
        y: Matrix {
            row_stride: planner.output(op.y()).stride(1),
            ..matrix(y, [2, 4])
        },
        bias: bias.map(|bias| {
            (
                Matrix {
                    address: bias.address(),
                    row_stride: bias.stride(0),
                    column_stride: 0,
                },
                bias.dtype,
            )
        }),
        m: shape[1] * shape[2],
        k,
        n: shape[4],
        axes,
        alpha: 1.0,
        beta: 0.0,
        activation: op.activation(),
        allow_tf32: false,
    }
}

/// The pass as a product with `x` where it lies, if it is one.
fn pointwise(planner: &Planner<'_>, op: &Conv, pass: &ConvPass) -> Result<Option<Product>> {
    let (of_x, of_y) = (ConvPass::flat(&pass.x)?, ConvPass::flat(&pass.y)?);
    let pixels = pass.down.outputs * pass.across.outputs;
    let is_plain = pass.down.is_identity()
        && pass.across.is_identity()
        && [of_x, of_y].iter().all(|it| it.shape()[3] == 1);
    if !is_plain || op.groups() > 1 || pixels < LEAST_PIXELS || !pixels.is_multiple_of(8) {
        return Ok(None);
    }
    let x = View {
        layout: &of_x,
        ..planner.input(op.x())
    };
    let weight = View {
        layout: &pass.weight,
        ..planner.input(op.weight())
    };
    let y = View {
        layout: &of_y,
        ..planner.output(op.y())
    };
    let factors = [matrix(weight, [1, 2]), matrix(x, [2, 4])];
    let product = product(planner, op, of_x.shape()[2], factors, x.stride(0), y);
    let is_aligned =
        product.k.is_multiple_of(8) && product.has_aligned_rows(Operand::B, product.b, 8);
    Ok(is_aligned.then_some(product))
}
