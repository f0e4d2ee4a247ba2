//! A product as calls to the vendor's BLAS: column-major, in range, and clear of its known faults.

use compute_core::{GpuInfo, Result};

use super::argument::{Argument, scratch_sums};
use super::finish;
use super::product::{Matrix, Operand, Product};
use crate::blas::{self, Gemm};
use crate::plan::{Command, Planner};

/// Vendors' kernels put the batch on an axis of the grid that holds no more.
const MOST_MATRICES: usize = 65535;

/// BLAS takes one batch axis, so any other costs a call for each of its positions. That pays only
/// if a call has this many multiply-adds for each compute unit.
const LEAST_WORK_OF_A_CALL: usize = 1 << 19;

/// The most rows or columns in one call. rocBLAS for gfx12 is wrong past 2^19 of them.
fn longest_side(gpu: &GpuInfo) -> usize {
    if gpu.architecture.starts_with("gfx12") {
        1 << 19
    } else {
        1 << 30
    }
}

/// Plans the product if BLAS is in use and takes it, and says whether it did.
pub(super) fn plan(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    if !is_worth_its_calls(product, planner.gpu())
        || describe(&product.without_bias_and_activation()).is_none()
        || !planner.resources.has_blas()?
    {
        return Ok(false);
    }
    if queue(planner, product)? {
        return Ok(true);
    }
    if !product.has_bias_or_activation() {
        return Ok(false);
    }
    if product.dtype == product.real() {
        let queued = queue(planner, &product.without_bias_and_activation())?;
        if queued {
            finish::in_place(planner, product, 1.0)?;
        }
        return Ok(queued);
    }
    // An f16 or bf16 result may be rounded only once, after the epilogue.
    let mut argument = Argument::whole(product)?;
    argument.sums = scratch_sums(planner, product, 1)?;
    let queued = queue(planner, &product.bare_into(argument.sums))?;
    if queued {
        finish::from_sums(planner, product, &argument);
    }
    Ok(queued)
}

fn is_worth_its_calls(product: &Product, gpu: &GpuInfo) -> bool {
    let work = (product.axes[0].size as usize * product.m * product.n).saturating_mul(product.k);
    product.axes[1].size == 1 || work >= LEAST_WORK_OF_A_CALL * gpu.compute_units as usize
}

/// Queues the calls that make up the product, or none if BLAS refuses any.
pub(super) fn queue(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    let mark = planner.commands.len();
    for piece in pieces(product, longest_side(planner.gpu())) {
        match describe(&piece) {
            Some(gemm) if planner.resources.blas_accepts(&gemm)? => {
                planner.commands.push(Command::Gemm(gemm))
            }
            _ => {
                planner.commands.truncate(mark);
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Cuts the product into pieces with one batch axis and no side longer than `side`.
fn pieces(product: &Product, side: usize) -> impl Iterator<Item = Product> {
    let run = product.axes[0].size as usize;
    let batches = (0..product.batch()).step_by(run).flat_map(move |first| {
        (0..run).step_by(MOST_MATRICES).map(move |start| {
            let mut piece = product.starting_at(first + start);
            piece.axes[0].size = (run - start).min(MOST_MATRICES) as u64;
            piece
        })
    });
    batches
        .flat_map(move |piece| bands(piece, side))
        .flat_map(move |piece| bands(piece.transposed(), side))
        .map(|piece| piece.transposed())
}

fn bands(product: Product, rows: usize) -> impl Iterator<Item = Product> {
    (0..product.m)
        .step_by(rows)
        .map(move |top| band(&product, top, rows))
}

fn band(product: &Product, top: usize, rows: usize) -> Product {
    let lowered = |matrix: Matrix, dtype| matrix.advanced(top as i64 * matrix.row_stride, dtype);
    Product {
        a: lowered(product.a, product.dtype),
        y: lowered(product.y, product.output),
        bias: product
            .bias
            .map(|(bias, dtype)| (lowered(bias, dtype), dtype)),
        m: rows.min(product.m - top),
        ..*product
    }
}

/// Whether BLAS could write the product's `y`.
pub(super) fn can_write(product: &Product) -> bool {
    row_pitch(product.y, product.m, product.n).is_some()
}

/// The call for the product's first batch axis. A row-major `y = a b` is, to column-major eyes,
/// the transposes multiplied the other way round.
fn describe(product: &Product) -> Option<Gemm> {
    let (axis, Product { m, k, n, .. }) = (product.axes[0], *product);
    let operand = |which: Operand, matrix: Matrix, rows, columns| {
        let direct = row_pitch(matrix, rows, columns);
        Some(blas::Matrix {
            address: matrix.address,
            transposed: direct.is_none(),
            leading: direct.or_else(|| row_pitch(matrix.transposed(), columns, rows))?,
            batch_stride: Some(axis.stride(which)).filter(|&stride| stride >= 0)?,
        })
    };
    let bias = match product.bias {
        None => None,
        Some((bias, dtype))
            if dtype == product.output && (bias.row_stride, bias.column_stride) == (0, 1) =>
        {
            Some(bias.address)
        }
        Some(_) => return None,
    };
    Some(Gemm {
        input: product.dtype,
        output: product.output,
        m: n.try_into().ok()?,
        n: m.try_into().ok()?,
        k: k.try_into().ok()?,
        batch: axis.size.try_into().ok()?,
        alpha: product.alpha,
        beta: product.beta,
        a: operand(Operand::B, product.b, k, n)?,
        b: operand(Operand::A, product.a, m, k)?,
        c: operand(Operand::Y, product.y, m, n).filter(|c| !c.transposed)?,
        allow_tf32: product.allow_tf32,
        bias,
        activation: product.activation,
    })
}

/// The distance between the rows of a matrix, if they are contiguous, in order and apart.
fn row_pitch(matrix: Matrix, rows: usize, columns: usize) -> Option<i32> {
    let pitch = if rows == 1 {
        columns as i64
    } else {
        matrix.row_stride
    };
    let contiguous = columns == 1 || matrix.column_stride == 1;
    i32::try_from(pitch)
        .ok()
        .filter(|_| contiguous && pitch >= columns as i64)
}
