//! Tiny models in folders, which a test alters and then runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

/// The length of a token's vector, in all the random models.
pub const WIDTH: usize = 8;
pub const WORDS: [&str; 8] = ["[UNK]", "[CLS]", "[SEP]", "a", "b", "c", "d", "A"];
const CONTEXT: usize = 16;

pub struct Model {
    folder: TempDir,
    pub tensors: Tensors,
}

/// Tensors of values in -1..1, which are the same for the same names and shapes.
pub fn random(shapes: Vec<(String, Vec<usize>)>) -> Tensors {
    let mut state = 1u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as f32 / 32768.0 - 1.0
    };
    let fill = |(name, shape): (String, Vec<usize>)| {
        let values = (0..shape.iter().product()).map(|_| next()).collect();
        (name, (shape, values))
    };
    shapes.into_iter().map(fill).collect()
}

/// The shapes of a layer's weight, and of a bias for its axis `outputs`.
fn layer(name: String, shape: &[usize], outputs: usize) -> [(String, Vec<usize>); 2] {
    [
        (format!("{name}.weight"), shape.to_vec()),
        (format!("{name}.bias"), vec![shape[outputs]]),
    ]
}

fn tokenizer(words: &[&str]) -> Value {
    let vocab: BTreeMap<_, _> = words.iter().zip(0..).collect();
    json!({
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocab, "unk_token": words[0]},
    })
}

