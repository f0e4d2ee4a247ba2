//! Case files as people really save them.

use compute_core::DType::{BF16, F16, F32, I32, I64, U8};

use crate::outside::Tensor;
use crate::program::Folder;

const ROW: &[usize] = &[2];
const X: Tensor<'_> = ("x", F32, ROW, &[1.0, 3.0]);

/// The file passes with `y`, and fails once that is a little off.
#[track_caller]
fn assert_judged(metadata: &[(&str, &str)], inputs: &[Tensor<'_>], shape: &[usize], y: &[f64]) {
    for (status, factor) in [(0, 1.0), (1, 1.00002)] {
        let y: Vec<f64> = y.iter().map(|y| y * factor).collect();
        let tensors = [inputs, &[("y", F32, shape, &y)]].concat();
        Folder::new(metadata, &tensors).expect("judge case", status, &[]);
    }
}

#[test]
fn an_op_may_go_by_the_name_that_check_gives_it() {
    assert_judged(
        &[("op", r#"{"op":"gelu_tanh"}"#)],
        &[X],
        ROW,
        &[0.841_191_99, 2.996_362_6],
    );
    assert_judged(
        &[("op", r#"{"op":"gelu_erf"}"#)],
        &[X],
        ROW,
        &[0.841_344_75, 2.995_950_3],
    );
}

#[test]
fn a_frameworks_name_under_format_is_no_version() {
    for format in ["pt", "np"] {
        assert_judged(
            &[("op", r#"{"op":"relu"}"#), ("format", format)],
            &[X],
            ROW,
            &[1.0, 3.0],
        );
    }
}

#[test]
fn indices_may_have_any_rank() {
    let table: Tensor<'_> = ("table", F32, &[3, 1], &[5.0, 6.0, 7.0]);
    let indices: Tensor<'_> = ("indices", I64, &[2, 2], &[2.0, 0.0, 1.0, 2.0]);
    let (gather, scatter) = (
        [("op", r#"{"op":"gather"}"#)],
        [("op", r#"{"op":"scatter"}"#)],
    );
    assert_judged(
        &gather,
        &[table, indices],
        &[2, 2, 1],
        &[7.0, 5.0, 6.0, 7.0],
    );
    assert_judged(
        &gather,
        &[table, ("indices", I32, &[], &[1.0])],
        &[1],
        &[6.0],
    );
    let rows: Tensor<'_> = ("x", F32, &[2, 2, 1], &[1.0, 2.0, 3.0, 4.0]);
    assert_judged(&scatter, &[table, rows, indices], &[3, 1], &[2.0, 3.0, 4.0]);
    let folder = Folder::new(&gather, &[table, indices]);
    folder.expect("run case -o case", 0, &[]);
    folder.expect("judge case", 0, &["4 elements"]);
}

#[test]
fn inputs_of_16_bits_may_have_an_f32_result() {
    for dtype in [F16, BF16] {
        let [x, a, b] = ["x", "a", "b"].map(|name| (name, dtype, ROW, &[1.0, 129.0][..]));
        assert_judged(&[("op", r#"{"op":"matmul"}"#)], &[a, b], &[], &[16642.0]);
        let c: Tensor<'_> = ("c", F32, &[], &[0.5]);
        assert_judged(
            &[("op", r#"{"op":"matmul","beta":1}"#)],
            &[a, b, c],
            &[],
            &[16642.5],
        );
        assert_judged(&[("op", r#"{"op":"mul"}"#)], &[a, b], ROW, &[1.0, 16641.0]);
        assert_judged(&[("op", r#"{"op":"mean"}"#)], &[x], &[], &[65.0]);
        assert_judged(
            &[("op", r#"{"op":"softmax","scale":0}"#)],
            &[x],
            ROW,
            &[0.5, 0.5],
        );
        assert_judged(&[("op", r#"{"op":"layer_norm"}"#)], &[x], ROW, &[-1.0, 1.0]);
    }
}

#[test]
fn an_option_as_its_own_metadata_key_is_named() {
    let strays = [
        ("layer_norm", "eps", "1e-6"),
        ("softmax", "causal", "True"),
        ("gelu", "approximate", "tanh"),
    ];
    for (op, key, value) in strays {
        let op = format!(r#"{{"op":"{op}"}}"#);
        let folder = Folder::new(&[("op", &op), (key, value)], &[X]);
        folder.expect("run case -o out", 2, &[&format!("`{key}`"), "inside `op`"]);
    }
    // These change nothing, so they are notes.
    for op in [
        r#"{"op":"layer_norm"}"#,
        r#"{"op":"layer_norm","eps":1e-5}"#,
    ] {
        Folder::new(&[("op", op), ("eps", "1e-05")], &[X]).expect("run case -o out", 0, &[]);
    }
}

#[test]
fn a_mask_of_integers_is_told_to_use_minus_infinity() {
    for dtype in [I64, U8] {
        let folder = Folder::new(
            &[("op", r#"{"op":"softmax"}"#)],
            &[X, ("mask", dtype, ROW, &[1.0, 0.0])],
        );
        folder.expect("run case -o out", 2, &["`mask`", "use 0 and -inf"]);
    }
}

#[test]
fn an_option_of_the_wrong_type_is_named() {
    let options = [
        (r#"{"op":"rms_norm","eps":null}"#, "option `eps`"),
        (r#"{"op":"sum","axis":[0]}"#, "option `axis`"),
    ];
    for (op, cause) in options {
        Folder::new(&[("op", op)], &[X]).expect("run case -o out", 2, &[cause]);
    }
}
