//! f32 products on the matrix units: each value becomes three bf16 parts, and BLAS sums the six
//! largest of their nine products.
//!
//! Matrix units truncate as they add, which over a long k costs more than f32's rounding does. So
//! k is taken a stretch at a time, and the stretches are added in f32. That also bounds the memory
//! for the parts. Values that cannot be split poison their results, which the FMA kernel then
//! computes again, so nothing is decided on the host.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::{Argument, scratch_sums};
use super::product::{Axis, MAX_BATCH_AXES, Matrix, Operand, Product};
use super::{finish, fma, vendor};
use crate::driver::DevicePtr;
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

const THREADS: u32 = 256;
const TERMS: usize = 6;

/// A stretch's depth is a multiple of this.
const STEP: usize = 128;

/// The parts' lines are padded to 16 bytes, which BLAS's fastest kernels need.
const LINE_MULTIPLE: usize = 8;

/// One of BLAS's tiles for each compute unit. On an H100, 1536^3 was 1.26 times as fast as SGEMM.
const LEAST_RESULTS_PER_UNIT: usize = 128 * 128;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = family!("matmul_split");

fn module() -> Module {
    FAMILY.module(Parameters { dtype: DType::F32 })
}

pub(super) fn modules() -> Vec<Module> {
    vec![module()]
}

/// `Stretch` in `matmul_split.hip`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stretch {
    from: Matrix,
    lines: u64,
    length: u64,
    padded_lines: u64,
    fours: u64,
    to: DevicePtr,
    line_stride: u64,
    term_stride: u64,
    packed: u64,
}

/// The memory for a stretch of an operand's parts. `b` is taken transposed, with k along its rows.
struct Side {
    operand: Operand,
    rows: usize,
    parts: DevicePtr,
}

impl Side {
    fn new(planner: &mut Planner<'_>, operand: Operand, rows: usize, depth: usize) -> Result<Self> {
        let shape = [rows.next_multiple_of(LINE_MULTIPLE), TERMS, depth];
        let parts = planner.scratch(DType::BF16, &shape)?;
        Ok(Self {
            operand,
            rows,
            parts,
        })
    }

    /// How to split `depth` columns from `first` on, and the matrix that this makes. It keeps the
    /// operand's contiguous axis, so that reads and writes are both coalesced.
    fn stretch(
        &self,
        product: &Product,
        matrix: Matrix,
        first: usize,
        depth: usize,
    ) -> (Stretch, Matrix) {
        let from = matrix.advanced(first as i64 * matrix.column_stride, DType::F32);
        let padded_depth = depth.next_multiple_of(LINE_MULTIPLE);
        let along_k = from.is_row_major();
        let (from, lines, padded_lines, length) = if along_k {
            (from, self.rows, self.rows, depth)
        } else {
            (from.transposed(), depth, padded_depth, self.rows)
        };
        let padded_length = length.next_multiple_of(LINE_MULTIPLE);
        let (line_stride, term_stride) = if along_k {
            (TERMS * padded_length, padded_length)
        } else {
            (padded_length, padded_lines * padded_length)
        };
        let stretch = Stretch {
            from,
            lines: lines as u64,
            length: length as u64,
            padded_lines: padded_lines as u64,
            fours: padded_length as u64 / 4,
            to: self.parts,
            line_stride: line_stride as u64,
            term_stride: term_stride as u64,
            packed: product.has_aligned_rows(self.operand, from, 4).into(),
        };
        let parts = Matrix {
            address: self.parts,
            row_stride: line_stride as i64,
            column_stride: 1,
        };
        (stretch, if along_k { parts } else { parts.transposed() })
    }
}

/// f32's own error grows with the root of k, and that of truncation with a stretch's depth: on an
/// H100, for positive data, SGEMM's is 1.5e-8 times the one and this 1.7e-9 times the other, up to
/// a depth of 512. A stretch has at most k terms, so the sum meets the contract in any order.
fn stretch_depth(k: usize) -> usize {
    (8 * k.isqrt()).min(k / TERMS).min(512) / STEP * STEP
}

fn is_worthwhile(product: &Product, gpu: &GpuInfo) -> bool {
    (TERMS * STEP..=1 << 30).contains(&product.k)
        && product.m.min(product.n) >= STEP
        && product.m * product.n >= LEAST_RESULTS_PER_UNIT * gpu.compute_units as usize
}

/// Plans an f32 product if splitting it is possible and faster, and says whether it did.
pub(super) fn plan(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    if !is_worthwhile(product, planner.gpu()) || !planner.resources.has_blas()? {
        return Ok(false);
    }
    let mut argument = Argument::whole(product)?;
    let in_place = product.beta == 0.0 && vendor::can_write(product);
    let sums = if in_place {
        product.bare()
    } else {
        argument.sums = scratch_sums(planner, product, 1)?;
        product.bare_into(argument.sums)
    };
    if !vendor::all_or_nothing(planner, |planner| queue_stretches(planner, &sums))? {
        return Ok(false);
    }
    fma::repair(planner, &sums)?;
    if in_place {
        finish::in_place(planner, product, product.alpha)?;
    } else {
        finish::from_sums(planner, product, &argument);
    }
    Ok(true)
}

fn queue_stretches(planner: &mut Planner<'_>, sums: &Product) -> Result<bool> {
    let most = stretch_depth(sums.k);
    let left = Side::new(planner, Operand::A, sums.m, most)?;
    let right = Side::new(planner, Operand::B, sums.n, most)?;
    for matrix in (0..sums.batch()).map(|index| sums.starting_at(index)) {
        for first in (0..sums.k).step_by(most) {
            let depth = most.min(sums.k - first);
            let (from_a, a) = left.stretch(sums, matrix.a, first, depth);
            let (from_b, b) = right.stretch(sums, matrix.b.transposed(), first, depth);
            let stretches = [from_a, from_b];
            let items: u64 = stretches
                .iter()
                .map(|stretch| stretch.padded_lines * stretch.fours)
                .sum();
            planner.launch(
                module(),
                "matmul_split",
                items.div_ceil(THREADS.into()) as usize,
                THREADS,
                &stretches,
            );
            planner.start_early();
            let of_parts = Product {
                dtype: DType::BF16,
                a,
                b: b.transposed(),
                k: TERMS * depth.next_multiple_of(LINE_MULTIPLE),
                axes: [Axis::SINGLE; MAX_BATCH_AXES],
                beta: if first == 0 { 0.0 } else { 1.0 },
                ..matrix
            };
            if !vendor::queue(planner, &of_parts)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
