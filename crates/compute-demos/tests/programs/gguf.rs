//! GGUF files of tiny Llamas give the logits of a plain computation, or are refused by name.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use compute_demos::gguf::{self, Gguf, own_name};
use compute_demos::llama::{Config, Llama};
use compute_demos::weights::Weights;
use compute_dispatch::{DType, device, f16};
use gguf_rs_lib::format::metadata::MetadataArray;
use gguf_rs_lib::prelude::{GGUFBuilder, GGUFTensorType as Type, MetadataValue as Meta};
use serde_json::json;

use crate::llama_settings::{PROMPT, steps};
use crate::model::{Model, generate};
use crate::outcome::{assert_refused, succeed};
use crate::plain_llama::Plain;

const WIDTH: usize = 32;
const SIZE: usize = 8;
/// The step of every quantised weight.
const STEP: f32 = 1.0 / 256.0;

/// A file that a test alters and then saves.
struct File {
    model: Model,
    metadata: BTreeMap<String, Meta>,
    tensors: BTreeMap<String, (Vec<usize>, Type, Vec<u8>)>,
}

fn text(text: &str) -> Meta {
    Meta::String(text.into())
}

fn list(values: impl IntoIterator<Item = Meta>) -> Meta {
    let values: Vec<_> = values.into_iter().collect();
    Meta::Array(Box::new(
        MetadataArray::new(values[0].value_type(), values).unwrap(),
    ))
}

fn encode(values: &[f32], kind: Type) -> Vec<u8> {
    let half = |value: &f32| f16::from_f32(*value).to_le_bytes();
    let block = |values: &[f32]| {
        let steps = values.iter().map(|value| (value / STEP) as i8 as u8);
        half(&STEP).into_iter().chain(steps).collect::<Vec<_>>()
    };
    match kind {
        Type::Q8_0 => values.chunks(32).flat_map(block).collect(),
        Type::F16 => values.iter().flat_map(half).collect(),
        _ => values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect(),
    }
}

impl File {
    /// Matrices are Q8_0, but for the values', which are f16. Both hold the weights exactly.
    fn new(architecture: &str, biases: &[&str]) -> Self {
        let model = Model::llama(WIDTH, SIZE, biases).with_tensors(|tensors| {
            let values = tensors.values_mut().flat_map(|(_, values)| values);
            values.for_each(|value| *value = (*value * 127.0).round() * STEP);
        });
        let mut tensors = BTreeMap::new();
        for (name, (shape, values)) in &model.tensors {
            let mut rows: Vec<_> = values.chunks(values.len() / shape[0]).collect();
            if architecture == "llama" && (name.contains("q_proj") || name.contains("k_proj")) {
                let source = |row| row / SIZE * SIZE + row % SIZE / 2 + row % 2 * SIZE / 2;
                rows = (0..rows.len())
                    .map(|row| rows[source(row)])
                    .collect::<Vec<&[f32]>>();
            }
            let kind = match shape.len() {
                1 => Type::F32,
                _ if name.contains("v_proj") => Type::F16,
                _ => Type::Q8_0,
            };
            let name = own_name(name.trim_start_matches("model."));
            tensors.insert(name, (shape.clone(), kind, encode(&rows.concat(), kind)));
        }
        let own = [
            ("context_length", Meta::U32(16)),
            ("embedding_length", Meta::U32(WIDTH as u32)),
            ("feed_forward_length", Meta::U32(2 * WIDTH as u32)),
            ("block_count", Meta::U32(2)),
            ("attention.head_count", Meta::U32(4)),
            ("attention.head_count_kv", Meta::U32(2)),
            ("attention.layer_norm_rms_epsilon", Meta::F32(0.01)),
            ("rope.freq_base", Meta::F32(100.0)),
        ];
        let metadata = own
            .map(|(key, value)| (format!("{architecture}.{key}"), value))
            .into();
        // The merges do not make `aa`. `Ġ` stands for a space.
        let tokens = ["<s>", "1", "11", "a", "aa", "Ġ", "Ġ1", "A"];
        Self {
            model,
            metadata,
            tensors,
        }
        .with("general.architecture", text(architecture))
        .with("tokenizer.ggml.model", text("gpt2"))
        .with("tokenizer.ggml.pre", text("gpt-2"))
        .with("tokenizer.ggml.tokens", list(tokens.map(text)))
        .with(
            "tokenizer.ggml.token_type",
            list([3, 1, 1, 1, 1, 1, 1, 1].map(Meta::I32)),
        )
        .with("tokenizer.ggml.merges", list(["Ġ 1", "1 1"].map(text)))
        .with("tokenizer.ggml.bos_token_id", Meta::U32(0))
    }

    fn llama() -> Self {
        Self::new("llama", &[])
    }

    fn with(mut self, key: &str, value: Meta) -> Self {
        self.metadata.insert(key.into(), value);
        self
    }

    fn with_tensor(mut self, name: &str, shape: &[usize], kind: Type, bytes: Vec<u8>) -> Self {
        self.tensors
            .insert(name.into(), (shape.into(), kind, bytes));
        self
    }

    fn save(&self) -> PathBuf {
        let mut builder = GGUFBuilder::new();
        for (key, value) in self.metadata.clone() {
            builder = builder.add_metadata(key, value);
        }
        for (name, (shape, kind, bytes)) in self.tensors.clone() {
            let shape = shape.iter().rev().map(|&size| size as u64).collect();
            builder = builder.add_tensor(name, shape, kind, bytes).unwrap();
        }
        self.model
            .write("model.gguf", builder.build_to_bytes().unwrap().0)
    }

