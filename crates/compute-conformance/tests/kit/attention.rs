//! The generator of attention finds each known fault by itself, and the judge names the usual ones.

use compute_conformance::{CaseFile, Standard, Suite};
use compute_core::DType::{BF16, F16, F32, I32};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::flash::{self, Flaw};
use crate::outside::{Tensor, file};

#[test]
fn a_kernel_that_rounds_its_weights_and_merges_parts_passes() {
    let suite = Suite::new().ops(["attention"]).cases(39);
    suite
        .run(&flash::device(Flaw::None))
        .unwrap()
        .assert_passed();
}

#[test]
fn generated_cases_find_each_flaw() {
    for (flaw, dtype) in [
        (Flaw::TiledHeads, BF16),
        (Flaw::WrongCorner, BF16),
        (Flaw::WideWindow, BF16),
        (Flaw::UnusedSlotsLeak, BF16),
        (Flaw::FiniteStandIn, BF16),
        (Flaw::MaskedPartPoisons, BF16),
        (Flaw::NoRescaling, BF16),
        (Flaw::SumInF16, F16),
    ] {
        let cases = compute_conformance::cases("attention", dtype).unwrap();
        let mut runner = TestRunner::deterministic();
        // As many as a default suite has for each dtype.
        let mut cases = (0..120).map(|_| cases.new_tree(&mut runner).unwrap().current());
        let found = cases.find(|case| case.check(&flash::device(flaw)).is_err());
        let case = found.unwrap_or_else(|| panic!("no case shows {flaw:?}"));
        case.check(&flash::device(Flaw::None)).unwrap();
    }
}

/// Judges `wrong` and `right` as the result, and gives the likely cause of the first.
fn cause(op: &str, inputs: &[Tensor<'_>], wrong: &[f64], right: &[f64]) -> String {
    let judge = |y: &[f64]| {
        let tensors = [inputs, &[("y", F32, inputs[0].2, y)]].concat();
        let file = CaseFile::from_bytes(&file(&[("op", op)], &tensors)).unwrap();
        file.judge_by(Standard::Tight).unwrap()
    };
    judge(right).unwrap();
    judge(wrong).unwrap_err().likely_cause().unwrap().to_owned()
}

#[test]
fn tiled_heads_are_named() {
    let inputs: [Tensor<'_>; 3] = [
        ("q", F32, &[1, 4, 1, 1], &[0.0; 4]),
        ("k", F32, &[1, 2, 1, 1], &[0.0; 2]),
        ("v", F32, &[1, 2, 1, 1], &[10.0, 20.0]),
    ];
    let (wrong, right) = ([10.0, 20.0, 10.0, 20.0], [10.0, 10.0, 20.0, 20.0]);
    let cause = cause(r#"{"op":"attention"}"#, &inputs, &wrong, &right);
    assert!(cause.contains("tiled"), "{cause}");
}

#[test]
fn the_other_corner_and_a_wide_window_are_named() {
    let inputs: [Tensor<'_>; 4] = [
        ("q", F32, &[1, 1, 2, 1], &[0.0; 2]),
        ("k", F32, &[1, 1, 5, 1], &[0.0; 5]),
        ("v", F32, &[1, 1, 5, 1], &[1.0, 2.0, 3.0, 4.0, f64::NAN]),
        ("lengths", I32, &[1], &[4.0]),
    ];
    let op = r#"{"op":"attention","causal":true}"#;
    let corner = cause(op, &inputs, &[1.0, 1.5], &[2.0, 2.5]);
    assert!(corner.contains("top left"), "{corner}");
    let op = r#"{"op":"attention","causal":true,"window":2}"#;
    let window = cause(op, &inputs, &[2.0, 3.0], &[2.5, 3.5]);
    assert!(window.contains("off by one"), "{window}");
}

#[test]
fn the_other_pairing_of_rope_is_named() {
    let inputs: [Tensor<'_>; 4] = [
        ("x", F32, &[1, 1, 1, 4], &[1.0, 2.0, 3.0, 4.0]),
        ("cos", F32, &[1, 2], &[0.0; 2]),
        ("sin", F32, &[1, 2], &[1.0; 2]),
        ("positions", I32, &[1, 1], &[0.0]),
    ];
    let (wrong, right) = ([-2.0, 1.0, -4.0, 3.0], [-3.0, -4.0, 1.0, 2.0]);
    let cause = cause(r#"{"op":"rope"}"#, &inputs, &wrong, &right);
    assert!(cause.contains("the other pairing"), "{cause}");
}