impl Model {
    fn new(config: Value, tokenizer: Value, tensors: Tensors) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let model = Self { folder, tensors };
        model.save("model.safetensors", &model.tensors);
        model
            .with("config.json", config)
            .with("tokenizer.json", tokenizer)
    }

    /// A GPT-2 with no blocks, whose positions make it say `b` after one word and `a` after two.
    pub fn three_words() -> Self {
        let config = json!({
            "model_type": "gpt2", "vocab_size": 3, "n_positions": 3, "n_embd": 2, "n_layer": 0,
            "n_head": 1, "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5,
            "eos_token_id": 2,
        });
        let tensors: [(&str, &[usize], &[f32]); 4] = [
            ("wte.weight", &[3, 2], &[1.0, 0.0, 0.0, 1.0, 0.0, 0.0]),
            ("wpe.weight", &[3, 2], &[0.0, 9.0, 9.0, 0.0, 0.0, 0.0]),
            ("ln_f.weight", &[2], &[1.0, 1.0]),
            ("ln_f.bias", &[2], &[0.0, 0.0]),
        ];
        let tensors =
            tensors.map(|(name, shape, values)| (name.into(), (shape.into(), values.into())));
        Self::new(config, tokenizer(&["a", "b", "end"]), tensors.into())
    }

    /// A random GPT-2 of three blocks and two heads, which never ends a text.
    pub fn gpt2() -> Self {
        let config = json!({
            "model_type": "gpt2", "vocab_size": WORDS.len(), "n_positions": CONTEXT,
            "n_embd": WIDTH, "n_layer": 3, "n_head": 2, "n_inner": WIDTH,
            "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "eos_token_id": 99,
        });
        let mut shapes = vec![
            ("wte.weight".into(), vec![WORDS.len(), WIDTH]),
            ("wpe.weight".into(), vec![CONTEXT, WIDTH]),
        ];
        shapes.extend(layer("ln_f".into(), &[WIDTH], 0));
        for block in 0..3 {
            shapes.extend(layer(
                format!("h.{block}.attn.c_attn"),
                &[WIDTH, 3 * WIDTH],
                1,
            ));
            for name in ["attn.c_proj", "mlp.c_fc", "mlp.c_proj"] {
                shapes.extend(layer(format!("h.{block}.{name}"), &[WIDTH, WIDTH], 1));
            }
            for name in ["ln_1", "ln_2"] {
                shapes.extend(layer(format!("h.{block}.{name}"), &[WIDTH], 0));
            }
        }
        let model = Self::new(config, tokenizer(&WORDS), random(shapes));
        // Only attention's updates are left, so that they decide each token.
        model.with_tensors(|tensors| {
            for (name, (shape, values)) in tensors {
                if name.ends_with("bias") || name.contains("mlp") {
                    values.fill(0.0);
                } else if shape.len() == 1 {
                    values.fill(1.0);
                }
            }
        })
    }

    /// A random Llama of two layers, which never ends a text. Four heads of `size` share two of keys
    /// and values. It has the biases whose names hold one of `biases`, and an `lm_head` of its own.
    pub fn llama(width: usize, size: usize, biases: &[&str]) -> Self {
        let inner = 2 * width;
        let config = json!({
            "model_type": "llama", "vocab_size": WORDS.len(), "max_position_embeddings": CONTEXT,
            "hidden_size": width, "intermediate_size": inner, "num_hidden_layers": 2,
            "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": size,
            "rms_norm_eps": 0.01, "rope_theta": 100, "eos_token_id": 99,
        });
        let mut shapes = vec![
            ("model.embed_tokens.weight".into(), vec![WORDS.len(), width]),
            ("lm_head.weight".into(), vec![WORDS.len(), width]),
            ("model.norm.weight".into(), vec![width]),
        ];
        for index in 0..2 {
            for (name, shape) in [
                ("input_layernorm", &[width][..]),
                ("self_attn.q_proj", &[4 * size, width]),
                ("self_attn.k_proj", &[2 * size, width]),
                ("self_attn.v_proj", &[2 * size, width]),
                ("self_attn.o_proj", &[width, 4 * size]),
                ("post_attention_layernorm", &[width]),
                ("mlp.gate_proj", &[inner, width]),
                ("mlp.up_proj", &[inner, width]),
                ("mlp.down_proj", &[width, inner]),
            ] {
                let [weight, bias] = layer(format!("model.layers.{index}.{name}"), shape, 0);
                shapes.push(weight);
                shapes.extend(
                    biases
                        .iter()
                        .any(|part| name.contains(part))
                        .then_some(bias),
                );
            }
        }
        Self::new(config, tokenizer(&WORDS), random(shapes))
    }

    /// A random BERT, which puts `[CLS]` and `[SEP]` around a text.
    pub fn bert(layers: usize) -> Self {
        let config = json!({
            "model_type": "bert", "vocab_size": WORDS.len(), "hidden_size": WIDTH,
            "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": WIDTH,
            "max_position_embeddings": CONTEXT, "type_vocab_size": 1, "hidden_act": "gelu",
            "layer_norm_eps": 1e-12,
        });
        let table = |name, rows| {
            (
                format!("embeddings.{name}_embeddings.weight"),
                vec![rows, WIDTH],
            )
        };
        let mut shapes = vec![
            table("word", WORDS.len()),
            table("position", CONTEXT),
            table("token_type", 1),
        ];
        shapes.extend(layer("embeddings.LayerNorm".into(), &[WIDTH], 0));
        for index in 0..layers {
            let name = |part| format!("encoder.layer.{index}.{part}");
            for part in ["self.query", "self.key", "self.value", "output.dense"] {
                shapes.extend(layer(name(format!("attention.{part}")), &[WIDTH, WIDTH], 0));
            }
            for part in ["intermediate.dense", "output.dense"] {
                shapes.extend(layer(name(part.into()), &[WIDTH, WIDTH], 0));
            }
            for part in ["attention.output.LayerNorm", "output.LayerNorm"] {
                shapes.extend(layer(name(part.into()), &[WIDTH], 0));
            }
        }
        let ends = json!({"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]});
        Self::new(config, tokenizer(&WORDS), random(shapes))
            .with("tokenizer.json", json!({"post_processor": ends}))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Adds settings to a JSON file, which need not exist.
    pub fn with(self, file: &str, mut settings: Value) -> Self {
        if let (Ok(old), Some(new)) = (fs::read(self.path(file)), settings.as_object_mut()) {
            for (key, value) in serde_json::from_slice::<Map<_, _>>(&old).unwrap() {
                new.entry(key).or_insert(value);
            }
        }
        self.write(file, settings.to_string());
        self
    }

    pub fn with_tensors(mut self, change: impl FnOnce(&mut Tensors)) -> Self {
        change(&mut self.tensors);
        self.save("model.safetensors", &self.tensors);
        self
    }

    /// Writes a safetensors file whose payload starts at an odd byte.
    pub fn save(&self, file: &str, tensors: &Tensors) {
        let (mut header, mut payload) = (Map::new(), Vec::new());
        for (name, (shape, values)) in tensors {
            let offsets = [payload.len(), payload.len() + size_of_val(&values[..])];
            let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": offsets});
            header.insert(name.into(), entry);
            payload.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        }
        let mut header = json!(header).to_string();
        if header.len().is_multiple_of(2) {
            header.push(' ');
        }
        let length = (header.len() as u64).to_le_bytes();
        self.write(file, [&length, header.as_bytes(), &payload].concat());
    }

    /// Saves the weights as two shards and their index, in place of one file.
    pub fn sharded(self) -> Self {
        let (mut shards, mut map) = ([Tensors::new(), Tensors::new()], Map::new());
        let file = |shard| format!("model-0000{}-of-00002.safetensors", shard + 1);
        for (shard, (name, tensor)) in (0..2).cycle().zip(self.tensors.clone()) {
            map.insert(name.clone(), file(shard).into());
            shards[shard].insert(name, tensor);
        }
        (0..2).for_each(|shard| self.save(&file(shard), &shards[shard]));
        fs::remove_file(self.path("model.safetensors")).unwrap();
        self.with("model.safetensors.index.json", json!({"weight_map": map}))
    }
}

impl AsRef<Path> for Model {
    fn as_ref(&self) -> &Path {
        self.folder.path()
    }
}

fn on_the_cpu(program: &str, model: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["--device", "cpu", "--model"]).arg(model);
    command
}

/// Continues the prompt `a`.
pub fn generate(model: &(impl AsRef<Path> + ?Sized), tokens: &str) -> Command {
    let mut command = on_the_cpu(env!("CARGO_BIN_EXE_generate"), model.as_ref());
    command.args(["--tokens", tokens, "a"]);
    command
}

pub fn embed(model: &(impl AsRef<Path> + ?Sized), texts: &[&str]) -> Command {
    let mut command = on_the_cpu(env!("CARGO_BIN_EXE_embed"), model.as_ref());
    command.args(texts);
    command
}
