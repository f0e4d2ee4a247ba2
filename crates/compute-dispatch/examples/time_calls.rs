//! Prints the host's time for a small op on tensors, with a new output and with the caller's.
//!
//! Usage: `cargo run --release --features rocm,cuda --example time_calls [DEVICE]`.

use std::time::Instant;

use compute_dispatch::{DType, Device, GeluForm, MatmulOptions, NormOptions, Result, Tensor};

/// Few enough that a GPU's queue never fills, which would make the host wait.
const CALLS: u32 = 200;

fn main() -> Result<()> {
    let device = &compute_dispatch::device(&std::env::args().nth(1).unwrap_or("auto".into()))?;
    let random = |shape| Tensor::normal(device, DType::F32, shape, 0.0, 1.0);
    let (x, y) = (random(&[1, 16])?, random(&[1, 16])?);
    let (row, matrix) = (random(&[16])?, random(&[16, 16])?);
    let norm = NormOptions::new(1e-5).weight(&row).bias(&row);
    let linear = MatmulOptions::new().bias(&row);

    time(device, "gelu", || x.gelu(GeluForm::Erf))?;
    time(device, "gelu_into", || x.gelu_into(GeluForm::Erf, &y))?;
    time(device, "layer_norm", || x.layer_norm(norm))?;
    time(device, "layer_norm_into", || x.layer_norm_into(norm, &y))?;
    time(device, "matmul_with", || x.matmul_with(&matrix, linear))?;
    time(device, "matmul_into", || x.matmul_into(&matrix, linear, &y))
}

fn time<T>(device: &Device, name: &str, call: impl Fn() -> Result<T>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..51 {
        device.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call().map(drop))?;
        times.push(start.elapsed() / CALLS);
    }
    times.sort();
    println!("{device} {name:16} {:.2?}", times[times.len() / 2]);
    Ok(())
}
