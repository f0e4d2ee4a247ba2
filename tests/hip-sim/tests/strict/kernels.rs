//! Compiling and running kernels.

use hip_sim::Simulator;

use crate::hip::*;

fn run_on_gfx90a(body: &str, threads: u32, floats: usize) -> Vec<f32> {
    let x = allocate(floats);
    launch(kernel("gfx90a", body), 1, threads, x);
    download(x, floats)
}

#[test]
fn a_wave_has_the_lanes_of_its_card() {
    let count_lanes = "float n = 1;
        for (int step = 1; step < warpSize; step *= 2) n += __shfl_xor(n, step);
        x[threadIdx.x] = n;";
    Simulator::new().run(|| {
        for (device, architecture, lanes) in [(0, "gfx90a", 64.0), (1, "gfx1100", 32.0)] {
            call!(HIP.hipSetDevice(device));
            let x = allocate(128);
            launch(kernel(architecture, count_lanes), 1, 128, x);
            assert_eq!(download(x, 128), [lanes; 128]);
        }
    });
}

#[test]
fn diverged_lanes_come_together_again() {
    let body = "float v = threadIdx.x;
        if (threadIdx.x < 2) v = __shfl_xor(v, 1);
        x[threadIdx.x] = __shfl_xor(v, 2);";
    Simulator::new().run(|| assert_eq!(run_on_gfx90a(body, 4, 4), [2.0, 3.0, 1.0, 0.0]));
}

#[test]
fn a_missing_barrier_reads_nan() {
    let body = "__shared__ float s[128];
        s[threadIdx.x] = 1; __syncthreads(); x[threadIdx.x] = s[127 - threadIdx.x];";
    Simulator::new().run(|| {
        assert_eq!(run_on_gfx90a(body, 128, 128), [1.0; 128]);
        let racy = run_on_gfx90a(&body.replace("__syncthreads();", ""), 128, 128);
        assert!(racy.iter().any(|x| x.is_nan()));
    });
}

#[test]
fn stray_and_misaligned_accesses_are_violations() {
    for (message, body) in [
        ("memory access fault", "x[64] = 0;"),
        (
            "misaligned 16-byte access",
            "*(float4*)x = *(float4*)(x + 1);",
        ),
        (
            "dynamic shared memory",
            "extern __shared__ float s[]; s[64] = 0;",
        ),
        (
            "65536 bytes of static and 256 of dynamic",
            "__shared__ float s[16384]; s[threadIdx.x] = 0; __syncthreads(); *x = s[1];",
        ),
        (
            "shared or private memory for global",
            "__shared__ float s[1]; *(float __attribute__((address_space(1))) *)s = 0;",
        ),
        (
            "shared or private memory for global",
            "float own = 0; *x = *(__attribute__((address_space(1))) const float *)&own;",
        ),
    ] {
        Simulator::new().run_expecting_failure(message, || drop(run_on_gfx90a(body, 1, 64)));
    }
}

#[test]
fn launch_limits_are_checked() {
    for (message, blocks, threads) in [("719", 1, 512), ("on axis 0", 1 << 24, 256)] {
        Simulator::new()
            .run_expecting_failure(message, || launch(kernel("gfx90a", ""), blocks, threads, 0));
    }
}

#[test]
fn a_module_must_match_its_card() {
    Simulator::new().run_expecting_failure("a module for gfx1100", || _ = kernel("gfx1100", ""));
}

#[test]
fn hiprtc_aborts_on_an_unknown_architecture() {
    Simulator::new().run_expecting_failure("hipRTC aborts", || _ = kernel("gfx9999", ""));
}
