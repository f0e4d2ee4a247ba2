//! The `compute` program on simulated ROCm installations.

use hip_sim::{Simulator, VIOLATION_STATUS};

const WRONG_RESULT: i32 = 1;
const UNAVAILABLE: i32 = 2;

/// Runs `compute`, requires `status`, and requires each of `expected` in what it printed.
#[track_caller]
fn compute(simulator: &Simulator, arguments: &str, status: i32, expected: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = simulator.command(env!("CARGO_BIN_EXE_compute"));
    command.args(arguments.split(' ')).current_dir(&folder);
    let output = command.env_remove("COMPUTE_DEVICE").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{simulator:?}\n{text}");
    for part in expected {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
}

fn check_every_op(architecture: &str, wave_size: u32) {
    let simulator = Simulator::new().devices(architecture);
    let wave_size = format!("wave size        {wave_size}");
    compute(
        &simulator,
        "check --device rocm:0 --cases 400",
        0,
        &[&wave_size, "0 failed, 0 skipped"],
    );
}

#[test]
fn every_op_passes_at_wave_64() {
    check_every_op("gfx90a", 64);
}

#[test]
fn every_op_passes_at_wave_32() {
    check_every_op("gfx1100", 32);
}

#[test]
fn check_passes_in_each_layout_with_and_without_rocblas() {
    let check = "check --device rocm:1 --op gelu_erf,layer_norm,matmul --dtype f32,bf16 --cases 72";
    for major in [5, 6, 7] {
        let (simulator, hip) = (Simulator::new().rocm(major), format!("HIP {major}."));
        compute(&simulator, check, 0, &[&hip, "gemm             rocBLAS"]);
        compute(
            &simulator.without_rocblas(),
            check,
            0,
            &[&hip, "own kernel"],
        );
    }
}

/// The check of `op` passes, but with the simulator's `variable` set to `fault` it gives `status`.
#[track_caller]
fn plant(op: &str, variable: &str, fault: &str, status: i32, expected: &str) {
    let check = format!("check --device rocm:1 --op {op} --dtype f32 --cases 24 --threads 1");
    compute(&Simulator::new(), &check, 0, &["0 failed"]);
    compute(
        &Simulator::new().env(variable, fault),
        &check,
        status,
        &[expected],
    );
}

#[test]
fn a_hard_coded_wave_size_is_caught() {
    let fault = "-DWAVE_SIZE=32=>-DWAVE_SIZE=64";
    plant(
        "layer_norm",
        "HIP_SIM_REWRITE",
        fault,
        WRONG_RESULT,
        "1 failed",
    );
}

#[test]
fn a_missing_barrier_is_caught() {
    plant(
        "layer_norm",
        "HIP_SIM_REWRITE",
        "__syncthreads()=>",
        WRONG_RESULT,
        "1 failed",
    );
}

#[test]
fn a_missing_set_device_is_caught() {
    plant(
        "layer_norm",
        "HIP_SIM_IGNORE",
        "hipSetDevice",
        VIOLATION_STATUS,
        "for gfx1100 was loaded on a gfx90a",
    );
}

#[test]
fn a_missing_synchronize_is_caught() {
    plant(
        "layer_norm",
        "HIP_SIM_IGNORE",
        "hipStreamSynchronize",
        WRONG_RESULT,
        "1 failed",
    );
}

#[test]
fn swapped_leading_dimensions_are_caught() {
    plant(
        "matmul",
        "HIP_SIM_SWAP_LEADING",
        "1",
        VIOLATION_STATUS,
        "leading dimension",
    );
}

#[test]
fn trap_the_integrated_gpu_is_device_0() {
    let simulator = Simulator::new().devices("gfx1036,gfx90a");
    compute(&simulator, "info", 0, &["integrated", "auto: rocm:1"]);
    // The two share a kernel cache, and the simulator refuses a module built for another card.
    for (device, architecture) in [("auto", "gfx90a"), ("rocm:0", "gfx1036")] {
        let check = format!("check --device {device} --op layer_norm --dtype f32 --cases 8");
        compute(&simulator, &check, 0, &[architecture]);
    }
}

#[test]
fn trap_info_shows_an_override_and_what_it_does() {
    let simulator = Simulator::new()
        .devices("gfx1031")
        .env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    compute(
        &simulator,
        "info",
        0,
        &["HSA_OVERRIDE_GFX_VERSION", "10.3.0", "poses as", "gfx1030"],
    );
}

#[test]
fn info_says_which_gemm_each_card_uses() {
    let simulator = Simulator::new().devices("gfx942,gfx1151");
    compute(
        &simulator,
        "info",
        0,
        &[
            "gemm             rocBLAS",
            "own kernel",
            "no kernels for gfx1151",
        ],
    );
}

#[test]
fn a_missing_or_unsupported_card_is_explained() {
    for (cards, cause) in [
        ("", "found no device"),
        ("gfx950", "cannot compile for \"gfx950\""),
    ] {
        let simulator = Simulator::new().devices(cards);
        compute(&simulator, "info", 0, &[cause, "what to do"]);
        compute(&simulator, "check --device rocm:0", UNAVAILABLE, &[cause]);
    }
}

#[test]
fn kernels_refuses_an_architecture_that_would_kill_hiprtc() {
    compute(
        &Simulator::new(),
        "kernels --arch gfx9999 -o out",
        UNAVAILABLE,
        &["gfx9999", "gfx942"],
    );
}
