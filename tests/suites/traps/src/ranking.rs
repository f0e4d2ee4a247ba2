//! Faults of sorting, top-k and sampling.

use compute_core::DType::{F32, I64};
use compute_core::op::{Sample, Sort};
use compute_core::{Device, Result};

use crate::{encode, run, spec, varied};

const NEVER: f64 = f64::NEG_INFINITY;

/// The indices of the first `k` of one row.
fn first(device: &Device, x: &[f64], k: usize, descending: bool) -> Result<Vec<i64>> {
    let op = Sort::top_k(
        k,
        0,
        spec(F32, &[x.len()]),
        spec(F32, &[k]),
        spec(I64, &[k]),
    )?;
    let op = op.with_descending(descending).into();
    device.run_new(&op, &[&device.upload(&encode(F32, x))?])?[1].to_vec()
}

/// What each of `draws` chooses from the same logits.
fn choices(device: &Device, logits: &[f64], top_p: f64, draws: &[f64]) -> Result<Vec<f64>> {
    let (x, rows) = (spec(F32, &[draws.len(), logits.len()]), [draws.len()]);
    let op = Sample::new(x, spec(F32, &rows), spec(I64, &rows))?.with_top_p(top_p)?;
    run(device, op, &[&logits.repeat(draws.len()), draws])
}

pub fn sort_wider_than_a_block(device: &Device) -> Result<()> {
    let x: Vec<f64> = (0..1025).map(|i| f64::from(2 * i % 1025)).collect();
    assert_eq!(first(device, &x, 3, true)?, [512, 1024, 511]);
    Ok(())
}

pub fn infinities_tie_with_padding(device: &Device) -> Result<()> {
    let mut x = vec![NEVER, 5.0, NEVER, NEVER, NEVER];
    assert_eq!(first(device, &x, 4, true)?, [1, 0, 2, 3]);
    x.resize(10_000, NEVER);
    assert_eq!(first(device, &x, 4, true)?, [1, 0, 2, 3]);
    Ok(())
}

pub fn nan_and_negative_zero_have_no_order(device: &Device) -> Result<()> {
    let x = [2.0, f64::NAN, -0.0, 0.0, -1.0, -f64::NAN];
    assert_eq!(first(device, &x, 6, false)?, [4, 2, 3, 0, 1, 5]);
    assert_eq!(first(device, &x, 6, true)?, [1, 5, 0, 2, 3, 4]);
    Ok(())
}

/// Every element of a rising row beats all that came before it.
pub fn candidates_overflow_on_a_sorted_row(device: &Device) -> Result<()> {
    let x: Vec<f64> = (0..8000).map(f64::from).collect();
    let greatest = |k| (0..8000).rev().take(k).collect::<Vec<i64>>();
    for k in [1, 50, 256, 257, 3000, 8000] {
        assert_eq!(first(device, &x, k, true)?, greatest(k));
    }
    Ok(())
}

pub fn top_k_of_a_whole_vocabulary(device: &Device) -> Result<()> {
    let (x, y) = (spec(F32, &[128_256]), spec(F32, &[50]));
    let values = varied(128_256);
    let op = Sort::top_k(50, 0, x, y, spec(I64, &[50]))?;
    let inputs = vec![encode(F32, &values)];
    if let Err(failure) = compute_conformance::Case::new(op, inputs)?.check(device) {
        panic!("{failure}");
    }
    Ok(())
}

pub fn top_p_cut_is_off_by_one(device: &Device) -> Result<()> {
    let logits = [0.5f64, 0.25, 0.125, 0.125].map(f64::ln);
    let draws = [0.0, 0.6, 0.8, 0.999];
    assert_eq!(choices(device, &logits, 0.6, &draws)?, [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(choices(device, &logits, 0.0, &draws)?, [0.0; 4]);
    assert_eq!(choices(device, &logits, 1.0, &draws)?, [0.0, 1.0, 2.0, 3.0]);
    Ok(())
}

pub fn token_of_probability_0_is_drawn(device: &Device) -> Result<()> {
    let draws = [0.0, 1.0 - 0.5f64.powi(24), 1.0];
    let mut logits = vec![NEVER, 0.0, 0.0, NEVER];
    assert_eq!(choices(device, &logits, 1.0, &draws)?, [1.0, 2.0, 2.0]);
    logits.resize(10_000, NEVER);
    assert_eq!(choices(device, &logits, 1.0, &draws)?, [1.0, 2.0, 2.0]);
    Ok(())
}
