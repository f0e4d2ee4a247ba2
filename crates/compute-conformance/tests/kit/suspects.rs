//! A verdict says how wrong a result is, and which common mistake gives it.

use compute_conformance::{CaseFile, Failure, Standard};
use compute_core::DType::{BF16, F32};

use crate::adders::fused;
use crate::outside::{Tensor, draw, file, normal, product, round, tf32};

const SQUARE: &[usize] = &[32, 32];

fn square(seed: u64) -> Vec<f64> {
    draw(1024, F32, |index| 2.0 * normal(seed, index))
}

#[track_caller]
fn failure(op: &str, tensors: &[Tensor<'_>]) -> Failure {
    let file = CaseFile::from_bytes(&file(&[("op", op)], tensors)).unwrap();
    file.judge_by(Standard::Tight).unwrap().unwrap_err()
}

#[track_caller]
fn assert_cause(failure: &Failure, cause: &str) {
    let is_named = failure
        .likely_cause()
        .is_some_and(|found| found.contains(cause));
    assert!(is_named && failure.to_string().contains(cause), "{failure}");
}

fn gelu_failure(gelu: impl Fn(f64) -> f64) -> Failure {
    let x = square(1);
    let y: Vec<f64> = x.iter().map(|&x| gelu(x)).collect();
    failure(
        r#"{"op":"gelu"}"#,
        &[("x", F32, SQUARE, &x), ("y", F32, SQUARE, &y)],
    )
}

#[test]
fn the_other_gelu_is_told_from_an_error_in_the_tail() {
    let other = gelu_failure(|x| {
        x / 2.0 * (1.0 + round((0.797_884_56 * (x + 0.044715 * x * x * x)).tanh(), F32))
    });
    assert_cause(
        &other,
        r#"the other form of GELU, which is `"approximate":"tanh"`"#,
    );
    assert!(
        other
            .to_string()
            .starts_with("wrong values, off by up to 4.7e-4"),
        "{other}"
    );
    assert!(!other.to_string().contains("tiny"), "{other}");

    let tail = gelu_failure(|x| x / 2.0 * (1.0 + round(libm::erf(x / 2f64.sqrt()), F32)));
    assert!(
        tail.likely_cause().is_none() && tail.to_string().contains("tiny"),
        "{tail}"
    );
    assert!(
        tail.largest_error() < Some(1e-6) && tail.relative_error() < Some(1e-7),
        "{tail}"
    );
}

#[test]
fn a_transposed_operand_is_named_and_noise_is_not() {
    let (a, b) = (square(1), square(2));
    let by_columns = |values: &[f64]| -> Vec<f64> {
        (0..1024)
            .map(|index| values[index % 32 * 32 + index / 32])
            .collect()
    };
    let judge = |y: &[f64]| {
        failure(
            r#"{"op":"matmul"}"#,
            &[
                ("a", F32, SQUARE, &a),
                ("b", F32, SQUARE, &b),
                ("y", F32, SQUARE, y),
            ],
        )
    };
    assert_cause(
        &judge(&product(&a, &by_columns(&b), 32, fused)),
        "`b` transposed",
    );
    assert_cause(
        &judge(&by_columns(&product(&a, &b, 32, fused))),
        "`y` transposed",
    );
    assert_eq!(judge(&square(3)).likely_cause(), None);
}

#[test]
fn reduced_precision_is_named() {
    let [a, b] = [1, 2].map(|seed| draw(64 * 1024, F32, |index| normal(seed, index)));
    let formats = [
        ("TF32", tf32 as fn(f64) -> f64),
        ("inputs rounded to bf16", |value| round(value, BF16)),
    ];
    for (cause, cut) in formats {
        let [low_a, low_b] =
            [&a, &b].map(|values| draw(values.len(), F32, |index| cut(values[index])));
        let y = product(&low_a, &low_b, 1024, fused);
        let tensors: &[Tensor<'_>] = &[
            ("a", F32, &[64, 1024], &a),
            ("b", F32, &[1024, 64], &b),
            ("y", F32, &[64, 64], &y),
        ];
        assert_cause(&failure(r#"{"op":"matmul"}"#, tensors), cause);
    }
}

#[test]
fn the_other_causal_corner_is_named() {
    let y = [1.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.0, 0.0];
    let tensors: &[Tensor<'_>] = &[("x", F32, &[2, 4], &[0.0; 8]), ("y", F32, &[2, 4], &y)];
    assert_cause(
        &failure(r#"{"op":"softmax","causal":true}"#, tensors),
        "top left corner",
    );
}

#[test]
fn rounding_before_the_weight_is_named() {
    let [x, weight] = [1, 2].map(|seed| draw(4096, BF16, |index| 3.0 * normal(seed, index)));
    let scale = (x.iter().map(|x| x * x).sum::<f64>() / 4096.0 + 1e-5).sqrt();
    let y = draw(4096, BF16, |index| {
        round(x[index] / scale, BF16) * weight[index]
    });
    let tensors: &[Tensor<'_>] = &[
        ("x", BF16, &[4096], &x),
        ("weight", BF16, &[4096], &weight),
        ("y", BF16, &[4096], &y),
    ];
    assert_cause(
        &failure(r#"{"op":"rms_norm"}"#, tensors),
        "before the weight",
    );
}
