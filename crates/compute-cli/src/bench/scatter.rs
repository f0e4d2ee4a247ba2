//! Sums into places that are drawn at random.

use compute_core::op::{ScatterAlong, philox};
use compute_core::{DType, Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

pub const WORKLOADS: &[Workload] = &[
    // The shape is rows, columns, and the columns of the table. Each element has an index.
    Workload {
        name: "scatter_add",
        by_default: false,
        ranks: &[3],
        sliced: Sliced::First(1),
        gpu_shape: &[4096, 1024, 256],
        cpu_shape: &[64, 1024, 256],
        build: elements,
    },
    // The shape is rows, columns, and the rows of the table. Each row has an index.
    Workload {
        name: "index_add",
        by_default: false,
        ranks: &[3],
        sliced: Sliced::First(0),
        gpu_shape: &[16384, 768, 8192],
        cpu_shape: &[512, 768, 256],
        build: rows,
    },
];

fn elements(request: &Request<'_>) -> Result<Op> {
    let [rows, columns, places] = [0, 1, 2].map(|axis| request.shape[axis]);
    let indices = TensorSpec::contiguous(DType::I64, &[rows, columns])?;
    Ok(ScatterAlong::adding(
        1,
        request.input(&[rows, columns])?,
        indices,
        request.output(&[rows, places])?,
    )?
    .into())
}

fn rows(request: &Request<'_>) -> Result<Op> {
    let [rows, columns, places] = [0, 1, 2].map(|axis| request.shape[axis]);
    let indices = TensorSpec::contiguous(DType::I64, &[rows, 1])?;
    Ok(ScatterAlong::adding(
        0,
        request.input(&[rows, columns])?,
        indices,
        request.output(&[places, columns])?,
    )?
    .into())
}

pub fn random_indices(op: &ScatterAlong) -> Vec<i64> {
    let places = op.y().shape()[op.axis()] as i64;
    let draws = 0..op.indices().layout().extent() as u64;
    draws
        .map(|number| i64::from(philox(0, number)[0]) % places)
        .collect()
}
