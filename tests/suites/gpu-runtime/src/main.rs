//! Prints what the runtime costs on the GPU that `COMPUTE_DEVICE` names, as one JSON object.
//! `tests/benchmarks/gpu/runtime_costs.py` puts PyTorch's figures next to these.

use std::hint::black_box;
use std::time::Instant;

use compute_dispatch::{DType, Device, GeluForm, NormOptions, Result, Tensor};

const TRANSFER_BYTES: usize = 256 << 20;
const SAMPLES: usize = 21;
/// Few enough that the driver's queue never fills, which would measure the device instead.
const CALLS: usize = 200;

/// The median of the seconds that `work` takes on the host, starting from an idle device.
fn median_seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        device.synchronize()?;
        let start = Instant::now();
        work()?;
        samples.push(start.elapsed().as_secs_f64());
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[SAMPLES / 2])
}

fn call_us<T>(device: &Device, call: impl Fn() -> Result<T>) -> Result<f64> {
    let calls = || (0..CALLS).try_for_each(|_| black_box(call()).map(drop));
    Ok(median_seconds(device, calls)? / CALLS as f64 * 1e6)
}

fn transfer_gb_s(device: &Device, transfer: impl FnMut() -> Result<()>) -> Result<f64> {
    Ok(TRANSFER_BYTES as f64 / median_seconds(device, transfer)? / 1e9)
}

fn main() -> Result<()> {
    let device = &compute_dispatch::device("auto")?;
    let random = |shape: &[usize]| Tensor::normal(device, DType::F32, shape, 0.0, 1.0);
    let (x, weight, bias) = (random(&[8, 768])?, random(&[768])?, random(&[768])?);
    let matrix = random(&[768, 64])?;
    let norm = NormOptions::new(1e-5).weight(&weight).bias(&bias);
    let token = Tensor::zeros(device, DType::U32, &[1])?;

    let sent: Vec<u32> = (0..TRANSFER_BYTES as u32 / 4).collect();
    let mut received = vec![0_u32; sent.len()];
    let large = Tensor::zeros(device, DType::U32, &[sent.len()])?;
    let upload = || large.write(&sent).and_then(|()| device.synchronize());
    let figures = [
        ("gelu_us", call_us(device, || x.gelu(GeluForm::Erf))?),
        ("layer_norm_us", call_us(device, || x.layer_norm(norm))?),
        ("matmul_us", call_us(device, || x.matmul(&matrix))?),
        (
            "write_4_bytes_us",
            call_us(device, || token.write(&[7_u32]))?,
        ),
        (
            "read_4_bytes_us",
            call_us(device, || token.to_scalar::<u32>())?,
        ),
        ("upload_gb_s", transfer_gb_s(device, upload)?),
        (
            "download_gb_s",
            transfer_gb_s(device, || large.read(&mut received))?,
        ),
        (
            "download_new_gb_s",
            transfer_gb_s(device, || large.to_vec::<u32>().map(drop))?,
        ),
    ];
    assert!(received == sent, "the download differs from the upload");

    let kernels = compute_dispatch::gpu::kernel_stats(device)?;
    print!("{{\"device\": {:?}", device.info().name);
    for (name, value) in figures {
        print!(", \"{name}\": {value:.2}");
    }
    println!(
        ", \"compiled\": {}, \"from_disk\": {}}}",
        kernels.compiled, kernels.from_disk
    );
    Ok(())
}
