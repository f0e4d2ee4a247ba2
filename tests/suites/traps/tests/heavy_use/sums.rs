//! Sums of so many terms that adding them one after another would go wrong.

use compute_core::op::{Matmul, Softmax};
use compute_dispatch::{DType, Device, Layout, Result, Tensor, TensorSpec};

/// The results of `[m, k]` of ones times `[k, n]` of `term`, which has one row or column in memory.
fn product(
    device: &Device,
    [m, k, n]: [usize; 3],
    term: f32,
    b_strides: [isize; 2],
) -> Result<Vec<f32>> {
    let spec = |shape: &[usize], strides: &[isize]| {
        Layout::new(0, shape, strides).map(|layout| TensorSpec::new(DType::F32, layout))
    };
    let (a, b) = (spec(&[m, k], &[0, 1])?, spec(&[k, n], &b_strides)?);
    let op = Matmul::new(a, b, TensorSpec::contiguous(DType::F32, &[m, n])?)?;
    let ones = device.upload(&vec![1f32; k])?;
    let terms = device.upload(&vec![term; b.layout().extent()])?;
    device.run_new(&op.into(), &[&ones, &terms])?[0].to_vec()
}

const ROW_MAJOR: [isize; 2] = [0, 1];
const TRANSPOSED: [isize; 2] = [1, 0];

fn worst_error<T: Into<f64>>(sums: Vec<T>, exact: f64) -> f64 {
    let errors = sums.into_iter().map(|sum| (sum.into() / exact - 1.0).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

pub fn a_long_product_of_ones_stalls(device: &Device) -> Result<()> {
    assert_eq!(
        product(device, [1, 20_000_000, 64], 1.0, ROW_MAJOR)?,
        [2e7; 64]
    );
    Ok(())
}

pub fn a_long_product_of_one_row_drifts(device: &Device) -> Result<()> {
    const K: usize = 1 << 20;
    for (n, strides) in [(64, ROW_MAJOR), (2, TRANSPOSED)] {
        let error = worst_error(product(device, [1, K, n], 0.1, strides)?, 0.1 * K as f64);
        assert!(error < 1e-4, "{error:e} with B's strides {strides:?}");
    }
    Ok(())
}

/// Equal terms are the worst case, since their roundings all go one way.
pub fn few_rows_are_less_accurate_than_many(device: &Device) -> Result<()> {
    for k in [4096, 60_000, 1 << 20] {
        for m in [1, 8, 41] {
            for strides in [ROW_MAJOR, TRANSPOSED] {
                let error = worst_error(product(device, [m, k, 64], 0.1, strides)?, 0.1 * k as f64);
                assert!(
                    error < 1e-5,
                    "{error:e} in {m} x {k}, with B's strides {strides:?}"
                );
            }
        }
    }
    Ok(())
}

pub fn a_long_reduction_drifts(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 18;
    for (shape, axis) in [([1, LEN], 1), ([LEN, 8], 0)] {
        let sums = Tensor::full(device, DType::F32, &shape, 0.1)?.sum(axis)?;
        let error = worst_error(sums.to_vec::<f32>()?, 0.1 * LEN as f64);
        assert!(error < 1e-5, "{error:e} along axis {axis}");
    }
    Ok(())
}

/// There are rows enough to fill a small card, which therefore has no need to cut them for speed.
pub fn a_long_reduction_of_many_rows_drifts(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 22;
    let term = Tensor::full(device, DType::F32, &[1, 1], 0.1)?;
    let sums = term.broadcast_to(&[32, LEN])?.sum(1)?;
    let error = worst_error(sums.to_vec::<f32>()?, 0.1 * LEN as f64);
    assert!(error < 1e-5, "{error:e}");
    Ok(())
}

pub fn long_sums_of_f64_drift(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 20;
    let sums = Tensor::full(device, DType::F64, &[LEN, 8], 0.1)?.sum(0)?;
    assert!(worst_error(sums.to_vec::<f64>()?, 0.1 * LEN as f64) < 1e-12);

    let mut scores = vec![0.1f64.ln(); LEN];
    scores[0] = 0.0;
    let row = TensorSpec::contiguous(DType::F64, &[LEN])?;
    let y = device.run_new(&Softmax::new(row, row)?.into(), &[&device.upload(&scores)?])?;
    let first = y[0].to_vec::<f64>()?[0];
    assert!(worst_error(vec![1.0 / first], 0.9 + 0.1 * LEN as f64) < 1e-12);
    Ok(())
}
