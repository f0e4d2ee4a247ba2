//! Both architectures, small and with seeded weights: padding, the KV cache and graphs must not
//! change a result, on any device.

use anyhow::Result;
use compute_demos::bert::{self, Bert};
use compute_demos::choice::Choice;
use compute_demos::gpt2::{self, Gpt2};
use compute_demos::settings::Settings;
use compute_demos::weights::Weights;
use compute_dispatch::{DType, Device, Tensor, device};
use serde_json::json;

fn bert(device: &Device) -> Result<Bert> {
    let config = json!({
        "vocab_size": 50, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3,
        "intermediate_size": 40, "max_position_embeddings": 8, "type_vocab_size": 2,
        "hidden_act": "gelu", "layer_norm_eps": 1e-12,
    });
    Bert::load(
        &bert::Config::read(&Settings::parse(&config.to_string())?)?,
        &Weights::seeded(1, device, DType::F32),
    )
}

fn gpt2(device: &Device) -> Result<Gpt2> {
    let config = json!({
        "vocab_size": 50, "n_positions": 12, "n_embd": 24, "n_layer": 2, "n_head": 3,
        "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "eos_token_id": 0,
    });
    Gpt2::load(
        &gpt2::Config::read(&Settings::parse(&config.to_string())?)?,
        &Weights::seeded(1, device, DType::F32),
    )
}

fn embed(model: &mut Bert, device: &Device, texts: &[&[u32]]) -> Result<Vec<f32>> {
    let out = Tensor::zeros(device, DType::F32, &[texts.len(), model.width()])?;
    model.embed_into(texts, &out)?;
    Ok(out.to_vec()?)
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(
        is_close && found.len() == expected.len(),
        "{found:?}\n{expected:?}"
    );
}

/// The reference takes each text alone, and reads all of it again for each token.
fn agrees_with_the_reference(name: &str) -> Result<()> {
    let (tested, reference) = (&device(name)?, &device("reference")?);
    let (mut model, mut oracle) = (bert(tested)?, bert(reference)?);
    // A GPU records the first batch, records again for the padding, and replays for the rest.
    let batches: [[&[u32]; 2]; 5] = [
        [&[1, 2, 3], &[4, 5, 6]],
        [&[1, 2, 3], &[7]],
        [&[8, 9], &[9, 8, 7]],
        [&[2, 1], &[3, 4, 5]],
        [&[6, 5, 4], &[3, 2, 1]],
    ];
    for batch in batches {
        let [first, second] = batch.map(|text| embed(&mut oracle, reference, &[text]));
        assert_close(
            &embed(&mut model, tested, &batch)?,
            &[first?, second?].concat(),
        );
    }

    let (model, oracle, mut text) = (gpt2(tested)?, gpt2(reference)?, vec![3, 1, 4]);
    let mut decoder = model.decoder(&text, 9, Choice::default())?;
    for _ in 0..9 {
        let mut from_scratch = oracle.decoder(&text, 1, Choice::default())?;
        let token = decoder.next_token()?;
        assert_close(&decoder.logits()?, &from_scratch.logits()?);
        assert_eq!(token, from_scratch.next_token()?);
        text.push(token);
    }
    Ok(())
}

#[test]
fn on_the_cpu() -> Result<()> {
    agrees_with_the_reference("cpu")
}

#[test]
fn on_a_simulated_amd_card() {
    hip_sim::Simulator::new().run(|| agrees_with_the_reference("rocm:0").unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu() -> Result<()> {
    agrees_with_the_reference("gpu")
}
