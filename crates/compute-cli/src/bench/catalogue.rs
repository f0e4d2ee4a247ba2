//! Every workload, by name.

use compute_core::{DType, Op, Result};

use super::workload::{Request, Workload};
use super::{conv, layer, matmul, memory_bound, quantized, ranking, scatter};

pub fn workloads() -> impl Iterator<Item = &'static Workload> {
    memory_bound::WORKLOADS
        .iter()
        .chain(matmul::WORKLOADS)
        .chain(layer::WORKLOADS)
        .chain(quantized::WORKLOADS)
        .chain(ranking::WORKLOADS)
        .chain(conv::WORKLOADS)
        .chain(scatter::WORKLOADS)
}

/// For names that are written in this program.
pub fn named(name: &str) -> &'static Workload {
    let found = workloads().find(|workload| workload.name == name);
    found.expect("there is a workload of that name")
}

pub fn build(name: &str, dtype: DType, shape: &[usize]) -> Result<Op> {
    (named(name).build)(&Request::new(dtype, shape))
}
