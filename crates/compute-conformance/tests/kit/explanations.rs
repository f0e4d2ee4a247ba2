//! A failure says where and how, shrinks, and replays.

use compute_conformance::{Case, CaseFile, Checked, Fault, Suite, cases, checked};
use compute_core::op::{Matmul, Softmax, Unary, UnaryFunction};
use compute_core::{DType, Op, TensorSpec};
use proptest::test_runner::{Config, TestError, TestRunner};

use crate::broken::{self, Planted};

fn spec(shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(DType::F32, shape).unwrap()
}

/// What the kit says of a batch of two 64 x 64 results, each 64, under `fault`.
fn explain(fault: Planted) -> String {
    let cube = spec(&[2, 64, 64]);
    let ones = 1f32.to_ne_bytes().repeat(cube.layout().len());
    let case = Case::new(Matmul::new(cube, cube, cube).unwrap(), [ones.clone(), ones]).unwrap();
    case.check(&broken::device(fault)).unwrap_err().to_string()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn an_aggregate_metric_hides_a_fault() {
    let one = explain(|kernel| kernel.spoil(|index, y| if index == 130 { 64.5 } else { y }));
    assert_mentions(
        &one,
        &["matmul(a: f32 [2, 64, 64]", "1 of 8192", "a single element"],
    );
    assert_mentions(&one, &["y[0, 2, 2] got 64.5, expected 64.0, bound 0"]);
    let all = explain(|kernel| kernel.spoil(|_, y| y * 1.02));
    assert_mentions(&all, &["8192 of 8192", "every element", "1.0200 times"]);
}

#[test]
fn patterns_are_named() {
    let patterns: [(&str, Planted); 6] = [
        ("last column only; they still hold", |k| {
            k.miss(|i| i % 64 == 63)
        }),
        ("from row 32 on", |k| k.miss(|i| i / 64 % 64 >= 32)),
        ("last batch only; all zero", |k| {
            k.spoil(|i, y| if i >= 4096 { 0.0 } else { y })
        }),
        ("one column in 4, from 3 to 63", |k| k.miss(|i| i % 4 == 3)),
        ("first row only; column 8 to 15 only", |k| {
            k.miss(|i| (8..16).contains(&(i % 4096)))
        }),
        ("scattered", |k| k.miss(|i| i * i % 101 == 1)),
    ];
    for (pattern, fault) in patterns {
        assert_mentions(&explain(fault), &[pattern]);
    }
}

const STRIDED_ROWS_OF_FIVE: Planted = |kernel| {
    let is_strided = !kernel.operand("x").layout().is_contiguous();
    kernel.miss(|index| is_strided && index % kernel.width() == 4)
};

#[test]
fn a_failure_is_shrunk_saved_and_replayed_with_its_strides() {
    let (folder, device) = (
        tempfile::tempdir().unwrap(),
        broken::device(STRIDED_ROWS_OF_FIVE),
    );
    let suite = Suite::new().ops(["layer_norm"]).dtypes([DType::F32]);
    let report = suite
        .save_failures(folder.path().join("new"))
        .run(&device)
        .unwrap();
    let failure = report.failures().next().unwrap();
    assert_mentions(
        &report.to_string(),
        &["FAILED layer_norm f32", "shrunk to", "saved as"],
    );

    let [x] = failure.case().op().inputs() else {
        panic!("the weight and bias are not needed: {failure}");
    };
    assert!(
        x.layout().len() <= 10 && x.layout().split_last_axis().1 == 5,
        "{failure}"
    );

    let file = CaseFile::open(failure.path().unwrap()).unwrap();
    assert_eq!(file.case().op(), failure.case().op());
    assert_eq!(file.metadata("device"), Some("broken"));
    assert_eq!(
        file.case().check(&device).unwrap_err().fault(),
        Fault::WrongValues
    );
}

#[test]
fn proptest_shrinks_a_case_too() {
    let device = broken::device(STRIDED_ROWS_OF_FIVE);
    let mut runner = TestRunner::deterministic();
    runner = TestRunner::new_with_rng(Config::with_cases(100), runner.new_rng());
    let result = runner.run(&cases("softmax", DType::F32).unwrap(), |case| {
        Ok(case.check(&device).map(drop)?)
    });
    let Err(TestError::Fail(_, case)) = result else {
        panic!("{result:?}");
    };
    assert!(case.op().outputs()[0].layout().len() <= 10, "{case}");
}

#[test]
fn the_checking_device_names_the_first_wrong_op() {
    let device = checked(&broken::device(|kernel| match kernel.op {
        Op::Softmax(_) => kernel.spoil(|_, y| y * 1.02),
        _ => kernel.run(),
    }));
    let row = spec(&[3]);
    let exp = Unary::new(UnaryFunction::Exp, row, row).unwrap().into();
    let softmax = Softmax::new(row, row).unwrap().into();
    let x = device.upload(&[0f32, 1.0, 2.0]).unwrap();
    let (graph, y) = device.record(|| device.run_new(&exp, &[&x])).unwrap();
    graph.replay().unwrap();
    assert_eq!(y[0].to_vec::<f32>().unwrap()[0], 1.0);

    let error = device.run_new(&softmax, &[&y[0]]).unwrap_err().to_string();
    assert_mentions(&error, &["op number 3", "softmax(x: f32 [3])", "3 of 3"]);
    let first = device
        .backend::<Checked>()
        .unwrap()
        .first_failure()
        .unwrap();
    assert_eq!(first.case().op(), &softmax);
}
