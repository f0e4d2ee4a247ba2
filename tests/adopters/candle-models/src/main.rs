//! Times stock models with seeded weights on whatever fills candle's CUDA slot, and prints one JSON
//! object for each case. Arguments keep only the cases whose names contain one of them.

use std::time::Instant;

use candle_core::quantized::GgmlDType;
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_models::models::{Decoder, Sizes, bert_config, llama, quantized_llama};
use candle_models::{seeded, seeded_weights, tokens};
use candle_transformers::models::{bert::BertModel, resnet::resnet50};

const ROUNDS: usize = 15;
const PROMPT: usize = 512;

/// Reports the median time until a result's first element is on the host. `run` gets the round.
fn time(case: &str, mut run: impl FnMut(usize) -> Result<Tensor>) -> Result<()> {
    let mut times = Vec::new();
    for round in 0..ROUNDS + 2 {
        let start = Instant::now();
        run(round)?
            .flatten_all()?
            .get(0)?
            .to_dtype(DType::F32)?
            .force_contiguous()?
            .to_scalar::<f32>()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    // The first two compile kernels and fill caches.
    times[2..].sort_by(f64::total_cmp);
    println!(
        "{}",
        serde_json::json!({"case": case, "median_ms": times[2 + ROUNDS / 2]})
    );
    Ok(())
}

fn time_decoder(name: &str, mut model: Decoder, device: &Device) -> Result<()> {
    let (long, prompt, token) = (
        tokens(1, 2048, device)?,
        tokens(1, PROMPT, device)?,
        tokens(1, 1, device)?,
    );
    time(&format!("{name}, a prompt of 2048"), |_| model(&long, 0))?;
    model(&prompt, 0)?;
    time(&format!("{name}, a token"), |round| {
        model(&token, PROMPT + round)
    })
}

fn main() -> Result<()> {
    let (device, filters) = (
        &Device::new_cuda(0)?,
        Vec::from_iter(std::env::args().skip(1)),
    );
    let wanted =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    if wanted("MiniLM") {
        let model = BertModel::load(seeded_weights(DType::F32, device), &bert_config(6, 384))?;
        for batch in [1, 64] {
            let (ids, types) = (
                tokens(batch, 128, device)?,
                Tensor::zeros((batch, 128), DType::U32, device)?,
            );
            time(&format!("MiniLM, {batch} x 128"), |_| {
                model.forward(&ids, &types, None)
            })?;
        }
    }
    if wanted("ResNet-50") {
        let model = resnet50(1000, seeded_weights(DType::F32, device))?;
        for batch in [1, 32] {
            let images = seeded("images", (batch, 3, 224, 224), device)?;
            time(&format!("ResNet-50, batch {batch}"), |_| {
                model.forward(&images)
            })?;
        }
    }
    let sizes = Sizes::LLAMA_3_2_1B;
    if wanted("Llama bf16") {
        time_decoder(
            "Llama bf16",
            llama(sizes.config(), seeded_weights(DType::BF16, device))?,
            device,
        )?;
    }
    if wanted("Llama Q4_0") {
        time_decoder(
            "Llama Q4_0",
            quantized_llama(sizes.gguf(GgmlDType::Q4_0)?, device)?,
            device,
        )?;
    }
    Ok(())
}
