//! `compute check --quick`.

use std::fs;
use std::process::Command;

use hip_sim::Simulator;
use serde_json::{Value, json};

const COMPUTE: &str = env!("CARGO_BIN_EXE_compute");
const OWN: &str = "Matrix paths on our own kernels";
const VENDOR: &str = "Matrix paths through rocBLAS";

struct Run {
    status: Option<i32>,
    text: String,
    /// As the simulator counted them.
    modules_loaded: usize,
}

fn check(mut command: Command, arguments: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace");
    command.args(["check", "--quick"]).args(arguments);
    command.env("HIP_SIM_TRACE", &trace).current_dir(&folder);
    let output = command.output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    let calls = fs::read_to_string(trace).unwrap_or_default();
    Run {
        status: output.status.code(),
        text: String::from_utf8(output.stdout).unwrap(),
        modules_loaded: calls.matches("hipModuleLoadData").count(),
    }
}

/// The report of a card that passes within the budget, and reaches every op.
fn passing_report(simulator: &Simulator) -> Value {
    let command = simulator.command(COMPUTE);
    let run = check(command, &["--device", "rocm:0", "--json"]);
    assert_eq!(run.status, Some(0), "{}", run.text);
    assert!(run.modules_loaded <= 80, "{} modules", run.modules_loaded);
    let report: Value = serde_json::from_str(&run.text).unwrap();
    assert_eq!(report["modules"], run.modules_loaded);
    assert_eq!(report["coverage"]["ops_missed"], json!([]));
    assert_eq!(report["replay"], json!({ "problem": null }));
    for timing in report["timings"].as_array().unwrap() {
        assert!(timing["median_us"].is_f64(), "{timing}");
    }
    report
}

fn has_path(report: &Value, table: &str, path: &str, dtype: &str) -> bool {
    report["results"].as_array().unwrap().iter().any(|result| {
        result["table"].as_str().unwrap().starts_with(table)
            && (&result["op"], &result["dtype"]) == (&json!(path), &json!(dtype))
            && result["cases_passed"] == 1
    })
}

fn peers(report: &Value) -> String {
    let timings = report["timings"].as_array().unwrap().iter();
    timings.filter_map(|row| row["peer"].as_str()).collect()
}

#[test]
fn eighty_modules_reach_every_family_and_both_gemms() {
    let report = passing_report(&Simulator::new().devices("gfx90a"));
    assert_eq!(report["coverage"]["families_missed"], json!([]));
    for dtype in ["f32", "bf16"] {
        for path in ["one_row", "few_rows", "many_rows", "fused"] {
            assert!(has_path(&report, OWN, path, dtype), "{path} {dtype}");
            assert!(has_path(&report, OWN, &format!("{path}_nk"), dtype));
        }
        assert!(has_path(&report, VENDOR, "many_rows", dtype));
        assert!(has_path(&report, VENDOR, "many_rows_nk", dtype));
    }
    assert!(has_path(&report, VENDOR, "fused", "f32"));
    assert!(has_path(&report, VENDOR, "split", "f32"));
    assert!(peers(&report).contains("a copy") && peers(&report).contains("rocBLAS"));
}

#[test]
fn without_rocblas_only_what_needs_it_is_missed() {
    let report = passing_report(&Simulator::new().devices("gfx1100").without_rocblas());
    assert_eq!(
        report["coverage"]["families_missed"],
        json!(["matmul_split"])
    );
    assert!(has_path(&report, OWN, "many_rows", "f16"));
    assert!(!has_path(&report, VENDOR, "many_rows", "f16"));
    assert!(!peers(&report).contains("rocBLAS"));
}

#[test]
fn a_wrong_rocblas_is_told_from_our_own_kernels() {
    let simulator = Simulator::new().devices("gfx90a");
    let idle = simulator.env("HIP_SIM_IGNORE", "hipExtModuleLaunchKernel");
    let run = check(idle.command(COMPUTE), &["--device", "rocm:0"]);
    assert_eq!(run.status, Some(1), "{}", run.text);
    let (before, own) = run.text.split_once(OWN).unwrap();
    let (_, vendor) = before.split_once(VENDOR).unwrap();
    assert!(vendor.contains("FAILED many_rows f32"), "{vendor}");
    assert!(own.contains(" 0 failed"), "{own}");
    assert!(
        own.contains("WRONG: the relative error of rocBLAS"),
        "{own}"
    );
    assert!(before.contains("libamdhip64.so.6") && own.ends_with("FAILED\n"));
}

#[test]
fn it_checks_and_times_the_cpu() {
    let run = check(Command::new(COMPUTE), &["--device", "cpu"]);
    assert_eq!(run.status, Some(0), "{}", run.text);
    for part in [OWN, "softmax", "% of a copy", "GFLOP/s", "PASSED"] {
        assert!(run.text.contains(part), "no {part:?} in\n{}", run.text);
    }
    let filtered = check(Command::new(COMPUTE), &["--op", "softmax"]);
    assert_eq!(filtered.status, Some(2));
}
