//! Times two Llamas of real sizes, with seeded weights that are made on the device.
//!
//! Usage: `time_llama [DEVICE] [WORD]`, for the cases whose names have that word. It prints one JSON
//! object a line, and needs 20 GiB. Times are medians by the host's clock, from tokens on the host
//! to the next token there.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use compute_demos::choice::Choice;
use compute_demos::llama::{CHUNK, Config, Decoder, Llama};
use compute_demos::settings::Settings;
use compute_demos::weights::Weights;
use compute_dispatch::{ActivationRounding, BlockFormat, DType, Device};
use serde_json::{Value, json};

const LLAMA_1B: &str = include_str!("../tests/data/llama-3.2-1b.json");
const LLAMA_8B: &str = include_str!("../tests/data/llama-3-8b.json");

/// Decoding starts after this many tokens.
const PROMPT: usize = 512;
const STEPS: usize = 128;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let device = &compute_dispatch::device(&args.next().unwrap_or("auto".into()))?;
    let word = args.next().unwrap_or_default();
    let dense = || Weights::seeded(1, device, DType::BF16);
    let q4_k = || Weights::seeded_blocks(1, device, DType::BF16, BlockFormat::Q4K);
    let rounding = || q4_k().with_rounding(ActivationRounding::Bits8);
    let cases: &[(&str, &dyn Fn() -> Result<Value>)] = &[
        // The device keeps one peak of its memory, so the case that reads it comes first.
        ("8b bf16 prefill 8192", &|| {
            prefill(device, &load(LLAMA_8B, dense())?, 8192)
        }),
        ("1b bf16 token", &|| decode(&load(LLAMA_1B, dense())?, 1024)),
        ("1b bf16 token, cache 32768", &|| {
            decode(&load(LLAMA_1B, dense())?, 32768)
        }),
        ("8b bf16 token", &|| decode(&load(LLAMA_8B, dense())?, 1024)),
        ("8b q4_k token", &|| decode(&load(LLAMA_8B, q4_k())?, 1024)),
        ("8b q4_k token, 8-bit activations", &|| {
            decode(&load(LLAMA_8B, rounding())?, 1024)
        }),
    ];
    for (name, case) in cases.iter().filter(|(name, _)| name.contains(&word)) {
        let mut line = case().context(*name)?;
        line["case"] = json!(name);
        println!("{line}");
    }
    Ok(())
}

fn load(config: &str, weights: Weights) -> Result<Llama> {
    Llama::load(&Config::read(&Settings::parse(config)?)?, &weights)
}

fn tokens(count: usize) -> Vec<u32> {
    (1..)
        .map(|index| index * 7919 % 128_000)
        .take(count)
        .collect()
}

/// The median time of `prepare` and the next token. The first two runs compile and record.
fn median_ms(
    decoder: &mut Decoder,
    runs: usize,
    prepare: impl Fn(&mut Decoder) -> Result<()>,
) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..2 + runs {
        let start = Instant::now();
        prepare(decoder)?;
        decoder.next_token()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        ensure!(decoder.best_logit().is_finite(), "a logit is not finite");
    }
    times[2..].sort_by(f64::total_cmp);
    Ok(times[2 + runs / 2])
}

fn decode(model: &Llama, capacity: usize) -> Result<Value> {
    let mut decoder = Decoder::start(model, &tokens(PROMPT), capacity - PROMPT, Choice::default())?;
    let time = median_ms(&mut decoder, STEPS, |_| Ok(()))?;
    let ops = decoder.graph().map(|graph| graph.ops().len());
    Ok(json!({"median_ms": time, "tokens_per_second": 1e3 / time, "ops": ops}))
}

/// The scratch is all the memory that was needed beside the weights and the cache.
fn prefill(device: &Device, model: &Llama, length: usize) -> Result<Value> {
    let prompt = tokens(length);
    let mut decoder = Decoder::start(model, &prompt, 0, Choice::default())?;
    let time = median_ms(&mut decoder, 5, |decoder| decoder.restart(&prompt, CHUNK))?;
    let memory = device
        .memory_stats()?
        .context("the device does not count its memory")?;
    let gib = |bytes| bytes as f64 / f64::from(1 << 30);
    Ok(json!({
        "median_ms": time,
        "scratch_gib": gib(memory.peak - memory.in_use),
        "weights_and_cache_gib": gib(memory.in_use),
    }))
}
