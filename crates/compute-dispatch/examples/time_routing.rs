//! Times host-to-host f32 matmuls on the CPU, on the GPU and under the automatic policy.
//!
//! Usage: `cargo run --release --features rocm,cuda --example time_routing`. It prints one JSON
//! object a line, with medians in steady state, and fails if the three results differ.

use std::time::{Duration, Instant};

use compute_dispatch::{HostView, HostViewMut, Policy, Result, Weight, dispatch_matmul};

const CUBES: [usize; 14] = [
    8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096, 8192,
];
const SKINNY: [[usize; 3]; 6] = [
    [1, 768, 3072],
    [1, 4096, 4096],
    [8, 4096, 4096],
    [128, 768, 3072],
    [65536, 64, 64],
    [64, 65536, 64],
];

fn main() -> Result<()> {
    let gpu = Policy::Strict(compute_dispatch::device("gpu")?);
    let policies = [Policy::CpuOnly, gpu, Policy::Auto];
    for side in CUBES {
        compare([side; 3], false, &policies)?;
    }
    for keep_b in [false, true] {
        for shape in SKINNY {
            compare(shape, keep_b, &policies)?;
        }
    }
    Ok(())
}

fn compare([m, k, n]: [usize; 3], keep_b: bool, policies: &[Policy; 3]) -> Result<()> {
    // Small integers, so that every device gives exactly the same sums.
    let integers = |len| (0..len).map(|index| (index % 7) as f32 - 3.0).collect();
    let (a, b): (Vec<f32>, Vec<f32>) = (integers(m * k), integers(k * n));
    let weight = keep_b
        .then(|| Weight::new(b.clone(), &[k, n]))
        .transpose()?;
    let a = HostView::new(&a, &[m, k])?;
    let b = match &weight {
        Some(weight) => weight.view(),
        None => HostView::new(&b, &[k, n])?,
    };

    let mut outputs = [(); 3].map(|()| vec![0.0; m * n]);
    let mut times = [const { Vec::new() }; 3];
    let mut chosen = String::new();
    // The first round warms up. Taking turns spreads any drift of the machine over all three.
    for round in 0..4 {
        for ((policy, c), times) in policies.iter().zip(&mut outputs).zip(&mut times) {
            let learns = round == 0 && *policy == Policy::Auto;
            let least_calls = if learns { 8 } else { 1 };
            let (began, mut calls) = (Instant::now(), 0);
            while calls < least_calls || began.elapsed() < Duration::from_millis(20) {
                let out = HostViewMut::new(c, &[m, n])?;
                let start = Instant::now();
                let route = dispatch_matmul(&a, &b, out, policy)?;
                times.extend((round > 0).then(|| start.elapsed()));
                chosen = route.device().to_string();
                calls += 1;
            }
        }
    }
    assert!(outputs.iter().all(|c| *c == outputs[0]), "results differ");
    let [cpu, gpu, auto] = times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e6
    });
    println!(
        r#"{{"shape": "{m}x{k}x{n}", "kept": {keep_b}, "cpu_us": {cpu:.2}, "gpu_us": {gpu:.2}, "auto_us": {auto:.2}, "chosen": "{chosen}"}}"#
    );
    Ok(())
}
