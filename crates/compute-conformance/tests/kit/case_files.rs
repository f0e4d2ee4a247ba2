use std::path::Path;

use compute_conformance::{Case, CaseFile, cases, op_names};
use compute_core::DType;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

const GELU: &str = r#"{"op":"gelu"}"#;
type Tensors<'a> = &'a [(&'a str, &'a str, &'a [u64])];
const X: Tensors<'_> = &[("x", "F32", &[2, 3])];

/// A file of zeros, whose payload starts at an odd byte.
fn file(metadata: Value, tensors: Tensors<'_>) -> Vec<u8> {
    let (mut header, mut end) = (json!({ "__metadata__": metadata }), 0);
    for (name, dtype, shape) in tensors {
        let bits = dtype
            .trim_start_matches(char::is_alphabetic)
            .parse()
            .unwrap_or(8);
        let start = end;
        end += shape.iter().product::<u64>() * bits / 8;
        header[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, end] });
    }
    let mut header = header.to_string();
    if header.len().is_multiple_of(2) {
        header.push(' ');
    }
    let length = (header.len() as u64).to_le_bytes();
    [&length, header.as_bytes(), &vec![0; end as usize]].concat()
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let judged = CaseFile::from_bytes(bytes).and_then(|file| file.judge());
    let error = judged.expect_err(cause).to_string();
    assert!(error.contains(cause), "no {cause:?} in: {error}");
}

#[test]
fn the_files_of_format_1_still_open_pass_and_run() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths
        .filter(|path| path.extension() == Some("safetensors".as_ref()))
        .collect();
    assert!(paths.len() >= 13);
    for path in paths {
        let mut file = CaseFile::open(&path).unwrap();
        assert!(file.judge().unwrap().unwrap().elements() > 0, "{path:?}");
        file.run(&compute_reference::device()).unwrap();
        file.judge().unwrap().unwrap();
    }
}

#[test]
fn every_op_survives_a_file() {
    let mut runner = TestRunner::deterministic();
    for (op, dtype) in op_names().flat_map(|op| DType::ALL.iter().map(move |&dtype| (op, dtype))) {
        let Ok(cases) = cases(op, dtype) else {
            continue;
        };
        for _ in 0..4 {
            let case = cases.new_tree(&mut runner).unwrap().current();
            let rebuilt = Case::new(case.op().clone(), case.buffers().unwrap()).unwrap();
            let mut file = CaseFile::new(&rebuilt).unwrap();
            file.run(&compute_reference::device()).unwrap();
            match CaseFile::from_bytes(&file.to_bytes().unwrap()) {
                Ok(read) => {
                    assert_eq!(read.case().to_string(), case.to_string());
                    let judged = read.judge().unwrap().unwrap();
                    assert_eq!(judged, case.check(&compute_reference::device()).unwrap());
                }
                Err(error) => assert!(error.to_string().contains("index"), "{case}: {error}"),
            }
        }
    }
}

#[test]
fn weights_not_aligned_in_their_file() {
    let mut bytes = file(
        json!({ "op": GELU }),
        &[("x", "F64", &[1]), ("y", "F64", &[1])],
    );
    let payload = bytes.len() - 16;
    assert!(!payload.is_multiple_of(2));
    bytes[payload..].copy_from_slice(&[1.0, 0.841_344_746_068_543].map(f64::to_le_bytes).concat());
    let file = CaseFile::from_bytes(&bytes).unwrap();
    assert_eq!(file.tensor("x").unwrap().1, 1f64.to_le_bytes());
    file.judge().unwrap().unwrap();
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let whole = file(json!({ "op": GELU }), X);
    (1..whole.len()).for_each(|length| assert_refused(&whole[..length], "truncated"));
    assert_refused(&[], "empty");
    assert_refused(b"PK\x03\x04 and so on", "torch.save");
}

