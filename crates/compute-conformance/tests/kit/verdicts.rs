//! The bounds sit where the accuracy contract puts them.

use compute_conformance::{Case, Suite};
use compute_core::op::{
    GeluForm, Matmul, Norm, NormKind, Precision, Softmax, Unary, UnaryFunction,
};
use compute_core::{DType, Error, Op, Scalar, TensorSpec};

use crate::broken::{self, Planted};

const U: f64 = f32::EPSILON as f64 / 2.0;

fn spec(dtype: DType, shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(dtype, shape).unwrap()
}

fn passes(op: impl Into<Op>, inputs: &[&[f64]], fault: Planted) -> bool {
    let op = op.into();
    let dtype = op.inputs()[0].dtype();
    let element = |&value| {
        Scalar::Float(value)
            .to_bytes(dtype)
            .into_iter()
            .take(dtype.size())
    };
    let buffers = inputs
        .iter()
        .map(|values| values.iter().flat_map(element).collect());
    Case::new(op, buffers)
        .unwrap()
        .check(&broken::device(fault))
        .is_ok()
}

fn gelu_passes(dtype: DType, x: f64, fault: Planted) -> bool {
    let one = spec(dtype, &[1]);
    let gelu = Unary::new(UnaryFunction::Gelu(GeluForm::Erf), one, one);
    passes(gelu.unwrap(), &[&[x]], fault)
}

#[test]
fn the_reference_passes_every_op_and_dtype() {
    let suite = Suite::new().cases(1000).require_all(true);
    let report = suite.run(&compute_reference::device()).unwrap();
    report.assert_passed();
    assert!(
        report
            .outcomes()
            .iter()
            .all(|outcome| outcome.cases_passed() > 0)
    );
}

#[test]
fn filters_that_leave_nothing_are_refused() {
    for suite in [
        Suite::new().ops(["fft"]),
        Suite::new().ops(["exp"]).dtypes([DType::U8]),
    ] {
        let error = suite.run(&compute_reference::device()).unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }), "{error}");
    }
}

#[test]
fn gelu_has_8_ulp_and_a_half_one_of_its_own() {
    // GELU of 16 is 16, where an ULP of f32 is 32u, and one of bf16 is 1/8.
    assert!(gelu_passes(DType::F32, 16.0, |k| k.spoil(|_, y| y + 8.0 * 32.0 * U)));
    assert!(!gelu_passes(DType::F32, 16.0, |k| k.spoil(|_, y| y + 9.0 * 32.0 * U)));
    assert!(gelu_passes(DType::BF16, 16.0, |k| k.spoil(|_, y| y + 0.125)));
    assert!(!gelu_passes(DType::BF16, 16.0, |k| k.spoil(|_, y| y + 0.25)));
    assert!(gelu_passes(DType::F64, 16.0, |k| k.spoil(|_, y| y * (1.0 + 15e-13))));
    assert!(!gelu_passes(DType::F64, 16.0, |k| k.spoil(|_, y| y * (1.0 + 17e-13))));
}

#[test]
fn only_results_below_the_smallest_normal_may_flush() {
    assert!(gelu_passes(DType::F32, -13.5, |k| k.spoil(|_, _| 0.0)));
    assert!(!gelu_passes(DType::F32, -13.0, |k| k.spoil(|_, _| 0.0)));
    assert!(!gelu_passes(DType::F32, f64::NEG_INFINITY, |k| k.spoil(|_, _| 0.0)));
}

#[test]
fn a_norm_has_4e_6_and_a_constant_row_nothing() {
    let row = spec(DType::F32, &[2]);
    let norm = || Norm::new(NormKind::Layer, 1e-12, row, row).unwrap();
    assert!(passes(norm(), &[&[1.0, 3.0]], |k| k.spoil(|_, y| y + 3.9e-6)));
    assert!(!passes(norm(), &[&[1.0, 3.0]], |k| k.spoil(|_, y| y + 4.3e-6)));
    assert!(!passes(norm(), &[&[3.0, 3.0]], |k| k.spoil(|_, y| y + 1e-9)));
}

#[test]
fn softmax_rows_must_also_sum_to_one() {
    let row = spec(DType::F32, &[2]);
    let softmax = || Softmax::new(row, row).unwrap();
    assert!(passes(softmax(), &[&[9.0, 9.0]], |k| k
        .spoil(|_, y| y * (1.0 + 30.0 * U))));
    assert!(!passes(softmax(), &[&[9.0, 9.0]], |k| k
        .spoil(|_, y| y * (1.0 + 34.0 * U))));
    // A scale widens each element's bound to 176u, but not the sum's.
    let scaled = || softmax().with_scale(2.0).unwrap();
    assert!(passes(scaled(), &[&[9.0, 9.0]], |k| k
        .set("y", [0.5 + 80.0 * U, 0.5 - 80.0 * U])));
    assert!(!passes(scaled(), &[&[9.0, 9.0]], |k| k.spoil(|_, y| y + 20.0 * U)));
}

#[test]
fn matmul_has_k_plus_4_roundoffs_unless_it_overflows() {
    let (vector, scalar) = (spec(DType::F32, &[4]), spec(DType::F32, &[]));
    let dot = || Matmul::new(vector, vector, scalar).unwrap();
    let halves: &[&[f64]] = &[&[0.5; 4], &[0.5; 4]];
    assert!(passes(dot(), halves, |k| k.spoil(|_, y| y + 8.0 * U)));
    assert!(!passes(dot(), halves, |k| k.spoil(|_, y| y + 10.0 * U)));
    assert!(passes(dot().with_precision(Precision::Tf32), halves, |k| k
        .spoil(|_, y| y + 1e-3)));
    assert!(!passes(
        dot().with_precision(Precision::Split),
        halves,
        |k| k.spoil(|_, y| y + 1e-6)
    ));
    let cancelling: &[&[f64]] = &[&[3e38, 3e38, -3e38, -3e38], &[1.0; 4]];
    assert!(passes(dot(), cancelling, |k| k.spoil(|_, _| f64::NAN)));
}

#[test]
fn a_large_case_is_judged_in_slabs_with_the_right_indices() {
    let rows = spec(DType::F32, &[3, 1 << 20]);
    let relu = Unary::new(UnaryFunction::Relu, rows, rows).unwrap();
    let case = Case::new(relu, [vec![0; rows.buffer_size()]]).unwrap();
    let device = broken::device(|kernel| {
        kernel.run()?;
        kernel.buffer("y").write(4 * ((2 << 20) + 7), &[1f32])
    });
    let failure = case.check(&device).unwrap_err().to_string();
    assert!(failure.contains("y[2, 7] got 1.0"), "{failure}");
}
