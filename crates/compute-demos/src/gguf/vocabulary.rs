//! The byte-level BPE tokenizer in a GGUF file's metadata.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Gguf;
use crate::generation::Generation;
use crate::settings::Settings;
use crate::tokenizer::Tokenizer;

/// Values of `token_type`. Tokens of all three are found in a text before it is split into words,
/// and only those of the last are printed.
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

/// How a text is split into words. A file has only the name of its way, in `tokenizer.ggml.pre`.
struct Splitting {
    /// Each cuts the pieces that the one before it left.
    patterns: Vec<String>,
    /// Whether a word that is a token is taken whole, whatever the merges say.
    takes_whole_words: bool,
    /// Whether the text is put in Unicode's form NFC first.
    composes: bool,
    /// The default of `add_bos_token`.
    adds_start: bool,
}

impl Splitting {
    fn read(settings: &Settings) -> Result<Self> {
        const GPT2: &str =
            r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
        // Llama 3 and Qwen2 differ only in how many digits make a word.
        let with_digits = |most: usize| {
            let letters = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
            let rest = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
            format!(r"{letters}|\p{{N}}{{1,{most}}}|{rest}")
        };
        let plain = |patterns| Self {
            patterns,
            takes_whole_words: false,
            composes: false,
            adds_start: false,
        };
        Ok(
            match settings.need::<String>("tokenizer.ggml.pre")?.as_str() {
                "gpt-2" => plain(vec![GPT2.into()]),
                "smollm" => plain(vec![r"\p{N}".into(), GPT2.into()]),
                "llama-bpe" | "llama3" | "llama-v3" => Self {
                    takes_whole_words: true,
                    adds_start: true,
                    ..plain(vec![with_digits(3)])
                },
                "qwen2" | "deepseek-r1-qwen" => Self {
                    composes: true,
                    ..plain(vec![with_digits(1)])
                },
                _ => settings.refuse("tokenizer.ggml.pre")?,
            },
        )
    }

    fn pre_tokenizer(&self) -> Value {
        let split = |pattern| json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
        let steps: Vec<_> = self
            .patterns
            .iter()
            .map(split)
            .chain([byte_level()])
            .collect();
        json!({"type": "Sequence", "pretokenizers": steps})
    }
}

/// The step between bytes and the characters that stand for them.
fn byte_level() -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false})
}

/// The file's tokenizer.
pub fn tokenizer(file: &Gguf) -> Result<Tokenizer> {
    let (settings, path) = (&file.settings, file.path.display());
    if settings.need::<String>("tokenizer.ggml.model")? != "gpt2" {
        return settings.refuse("tokenizer.ggml.model");
    }
    settings.refuse_changes(&json!({
        "tokenizer.ggml.add_eos_token": false, "tokenizer.ggml.add_space_prefix": false,
        "tokenizer.ggml.remove_extra_whitespaces": false,
    }))?;
    let tokenizer = Tokenizer::from_json(&describe(settings)?.to_string());
    tokenizer.with_context(|| format!("cannot use the tokenizer in {path}"))
}

/// The same tokenizer, as a `tokenizer.json`.
fn describe(settings: &Settings) -> Result<Value> {
    let splitting = Splitting::read(settings)?;
    let tokens: Vec<String> = settings.need("tokenizer.ggml.tokens")?;
    let merges: Vec<String> = settings.need("tokenizer.ggml.merges")?;
    let types: Vec<i32> = settings.get_or("tokenizer.ggml.token_type", Vec::new())?;
    let ids: HashMap<&str, u32> = tokens.iter().map(String::as_str).zip(0..).collect();
    // The library may panic on a merge whose result is no token.
    for merge in &merges {
        ensure!(
            ids.contains_key(merge.replacen(' ', "", 1).as_str()),
            "{} has the merge {merge:?}, which gives no token",
            settings.file()
        );
    }
    let added = |(id, (token, kind))| {
        matches!(kind, UNKNOWN | CONTROL | USER_DEFINED).then(|| {
            json!({
                "id": id, "content": token, "special": kind != USER_DEFINED,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            })
        })
    };
    let added: Vec<_> = tokens
        .iter()
        .zip(types)
        .enumerate()
        .filter_map(added)
        .collect();
    let adds_start = settings.get_or("tokenizer.ggml.add_bos_token", splitting.adds_start)?;
    let start = adds_start.then(|| settings.need("tokenizer.ggml.bos_token_id"));
    Ok(json!({
        "added_tokens": added,
        "normalizer": splitting.composes.then(|| json!({"type": "NFC"})),
        "pre_tokenizer": splitting.pre_tokenizer(),
        "model": {
            "type": "BPE", "vocab": ids, "merges": merges,
            "ignore_merges": splitting.takes_whole_words,
        },
        "post_processor": start.transpose()?.map(starting_with),
        "decoder": byte_level(),
    }))
}

/// The step that puts `token` before a text.
fn starting_with(token: u32) -> Value {
    let piece = |kind: &str, id| json!({kind: {"id": id, "type_id": 0}});
    json!({
        "type": "TemplateProcessing",
        "single": [piece("SpecialToken", "start"), piece("Sequence", "A")], "pair": [],
        "special_tokens": {"start": {"id": "start", "ids": [token], "tokens": ["start"]}},
    })
}

/// The tokens that start a text, and that end it, a turn or a message.
pub fn generation(file: &Gguf) -> Result<Generation> {
    let token = |name| {
        file.settings
            .get(&format!("tokenizer.ggml.{name}_token_id"))
    };
    let ends = [token("eos")?, token("eot")?, token("eom")?];
    Ok(Generation::new(
        token("bos")?,
        ends.into_iter().flatten().collect(),
    ))
}