#[test]
fn bad_metadata_is_named() {
    assert_refused(&file(json!({}), X), "no entry `op`");
    assert_refused(
        &file(json!({ "op": "?", "format": "2" }), X),
        r#"format is "2""#,
    );
    let ops = [
        ("gelu", "must be a JSON object"),
        ("{'op': 'gelu'}", "key must be a string"),
        (r#"{"op":"fft"}"#, "unknown name `fft`"),
        (
            r#"{"op":"gelu","aproximate":"tanh"}"#,
            "unknown option `aproximate`",
        ),
        (
            r#"{"op":"gelu","approximate":"fast"}"#,
            "`fast`, expected `none` or `tanh`",
        ),
        (r#"{"op":"layer_norm","eps":0}"#, "must be positive"),
        (
            r#"{"op":"layer_norm","eps":1,"eps":2}"#,
            "duplicate field `eps`",
        ),
        (r#"{"op":"softmax","causal":"yes"}"#, "expected a boolean"),
        (r#"{"op":"sum","axis":-3}"#, "no axis -3"),
    ];
    for (op, cause) in ops {
        assert_refused(&file(json!({ "op": op }), X), cause);
    }
    let views = [
        (r#"{"z":{"strides":[1]}}"#, "no operand `z`"),
        (r#"{"x":{"strides":[-3,1]}}"#, "before the buffer"),
        (r#"{"x":{"strides":[9999999999,1]}}"#, "past the limit"),
        (r#"{"y":{"strides":[0,1]}}"#, "overlaps itself"),
    ];
    for (views, cause) in views {
        assert_refused(&file(json!({ "op": GELU, "views": views }), X), cause);
    }
}

#[test]
fn bad_tensors_are_named() {
    let (x, a, b) = (X[0], ("a", "F32", &[2, 3][..]), ("b", "F32", &[3, 2][..]));
    let files: &[(&str, Tensors<'_>, &str)] = &[
        (
            "gelu",
            &[("input", "F32", &[2])],
            "`x` is missing, tensor `input` is unknown",
        ),
        ("gelu", &[x], "`y`, the result to judge, is missing"),
        (
            "gelu",
            &[x, ("y", "F16", &[2, 3])],
            "`y` is f16 [2, 3], but must be f32 [2, 3]",
        ),
        ("gelu", &[x, ("y", "F32", &[3, 2])], "must be f32 [2, 3]"),
        ("gelu", &[("x", "I32", &[2])], "`x` is i32"),
        (
            "gelu",
            &[("x", "F32", &[1; 9])],
            "rank 9 is past the limit of 8",
        ),
        (
            "layer_norm",
            &[x, ("gamma", "F32", &[3])],
            "`gamma` is unknown",
        ),
        (
            "layer_norm",
            &[x, ("weight", "F32", &[2])],
            "`weight` has shape [2]",
        ),
        (
            "layer_norm",
            &[x, ("weight", "F16", &[3])],
            "`weight` is f16",
        ),
        ("rms_norm", &[x, ("bias", "F32", &[3])], "`bias` is unknown"),
        ("softmax", &[x, ("mask", "BOOL", &[3])], "use 0 and -inf"),
        ("matmul", &[a, ("b", "F32", &[2, 3])], "inner sizes 3 and 2"),
        ("matmul", &[a, b, ("c", "F32", &[3])], "`c` is f32 [3]"),
        (
            "matmul",
            &[("a", "F32", &[1 << 20, 0]), ("b", "F32", &[0, 1 << 20])],
            "past the limit",
        ),
    ];
    for (op, tensors, cause) in files {
        let op = json!({ "op": op }).to_string();
        assert_refused(&file(json!({ "op": op }), tensors), cause);
    }
    let scaled = json!({ "op": r#"{"op":"matmul","beta":1}"# });
    assert_refused(&file(scaled, &[a, b]), "`c` is missing");
}

#[test]
fn a_weight_that_a_large_batch_shares_counts_once() {
    let tensors: Tensors<'_> = &[("a", "F16", &[4096, 1, 512]), ("b", "F16", &[512, 1024])];
    let file = CaseFile::from_bytes(&file(json!({ "op": r#"{"op":"matmul"}"# }), tensors)).unwrap();
    assert_eq!(file.case().op().outputs()[0].shape(), [4096, 1, 1024]);
}
