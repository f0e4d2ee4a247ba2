//! A product as calls to the vendor's BLAS: column-major, in range, and clear of its known faults.

use compute_core::{DType, GpuInfo, Result};

use super::argument::Argument;
use super::finish;
use super::product::{Axis, Matrix, Operand, Product};
use crate::blas::{self, Gemm};
use crate::plan::{Command, Planner};

/// Vendors' kernels put the batch on an axis of the grid that holds no more.
const MOST_MATRICES: usize = 65535;

/// BLAS takes one batch axis, so any other costs a call for each of its positions. That pays only
/// if a call has this many multiply-adds for each compute unit: 4 us of the
/// FMA kernel on an H100.
const LEAST_WORK_OF_A_CALL: usize = 1 << 19;

/// Bounds the memory for unrounded results, while a call still has 16 tiles of 128 x 128 for each
/// compute unit.
const MOST_SUMS_PER_UNIT: usize = 1 << 18;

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
    if !product.has_bias_or_activation() && !would_round_twice(product) {
        return Ok(false);
    }
    if product.output == product.real() {
        let queued = queue(planner, &product.without_bias_and_activation())?;
        if queued {
            finish::in_place(planner, product, 1.0)?;
        }
        return Ok(queued);
    }
    all_or_nothing(planner, |planner| queue_through_f32(planner, product))
}

/// Plans the product if BLAS does all of it in one call, and says whether it did.
pub(super) fn plan_one_call(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    Ok(product.axes[1].size == 1 && planner.resources.has_blas()? && queue(planner, product)?)
}

/// cuBLASLt rounds a 16-bit product before it adds beta times `y`, and rocBLAS may as well.
fn would_round_twice(product: &Product) -> bool {
    product.output.is_half() && product.beta != 0.0
}

/// An f16 or bf16 result may be rounded only once, after the epilogue, so BLAS writes f32.
fn queue_through_f32(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    let most = MOST_SUMS_PER_UNIT * planner.gpu().compute_units as usize;
    let rows = if product.m * product.n <= most {
        product.m
    } else {
        1 << (most / product.n).max(1).ilog2()
    };
    let matrices = (most / (product.m * product.n)).clamp(1, product.axes[0].size as usize);
    let sums = planner.scratch(DType::F32, &[matrices, rows, product.n])?;
    for piece in runs(product, matrices).flat_map(|run| bands(run, rows)) {
        if !queue(planner, &piece.bare_into(sums))? {
            return Ok(false);
        }
        let mut argument = Argument::whole(&piece)?;
        argument.sums = sums;
        finish::from_sums(planner, &piece, &argument);
    }
    Ok(true)
}

fn is_worth_its_calls(product: &Product, gpu: &GpuInfo) -> bool {
    let work = (product.axes[0].size as usize * product.m * product.n).saturating_mul(product.k);
    product.axes[1].size == 1 || work >= LEAST_WORK_OF_A_CALL * gpu.compute_units as usize
}

/// Queues the calls that make up the product, or none if BLAS refuses any.
pub(super) fn queue(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    if would_round_twice(product) {
        return Ok(false);
    }
    let side = planner.abilities().longest_blas_side;
    let pieces = runs(product, MOST_MATRICES)
        .flat_map(|run| bands(run, side))
        .flat_map(|band| bands(band.transposed(), side));
    all_or_nothing(planner, |planner| {
        for piece in pieces {
            match describe(&piece.transposed()) {
                Some(gemm) if planner.resources.blas_accepts(&gemm)? => {
                    planner.plan.commands.push(Command::Gemm(gemm))
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    })
}

/// Takes back the commands of an `attempt` that gives up.
pub(super) fn all_or_nothing(
    planner: &mut Planner<'_>,
    attempt: impl FnOnce(&mut Planner<'_>) -> Result<bool>,
) -> Result<bool> {
    let mark = planner.plan.commands.len();
    let succeeded = attempt(planner)?;
    if !succeeded {
        planner.plan.commands.truncate(mark);
    }
    Ok(succeeded)
}

/// Cuts the batch into runs of up to `matrices` along its first axis.
fn runs(product: &Product, matrices: usize) -> impl Iterator<Item = Product> {
    let size = product.axes[0].size as usize;
    (0..product.batch()).step_by(size).flat_map(move |first| {
        (0..size).step_by(matrices).map(move |start| {
            let mut run = product.starting_at(first + start);
            run.axes[0].size = matrices.min(size - start) as u64;
            run.axes[1..].fill(Axis::SINGLE);
            run
        })
    })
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
