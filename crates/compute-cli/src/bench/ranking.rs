//! Sorting, whole and in part.

use compute_core::op::Sort;
use compute_core::{DType, Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "sort",
        by_default: false,
        ranks: &[2],
        sliced: Sliced::First(1),
        gpu_shape: &[4096, 1024],
        cpu_shape: &[64, 1024],
        build: sort,
    },
    // The shape is rows, columns and k.
    Workload {
        name: "top_k",
        by_default: false,
        ranks: &[3],
        sliced: Sliced::First(1),
        gpu_shape: &[1, 128_256, 50],
        cpu_shape: &[1, 128_256, 50],
        build: top_k,
    },
];

fn sort(request: &Request<'_>) -> Result<Op> {
    let (x, y) = (
        request.input(request.shape)?,
        request.output(request.shape)?,
    );
    Ok(Sort::new(1, x, y, TensorSpec::contiguous(DType::I64, request.shape)?)?.into())
}

fn top_k(request: &Request<'_>) -> Result<Op> {
    let [rows, columns, k] = [0, 1, 2].map(|axis| request.shape[axis]);
    let (x, y) = (
        request.input(&[rows, columns])?,
        request.output(&[rows, k])?,
    );
    Ok(Sort::top_k(k, 1, x, y, TensorSpec::contiguous(DType::I64, &[rows, k])?)?.into())
}