    #[track_caller]
    fn assert_is(&self, plain: &Plain, prompt: &[u32]) -> Vec<u32> {
        let file = Gguf::open(&self.save()).unwrap();
        let config = Config::from_gguf(&file).unwrap();
        let weights = Weights::from_gguf(file, &device("cpu").unwrap(), DType::F32);
        let steps = steps(&Llama::load(&config, &weights).unwrap(), prompt, 10).unwrap();
        plain.assert_continues(&self.model.tensors, prompt, &steps);
        steps.iter().map(|(token, _)| *token).collect()
    }
}

#[test]
fn a_file_gives_its_tokens_until_one_ends_the_text() {
    let file = File::llama();
    let tokens = file.assert_is(&Plain::new(SIZE), &[3]);
    let run =
        |file: &File| succeed(generate(&file.save(), "10").arg("--check")).0["new_tokens"].take();
    assert_eq!(run(&file), json!(tokens));
    let file = file.with("tokenizer.ggml.eot_token_id", Meta::U32(tokens[0]));
    assert_eq!(run(&file), json!([tokens[0]]));
}

#[test]
fn biases_and_each_architectures_pairing_are_obeyed() {
    let qwen2 = File::new("qwen2", &["q_proj", "k_proj", "v_proj"]);
    qwen2.assert_is(&Plain::new(SIZE), &PROMPT);
    File::new("llama", &["proj"]).assert_is(&Plain::new(SIZE), &PROMPT);
}

#[test]
fn rope_scaling_a_window_and_a_tied_head_are_obeyed() {
    let divisors = [1.0, 2.5, 8.0, 8.0];
    let mut plain = Plain {
        windows: [3, 3],
        ..Plain::new(SIZE)
    };
    for (frequency, divisor) in plain.frequencies.iter_mut().zip(divisors) {
        *frequency /= 2.0 * f64::from(divisor);
    }
    let mut file = File::llama()
        .with_tensor(
            "rope_freqs.weight",
            &[4],
            Type::F32,
            encode(&divisors, Type::F32),
        )
        .with("llama.rope.scaling.factor", Meta::F32(2.0))
        .with("llama.attention.sliding_window", Meta::U32(3));
    file.tensors.remove("output.weight").unwrap();
    file.model.tensors.remove("lm_head.weight");
    file.assert_is(&plain, &PROMPT);
}

#[test]
fn each_pre_tokenizer_splits_in_its_own_way() {
    for (name, expected) in [
        ("gpt-2", &[3, 3, 6, 2, 1, 0][..]),
        ("smollm", &[3, 3, 5, 1, 1, 1, 1, 0]),
        ("qwen2", &[3, 3, 5, 1, 1, 1, 1, 0]),
        ("llama-bpe", &[0, 4, 5, 2, 1, 1, 0]),
    ] {
        let file = File::llama().with("tokenizer.ggml.pre", text(name));
        let tokenizer = gguf::tokenizer(&Gguf::open(&file.save()).unwrap()).unwrap();
        assert_eq!(tokenizer.encode("aa 1111<s>").unwrap(), expected, "{name}");
        assert_eq!(tokenizer.inner.decode(expected, true).unwrap(), "aa 1111");
    }
}

#[test]
fn other_settings_are_refused_by_name() {
    for (key, value, expected) in [
        ("general.architecture", text("mamba"), "mamba"),
        ("tokenizer.ggml.model", text("rwkv"), "rwkv"),
        ("tokenizer.ggml.pre", text("tekken"), "tekken"),
        (
            "tokenizer.ggml.merges",
            list([text("aa aa aa")]),
            "aa aa aa",
        ),
        ("llama.rope.scaling.type", text("yarn"), "yarn"),
        ("llama.rope.freq_base", Meta::F32(f32::NAN), "freq_base"),
        (
            "llama.rope.dimension_count",
            Meta::U32(4),
            "dimension_count",
        ),
        ("llama.expert_count", Meta::U32(8), "expert_count"),
        ("llama.attention.clamp_kqv", Meta::F32(8.0), "clamp_kqv"),
        ("llama.block_count", Meta::U32(1), "blk.1."),
        ("llama.block_count", Meta::U32(3), "blk.2."),
        (
            "llama.feed_forward_length",
            Meta::U32(32),
            "its shape is [64, 32]",
        ),
        ("split.count", Meta::U16(2), "split.count"),
    ] {
        let file = File::llama().with(key, value);
        assert_refused(&mut generate(&file.save(), "2"), expected);
    }
}

#[test]
fn a_tensor_that_cannot_be_used_is_named() {
    for (name, kind, bytes, expected) in [
        ("output.weight", Type::IQ4_NL, vec![0; 8 * 18], "IQ4_NL"),
        ("output.weight", Type::Q8_0, vec![0xff; 8 * 34], "NaN"),
        (
            "blk.0.attn_q_norm.weight",
            Type::Q8_0,
            vec![0; 8 * 34],
            "does not support",
        ),
    ] {
        let file = File::llama().with_tensor(name, &[8, WIDTH], kind, bytes);
        for expected in [name, expected] {
            assert_refused(&mut generate(&file.save(), "2"), expected);
        }
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let file = File::llama();
    let path = file.save();
    let (bytes, name) = (fs::read(&path).unwrap(), path.to_str().unwrap());
    for kept in [0, 3, 20, 500, bytes.len() / 2, bytes.len() - 40] {
        fs::write(&path, &bytes[..kept]).unwrap();
        assert_refused(&mut generate(&path, "2"), name);
    }
    fs::remove_file(&path).unwrap();
    assert_refused(&mut generate(&path, "2"), name);
}
