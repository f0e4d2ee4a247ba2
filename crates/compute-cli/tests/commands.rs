//! The command line as an outside program sees it: exit statuses, JSON and files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

/// Runs `compute` in `folder`, checks its exit status, and gives its output and its errors.
#[track_caller]
fn compute(folder: &TempDir, arguments: &str, status: i32) -> (String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_compute"));
    command.args(arguments.split(' ')).current_dir(folder);
    let output = command.env("COMPUTE_DEVICE", "cpu").output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.code(), Some(status), "{out}{errors}");
    (out, errors)
}

fn write_case(folder: &TempDir, metadata: &[(&str, &str)], tensors: &[(&str, &[f32])]) -> PathBuf {
    let bytes = |values: &[f32]| {
        values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect()
    };
    let data: Vec<Vec<u8>> = tensors.iter().map(|(_, values)| bytes(values)).collect();
    let views = tensors.iter().zip(&data).map(|((name, values), bytes)| {
        (
            name,
            TensorView::new(Dtype::F32, vec![values.len()], bytes).unwrap(),
        )
    });
    let metadata = metadata
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    let path = folder.path().join("case");
    safetensors::serialize_to_file(views, Some(metadata.collect()), &path).unwrap();
    path
}

fn read_tensor(path: &Path, name: &str) -> Vec<f32> {
    let bytes = fs::read(path).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let (elements, _) = file.tensor(name).unwrap().data().as_chunks();
    elements.iter().copied().map(f32::from_le_bytes).collect()
}

const GELU: (&str, &str) = ("op", r#"{"op":"gelu"}"#);

#[test]
fn info_lists_the_cpu_and_accounts_for_each_vendor() {
    let (out, _) = compute(&tempdir().unwrap(), "info --json", 0);
    let info: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(
        (&info["devices"][0]["id"], &info["auto"]),
        (&"cpu".into(), &"cpu".into())
    );
    for (index, name) in ["rocm", "cuda"].into_iter().enumerate() {
        let vendor = &info["vendors"][index];
        assert_eq!(vendor["name"], name);
        assert!(vendor["available"] == true || vendor["problems"][0]["remedy"].is_string());
    }
}

#[test]
fn check_reports_every_op_on_the_cpu() {
    let (out, _) = compute(&tempdir().unwrap(), "check --cases 1500 --seed 1 --json", 0);
    let report: Value = serde_json::from_str(&out).unwrap();
    assert!(report["passed"] == true && report["cases_passed"].as_u64() >= Some(1500));
    let results = report["results"].as_array().unwrap();
    for op in compute_conformance::op_names() {
        let mut rows = results.iter().filter(|row| row["op"] == op);
        assert!(
            rows.next().unwrap()["worst_share_of_bound"]
                .as_f64()
                .unwrap()
                <= 1.0
        );
    }
}

#[test]
fn check_takes_filters_and_refuses_bad_arguments() {
    let folder = tempdir().unwrap();
    let (out, _) = compute(&folder, "check --op exp,relu --dtype bf16 --cases 6", 0);
    assert!(
        out.contains("6 cases passed") && !out.contains("matmul"),
        "{out}"
    );
    let refusals = [
        ("check --device rocm:99", "unavailable"),
        ("check --device tpu", "`tpu`"),
        ("check --op fft", "fft"),
        ("check --op exp --dtype u8", "u8"),
        ("check --cases 0", "--cases"),
        ("kernels --arch x86 -o out", "`x86`"),
    ];
    for (arguments, cause) in refusals {
        let (out, errors) = compute(&folder, arguments, 2);
        assert!(out.is_empty() && errors.contains(cause), "{errors}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn run_adds_a_result_that_judge_accepts() {
    let folder = tempdir().unwrap();
    let case = write_case(&folder, &[GELU, ("author", "me")], &[("x", &[-2.7, 11.0])]);
    compute(&folder, "judge case", 2);
    compute(&folder, "run case -o case", 0);
    assert_eq!(read_tensor(&case, "x"), [-2.7, 11.0]);
    let y = read_tensor(&case, "y");
    assert!((y[0] + 0.009_360_83).abs() < 2e-8 && y[1] == 11.0, "{y:?}");
    let (_, header) = SafeTensors::read_metadata(&fs::read(&case).unwrap()).unwrap();
    assert_eq!(header.metadata().as_ref().unwrap()["author"], "me");
    compute(&folder, "judge case", 0);
}

#[test]
fn judge_explains_a_wrong_result() {
    let folder = tempdir().unwrap();
    write_case(
        &folder,
        &[GELU],
        &[("x", &[11.0, -2.7]), ("y", &[11.0, -0.008_887_59])],
    );
    let (out, _) = compute(&folder, "judge case", 1);
    for part in [
        "gelu_erf",
        "1 of 2",
        "y[1] got -0.00888759",
        "expected -0.0093608",
        "x = -2.7",
    ] {
        assert!(out.contains(part), "no {part:?} in {out}");
    }
}

#[test]
fn a_saved_failure_is_checked_again() {
    let folder = tempdir().unwrap();
    let views = ("views", r#"{"x":{"offset":3,"strides":[-2]}}"#);
    write_case(
        &folder,
        &[GELU, views, ("failure", "wrong")],
        &[("x", &[1.0, 2.0])],
    );
    let (out, _) = compute(&folder, "run case -o out", 0);
    assert!(
        out.contains("strides [-2] offset 3") && out.contains("did not recur"),
        "{out}"
    );
}

#[test]
fn bad_input_leaves_the_output_intact() {
    let folder = tempdir().unwrap();
    let (case, out) = (
        write_case(&folder, &[GELU], &[("x", &[1.0])]),
        folder.path().join("out"),
    );
    fs::write(&out, "precious").unwrap();
    let refused = |arguments, cause| {
        let (_, errors) = compute(&folder, arguments, 2);
        assert!(errors.contains(cause), "{errors}");
        assert_eq!(fs::read(&out).unwrap(), b"precious");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    };
    refused("run case --device cuda:99 -o out", "unavailable");
    refused("run case -o nowhere/out", "cannot write nowhere/out");
    refused("run absent -o out", "cannot read absent");
    let whole = fs::read(&case).unwrap();
    fs::write(&case, &whole[..whole.len() - 1]).unwrap();
    refused("run case -o out", "truncated");
    write_case(&folder, &[GELU, ("format", "2")], &[("x", &[1.0])]);
    refused("run case -o out", "format");
    write_case(&folder, &[GELU], &[("X", &[1.0])]);
    refused("run case -o out", "`X` is unknown");
}
