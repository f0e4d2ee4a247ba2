//! Stock models agree with candle's CPU. `small` has seeded weights. `real` has the published ones,
//! in the folders that `fetch_models.py` makes under `MODELS`.

use std::fs::File;
use std::path::PathBuf;

use candle_core::quantized::GgmlDType;
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_models::models::{Decoder, Sizes, bert_config, llama, quantized_llama};
use candle_models::{assert_agrees, seeded, seeded_weights, tokens};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, resnet, t5, vit, whisper};
use serde_json::{Value, from_value, json};

const EXACT: f32 = 1e-4;
/// Each side rounds activations to 8 bits in its own way.
const ROUNDED: f32 = 5e-2;

fn run_bert(config: &bert::Config, weights: VarBuilder) -> Result<Tensor> {
    let ids = tokens(2, 9, weights.device())?;
    let mask = ids.lt(80u32)?;
    bert::BertModel::load(weights, config)?.forward(&ids, &ids.zeros_like()?, Some(&mask))
}

/// The logits after a prompt, and after each of two more tokens.
fn run_decoder(mut model: Decoder, device: &Device) -> Result<Tensor> {
    let ids = tokens(1, 13, device)?;
    let steps =
        [(0, 11), (11, 1), (12, 1)].map(|(start, len)| model(&ids.narrow(1, start, len)?, start));
    Tensor::cat(&steps.into_iter().collect::<Result<Vec<_>>>()?, 0)
}

fn run_resnet(side: usize, weights: VarBuilder) -> Result<Tensor> {
    let image = seeded("image", (1, 3, side, side), weights.device())?;
    resnet::resnet18(1000, weights)?.forward(&image)
}

fn run_vit(config: Value, weights: VarBuilder) -> Result<Tensor> {
    let config: vit::Config = from_value(config).unwrap();
    let image = seeded(
        "image",
        (1, 3, config.image_size, config.image_size),
        weights.device(),
    )?;
    vit::Model::new(&config, 1000, weights)?.forward(&image)
}

fn run_t5(config: Value, weights: VarBuilder) -> Result<Tensor> {
    let ids = tokens(1, 9, weights.device())?;
    let mut model = t5::T5ForConditionalGeneration::load(weights, &from_value(config).unwrap())?;
    let encoded = model.encode(&ids)?;
    model.decode(&ids.narrow(1, 0, 1)?, &encoded)?;
    model.decode(&ids.narrow(1, 1, 1)?, &encoded)
}

fn run_whisper(config: Value, weights: VarBuilder) -> Result<Tensor> {
    let (config, device): (whisper::Config, _) = (from_value(config).unwrap(), weights.device());
    let mel = seeded(
        "mel",
        (1, config.num_mel_bins, 2 * config.max_source_positions),
        device,
    )?;
    let mut model = whisper::model::Whisper::load(&weights, config)?;
    let audio = model.encoder.forward(&mel, true)?;
    let text = model
        .decoder
        .forward(&tokens(1, 4, device)?, &audio, true)?;
    model.decoder.final_linear(&text)
}

mod small {
    use super::*;

    fn agrees(run: impl Fn(VarBuilder) -> Result<Tensor>) {
        assert_agrees(EXACT, |device| run(seeded_weights(DType::F32, device)));
    }

    #[test]
    fn bert() {
        agrees(|weights| {
            run_bert(
                &bert::Config {
                    vocab_size: 128,
                    ..bert_config(2, 64)
                },
                weights,
            )
        });
    }

    #[test]
    fn llama_in_f32() {
        agrees(|weights| {
            run_decoder(
                llama(Sizes::TINY.config(), weights.clone())?,
                weights.device(),
            )
        });
    }

    /// candle's CPU is left in f32.
    #[test]
    fn llama_in_bf16() {
        assert_agrees(ROUNDED, |device| {
            let weights = seeded_weights(device.bf16_default_to_f32(), device);
            run_decoder(llama(Sizes::TINY.config(), weights)?, device)
        });
    }

    #[test]
    fn llama_from_gguf() {
        for format in [GgmlDType::Q4_0, GgmlDType::Q4K] {
            assert_agrees(ROUNDED, |device| {
                run_decoder(quantized_llama(Sizes::TINY.gguf(format)?, device)?, device)
            });
        }
    }

    #[test]
    fn resnet() {
        agrees(|weights| run_resnet(32, weights));
    }

    #[test]
    fn vit() {
        let config = json!({
            "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128,
            "hidden_act": "gelu", "layer_norm_eps": 1e-12, "image_size": 32, "patch_size": 8, "num_channels": 3, "qkv_bias": true,
        });
        agrees(|weights| run_vit(config.clone(), weights));
    }

    #[test]
    fn t5() {
        let config = json!({
            "vocab_size": 128, "d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4,
            "relative_attention_num_buckets": 32, "dropout_rate": 0, "layer_norm_epsilon": 1e-6, "initializer_factor": 1,
            "is_encoder_decoder": true, "pad_token_id": 0, "eos_token_id": 1,
        });
        agrees(|weights| run_t5(config.clone(), weights));
    }

    #[test]
    fn whisper() {
        let config = json!({
            "num_mel_bins": 16, "max_source_positions": 20, "d_model": 64, "encoder_attention_heads": 2, "encoder_layers": 2,
            "vocab_size": 128, "max_target_positions": 16, "decoder_attention_heads": 2, "decoder_layers": 2,
        });
        agrees(|weights| run_whisper(config.clone(), weights));
    }
}

mod real {
    use super::*;

    fn path(name: &str) -> PathBuf {
        PathBuf::from(std::env::var_os("MODELS").expect("MODELS names a folder")).join(name)
    }

    fn agrees(model: &str, run: impl Fn(Value, VarBuilder) -> Result<Tensor>) {
        let config: Value =
            serde_json::from_reader(File::open(path(model).join("config.json")).unwrap()).unwrap();
        assert_agrees(EXACT, |device| {
            let tensors = candle_core::safetensors::load(
                path(model).join("model.safetensors"),
                &Device::Cpu,
            )?;
            run(
                config.clone(),
                VarBuilder::from_tensors(tensors, DType::F32, device),
            )
        });
    }

    #[test]
    #[ignore = "needs the weights"]
    fn minilm() {
        agrees("all-MiniLM-L6-v2", |config, weights| {
            run_bert(&from_value(config).unwrap(), weights)
        });
    }

    #[test]
    #[ignore = "needs the weights"]
    fn smollm2() {
        agrees("SmolLM2-135M-Instruct", |config, weights| {
            run_decoder(
                llama(from_value(config).unwrap(), weights.clone())?,
                weights.device(),
            )
        });
    }

    #[test]
    #[ignore = "needs the weights"]
    fn smollm2_from_gguf() {
        for file in ["gguf/q8_0.gguf", "gguf/q4_0.gguf"] {
            assert_agrees(ROUNDED, |device| {
                run_decoder(quantized_llama(File::open(path(file))?, device)?, device)
            });
        }
    }

    #[test]
    #[ignore = "needs the weights"]
    fn resnet18() {
        agrees("resnet18.a1_in1k", |_, weights| run_resnet(224, weights));
    }

    #[test]
    #[ignore = "needs the weights"]
    fn vit() {
        agrees("vit-base-patch16-224", run_vit);
    }

    #[test]
    #[ignore = "needs the weights"]
    fn t5_small() {
        agrees("t5-small", run_t5);
    }

    #[test]
    #[ignore = "needs the weights"]
    fn whisper_tiny() {
        agrees("whisper-tiny", run_whisper);
    }
}
