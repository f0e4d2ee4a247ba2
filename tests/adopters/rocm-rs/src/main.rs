//! Runs our LayerNorm on memory that rocm-rs allocates, fills and reads back.
//!
//! `SKIP_BINDGEN=1 cargo run` runs it on the first card; put `tests/hip-sim/run` before `cargo`
//! to use the simulator.

use std::error::Error;
use std::mem::ManuallyDrop;

use compute_dispatch::{DType, Device, Layout, NormOptions, Tensor, gpu};
use rocm_rs::hip::{self, DeviceMemory, Stream};

const ROWS: usize = 5;
const WIDTH: usize = 333;
const EPS: f64 = 1e-5;

/// # Safety
/// `memory` must be initialised and on `device`, and outlive the tensor and the work on it.
unsafe fn tensor_of(
    device: &Device,
    memory: &DeviceMemory<f32>,
) -> compute_dispatch::Result<Tensor> {
    // SAFETY: the pointer and size are those of one allocation; the rest is the caller's.
    let buffer = unsafe { gpu::borrow_memory(device, memory.as_ptr(), memory.size()) }?;
    Tensor::from_buffer(buffer, DType::F32, Layout::contiguous(&[ROWS, WIDTH])?)
}

fn worst_error(input: &[f32], output: &[f32]) -> f64 {
    let mut errors = Vec::new();
    for (x, y) in input.chunks(WIDTH).zip(output.chunks(WIDTH)) {
        let x = x.iter().map(|&x| f64::from(x));
        let mean = x.clone().sum::<f64>() / WIDTH as f64;
        let variance = x.clone().map(|x| (x - mean).powi(2)).sum::<f64>() / WIDTH as f64;
        let expected = x.map(|x| (x - mean) / (variance + EPS).sqrt());
        errors.extend(
            expected
                .zip(y)
                .map(|(expected, &y)| (expected - f64::from(y)).abs()),
        );
    }
    // In this order a NaN is the worst of all.
    errors
        .into_iter()
        .max_by(f64::total_cmp)
        .expect("there are elements")
}

fn main() -> Result<(), Box<dyn Error>> {
    let input: Vec<f32> = (0..ROWS * WIDTH)
        .map(|i| (i as f32 * 0.37).sin() + i as f32 / 100.0)
        .collect();
    let mut output = vec![f32::NAN; input.len()];
    let card = hip::Device::new(0)?;
    card.set_current()?;
    let (mut x, mut y) = (
        DeviceMemory::new(input.len())?,
        DeviceMemory::new(input.len())?,
    );
    x.copy_from_host(&input)?;
    y.copy_from_host(&output)?;
    card.synchronize()?;

    let device = compute_dispatch::device("rocm:0")?;
    {
        // SAFETY: both were just written on this card, and are freed after the wait below.
        let (x, y) = unsafe { (tensor_of(&device, &x)?, tensor_of(&device, &y)?) };
        x.layer_norm_into(NormOptions::new(EPS), &y)?;
    }
    // rocm-rs would destroy the stream when its wrapper is dropped.
    ManuallyDrop::new(Stream::from_raw(gpu::raw_stream(&device)?.cast())).synchronize()?;
    y.copy_to_host(&mut output)?;
    let error = worst_error(&input, &output);
    assert!(error <= 4e-6, "LayerNorm is off by {error:e}");

    // The other way round: rocm-rs reads a tensor of ours.
    let ours =
        Tensor::from_slice(&device, &input, &[ROWS, WIDTH])?.layer_norm(NormOptions::new(EPS))?;
    device.synchronize()?;
    let (from, to_host) = (
        gpu::device_pointer(&ours)?,
        hip::ffi::hipMemcpyKind_hipMemcpyDeviceToHost,
    );
    output.fill(f32::NAN);
    // SAFETY: both sides have `y.size()` bytes, and the device has finished with its side.
    let status =
        unsafe { hip::ffi::hipMemcpy(output.as_mut_ptr().cast(), from, y.size(), to_host) };
    assert_eq!((status, &output), (0, &ours.to_vec()?));

    println!(
        "LayerNorm on rocm-rs's memory, on {}: within {error:.1e}",
        device.info().name
    );
    Ok(())
}
