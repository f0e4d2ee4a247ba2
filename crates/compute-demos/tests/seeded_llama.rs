//! A small Llama with seeded weights: chunks, the KV cache and the graph must not change a result,
//! on any device.

use anyhow::Result;
use compute_demos::choice::Choice;
use compute_demos::llama::{Config, Decoder, Llama};
use compute_demos::settings::Settings;
use compute_demos::weights::Weights;
use compute_dispatch::{BlockFormat, DType, Device, device};
use serde_json::json;

const PROMPT: [u32; 7] = [3, 1, 4, 1, 5, 9, 2];
const STEPS: usize = 4;

/// It has biases, grouped heads, and a window in the second of its two layers.
fn llama(weights: &Weights) -> Result<Llama> {
    let config = json!({
        "model_type": "qwen2", "vocab_size": 50, "hidden_size": 64, "intermediate_size": 96,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "use_sliding_window": true, "sliding_window": 5, "max_window_layers": 1,
    });
    Llama::load(
        &Config::read(&Settings::parse(&config.to_string())?)?,
        weights,
    )
}

/// The reference reads all the text again for each token. Logits are about 0.25, so bf16 rounds
/// them by 0.001.
fn agrees_with_the_reference(
    tested: &Device,
    seeded: impl Fn(&Device) -> Weights,
    bound: f32,
) -> Result<()> {
    let oracle = llama(&seeded(&device("reference")?))?;
    let model = llama(&seeded(tested))?;
    // The cache starts with another text in it.
    let mut decoder = Decoder::start(&model, &[7; PROMPT.len()], STEPS, Choice::default())?;
    decoder.restart(&PROMPT, 4)?;
    let mut text = PROMPT.to_vec();
    for _ in 0..STEPS {
        let expected = Decoder::start(&oracle, &text, 0, Choice::default())?.logits()?;
        let (token, found) = (decoder.next_token()?, decoder.logits()?);
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < bound;
        assert!(
            found.iter().zip(&expected).all(is_close),
            "{found:?}\n{expected:?}"
        );
        assert_eq!(found[token as usize], decoder.best_logit());
        assert!(found.iter().all(|&logit| logit <= decoder.best_logit()));
        text.push(token);
    }
    Ok(())
}

/// The names of the ops in the graph of a step, with any that the device added.
fn ops(weights: &Weights) -> Result<Vec<&'static str>> {
    let model = llama(weights)?;
    let mut decoder = Decoder::start(&model, &PROMPT, STEPS, Choice::default())?;
    decoder.next_token()?;
    decoder.next_token()?;
    Ok(decoder.graph().unwrap().ops().map(|op| op.name()).collect())
}

fn passes_on(name: &str) -> Result<()> {
    let tested = &device(name)?;
    for (dtype, bound) in [(DType::F32, 1e-5), (DType::BF16, 2e-2)] {
        let seeded = |device: &Device| Weights::seeded(1, device, dtype);
        agrees_with_the_reference(tested, seeded, bound)?;
        let ops = ops(&seeded(tested))?;
        // Four ops come before the two layers of ten, and the logits and their choice take three.
        assert_eq!(ops.len(), 4 + 2 * 10 + 3, "{ops:?}");
    }
    let quantised =
        |device: &Device| Weights::seeded_blocks(1, device, DType::F32, BlockFormat::Q8_0);
    agrees_with_the_reference(tested, quantised, 1e-5)
}

fn passes_on_a_simulated(card: &str) {
    let simulator = hip_sim::Simulator::new().devices(card);
    simulator.run(|| passes_on("rocm:0").unwrap());
}

#[test]
fn on_the_cpu() -> Result<()> {
    passes_on("cpu")
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu() -> Result<()> {
    passes_on("gpu")
}

macro_rules! cards {
    ($($(#[$attribute:meta])* $card:ident,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $card() {
            passes_on_a_simulated(stringify!($card));
        }
    )*};
}

cards! {
    gfx90a,
    gfx1100,
    #[ignore = "slow"] gfx942,
    #[ignore = "slow"] gfx1030,
    #[ignore = "slow"] gfx1151,
    #[ignore = "slow"] gfx1201,
}
