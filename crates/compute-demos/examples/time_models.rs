//! Times both architectures with seeded weights, and checks them against the CPU.
//!
//! Usage: `time_models [DEVICE]`. It prints one JSON object a line, and fails if a result is past
//! its bound. Times are medians by the host's clock, from tokens on the host to the result there.

use std::time::Instant;

use anyhow::{Result, ensure};
use compute_demos::bert::{self, Bert};
use compute_demos::choice::Choice;
use compute_demos::gpt2::{self, Gpt2};
use compute_demos::settings::Settings;
use compute_demos::weights::Weights;
use compute_dispatch::{DType, Device, Tensor};
use serde_json::json;

const SEED: u64 = 1;
const LENGTH: usize = 128;
const PROMPT: usize = 8;

/// The largest difference from the CPU's f32 result that passes, as a share of its largest value.
fn bound(dtype: DType) -> f32 {
    if dtype == DType::F32 { 2e-5 } else { 5e-2 }
}

fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or("auto".into());
    let (device, cpu) = (
        compute_dispatch::device(&name)?,
        compute_dispatch::device("cpu")?,
    );
    let expected_vectors = minilm(&cpu, DType::F32, 64, 1)?.1;
    let expected_logits = gpt2(&cpu, DType::F32, 8)?.1;
    for dtype in [DType::F32, DType::BF16] {
        for (texts, runs) in [(1, 200), (64, 20)] {
            let result = minilm(&device, dtype, texts, runs)?;
            report(
                &format!("minilm {texts}x{LENGTH}"),
                dtype,
                result,
                &expected_vectors,
            )?;
        }
        // Rounding to bf16 may change a token and so all later logits: compare only the first.
        let steps = if dtype == DType::F32 {
            expected_logits.len()
        } else {
            1
        };
        let (time, logits) = gpt2(&device, dtype, LENGTH - PROMPT)?;
        let expected = expected_logits[..steps].concat();
        report("gpt2 step", dtype, (time, logits.concat()), &expected)?;
    }
    Ok(())
}

fn report(case: &str, dtype: DType, (time, got): (f64, Vec<f32>), expected: &[f32]) -> Result<()> {
    let largest =
        |values: &mut dyn Iterator<Item = f32>| values.map(f32::abs).max_by(f32::total_cmp);
    let difference = largest(&mut expected.iter().zip(got).map(|(want, got)| want - got));
    let error =
        difference.unwrap_or(f32::NAN) / largest(&mut expected.iter().copied()).unwrap_or(1.0);
    let line = json!({"case": case, "dtype": dtype.name(), "median_us": time, "error": error});
    println!("{line}");
    ensure!(error <= bound(dtype), "{case} in {dtype} is wrong");
    Ok(())
}

fn tokens(count: usize) -> Vec<u32> {
    (1..)
        .map(|index| index * 7919 % 30_000)
        .take(count)
        .collect()
}

fn median_us(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

/// The time of a batch, and its vectors.
fn minilm(device: &Device, dtype: DType, texts: usize, runs: usize) -> Result<(f64, Vec<f32>)> {
    let config = bert::Config::read(&Settings::parse(include_str!("../tests/data/minilm.json"))?)?;
    let mut model = Bert::load(&config, &Weights::seeded(SEED, device, dtype))?;
    let tokens = tokens(texts * LENGTH);
    let batch: Vec<&[u32]> = tokens.chunks(LENGTH).collect();
    let out = Tensor::zeros(device, DType::F32, &[texts, model.width()])?;
    let mut vectors = vec![0.0; out.len()];
    let time = median_us(runs, || {
        model.embed_into(&batch, &out)?;
        Ok(out.read(&mut vectors)?)
    })?;
    Ok((time, vectors))
}

/// The time of a token, and the logits of the first eight.
fn gpt2(device: &Device, dtype: DType, steps: usize) -> Result<(f64, Vec<Vec<f32>>)> {
    let config = gpt2::Config::read(&Settings::parse(include_str!("../tests/data/gpt2.json"))?)?;
    let model = Gpt2::load(&config, &Weights::seeded(SEED, device, dtype))?;
    let mut decoder = model.decoder(&tokens(PROMPT), steps, Choice::default())?;
    let mut logits = Vec::new();
    let time = median_us(steps, || {
        decoder.next_token()?;
        if logits.len() < 8 {
            logits.push(decoder.logits()?);
        }
        Ok(())
    })?;
    Ok((time, logits))
}
