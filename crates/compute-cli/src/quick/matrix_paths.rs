//! A product for each way in which one can run. Generated cases would reach some only by luck.

use compute_conformance::{Case, NamedCase};
use compute_core::{DType, Device, Op};
use compute_gpu::{vendor_blas, with_own_gemm};

use super::selection::Budget;
use super::{Part, needs_of};
use crate::Result;
use crate::bench::{Operands, build};

const ALL: &[DType] = &[DType::F32, DType::F16, DType::BF16];
const F32_AND_BF16: &[DType] = &[DType::F32, DType::BF16];

/// A row of the report, a workload of `bench`, its shape (MxKxN or BxMxKxN) and its dtypes.
type Path = (
    &'static str,
    &'static str,
    &'static [usize],
    &'static [DType],
);

const PATHS: &[Path] = &[
    ("one_row", "matmul", &[1, 256, 192], F32_AND_BF16),
    ("one_row_nk", "matmul_nk", &[1, 256, 192], ALL),
    ("few_rows", "matmul", &[7, 256, 192], F32_AND_BF16),
    ("few_rows_nk", "matmul_nk", &[7, 256, 192], ALL),
    ("24_rows", "matmul", &[24, 256, 192], F32_AND_BF16),
    ("24_rows_nk", "matmul_nk", &[24, 256, 192], ALL),
    ("many_rows", "matmul", &[200, 256, 192], ALL),
    ("many_rows_nk", "matmul_nk", &[200, 256, 192], ALL),
    ("odd_batched", "matmul", &[3, 67, 45, 99], F32_AND_BF16),
    ("long_k_nk", "matmul_nk", &[40, 4096, 48], F32_AND_BF16),
    ("fused", "linear_tanh", &[200, 576, 192], F32_AND_BF16),
    ("fused_nk", "linear_erf_nk", &[200, 576, 192], F32_AND_BF16),
];

/// The least k that is split, and the sides to try: the more compute units, the larger it must be.
const SPLIT_DEPTH: usize = 768;
const SPLIT_SIDES: std::ops::RangeInclusive<usize> = 1..=32;
const SPLIT_SIDE_STEP: usize = 128;

/// The products that go to the vendor's BLAS, if any do, and then all of them on our own kernels.
pub(super) fn parts(device: &Device, budget: &mut Budget) -> Result<Vec<Part>> {
    let mut products = Vec::new();
    for &(name, workload, shape, dtypes) in PATHS {
        for &dtype in dtypes {
            products.push((name, dtype, build(workload, dtype, shape)?));
        }
    }
    let mut parts = Vec::new();
    if let Some(blas) = vendor_blas(device) {
        let cases = cases(device, &products, budget, true)?;
        parts.push(Part {
            title: format!("Matrix paths through {blas}"),
            own_gemm: false,
            cases,
        });
    }
    parts.push(Part {
        title: "Matrix paths on our own kernels".into(),
        own_gemm: true,
        cases: with_own_gemm(device, || cases(device, &products, budget, false))?,
    });
    Ok(parts)
}

/// Those of `products`, and of a split one, that do or do not call BLAS.
fn cases(
    device: &Device,
    products: &[(&'static str, DType, Op)],
    budget: &mut Budget,
    blas: bool,
) -> Result<Vec<NamedCase>> {
    let split = smallest_split(device)?.map(|op| ("split", DType::F32, op));
    let mut cases = Vec::new();
    for &(name, dtype, ref op) in products.iter().chain(&split) {
        let needs = needs_of(device, op)?;
        if needs.blas == blas {
            budget.spend(&needs);
            let inputs = Operands::random(&compute_reference::device(), op)?.inputs;
            let bytes = inputs.iter().map(|input| input.to_vec());
            let case = Case::new(op.clone(), bytes.collect::<compute_core::Result<Vec<_>>>()?)?;
            cases.push(NamedCase { name, dtype, case });
        }
    }
    Ok(cases)
}

/// The smallest product for which asking for a split changes the kernels.
fn smallest_split(device: &Device) -> Result<Option<Op>> {
    for side in SPLIT_SIDES.map(|steps| steps * SPLIT_SIDE_STEP) {
        let shape = [side, SPLIT_DEPTH, side];
        let split = build("matmul_split", DType::F32, &shape)?;
        if needs_of(device, &split)? != needs_of(device, &build("matmul", DType::F32, &shape)?)? {
            return Ok(Some(split));
        }
    }
    Ok(None)
}
