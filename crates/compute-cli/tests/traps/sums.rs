//! Wrong sums that are within their worst case.

use compute_core::DType::{BF16, F16, F32};
use serde_json::Value;

use crate::outside::{draw, normal, product, round, tf32, uniform};
use crate::program::Folder;

#[track_caller]
fn assert_only_the_worst_case_passes(folder: &Folder) {
    folder.expect("judge case", 1, &["rounding errors add up to"]);
    folder.expect("judge case --worst-case", 0, &["passed"]);
}

fn matmul(k: usize, cut: fn(f64) -> f64, sum: fn(&[f64]) -> f64) -> Folder {
    let [a, b] = [1, 2].map(|seed| draw(4 * k, F32, |index| normal(seed, index)));
    let [low_a, low_b] = [&a, &b].map(|values| draw(4 * k, F32, |index| cut(values[index])));
    let y = product(&low_a, &low_b, k, sum);
    Folder::new(
        &[("op", r#"{"op":"matmul"}"#)],
        &[
            ("a", F32, &[4, k], &a),
            ("b", F32, &[k, 4], &b),
            ("y", F32, &[4, 4], &y),
        ],
    )
}

fn exact(terms: &[f64]) -> f64 {
    terms.iter().sum()
}

#[test]
fn an_f32_matmul_in_tf32_fails() {
    assert_only_the_worst_case_passes(&matmul(1024, tf32, exact));
}

#[test]
fn an_f32_matmul_from_bf16_inputs_fails() {
    assert_only_the_worst_case_passes(&matmul(4096, |value| round(value, BF16), exact));
}

#[test]
fn an_f32_matmul_with_an_f16_accumulator_fails() {
    let sum = |terms: &[f64]| {
        terms
            .chunks(16)
            .fold(0.0, |sum, block| round(sum + exact(block), F16))
    };
    assert_only_the_worst_case_passes(&matmul(8192, |value| value, sum));
}

#[test]
fn an_f32_matmul_without_its_last_32_terms_fails() {
    let sum = |terms: &[f64]| exact(&terms[..terms.len() - 32]);
    assert_only_the_worst_case_passes(&matmul(65_536, |value| value, sum));
}

fn sum(x: &[f64], y: f64) -> Folder {
    Folder::new(
        &[("op", r#"{"op":"sum"}"#)],
        &[("x", F32, &[x.len()], x), ("y", F32, &[], &[y])],
    )
}

#[test]
fn a_long_sum_that_cancels_given_as_zero_fails() {
    assert_only_the_worst_case_passes(&sum(
        &draw(1 << 19, F32, |index| uniform(1, index) - 0.5),
        0.0,
    ));
}

#[test]
#[ignore = "takes 2 GiB"]
fn a_sum_of_2_to_the_25_ones_given_as_zero_fails() {
    let ones = vec![1.0; 1 << 25];
    assert_only_the_worst_case_passes(&sum(&ones, 0.0));
    // A plain loop stops here.
    sum(&ones, 2f64.powi(24)).expect("judge case", 0, &["too wide"]);
}

#[test]
fn judge_gives_its_verdict_as_json() {
    let folder = matmul(1024, tf32, exact);
    let parse = |arguments, status| {
        serde_json::from_str::<Value>(&folder.expect(arguments, status, &[])).unwrap()
    };
    let (tight, loose) = (
        parse("judge case --json", 1),
        parse("judge --worst-case --json case", 0),
    );
    assert!(
        tight["passed"] == false && tight["failure"]["fault"] == "wrong_values",
        "{tight}"
    );
    assert!(
        tight["failure"]["likely_cause"]
            .as_str()
            .unwrap()
            .contains("TF32")
    );
    assert!((1e-4..1e-3).contains(&tight["failure"]["relative_error"].as_f64().unwrap()));
    assert!(
        loose["passed"] == true && loose["accuracy"]["elements"] == 16,
        "{loose}"
    );
}
