//! A model's tokenizer: `tokenizer.json`, as `tokenizer_config.json` amends it.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::{Value, json};
use tokenizers::normalizers::{Lowercase, Sequence};
use tokenizers::{NormalizerWrapper, PreTokenizerWrapper, TruncationDirection, TruncationParams};

use crate::files::ModelFiles;
use crate::settings::Settings;
use crate::text;

/// Tokenizing takes about 90 bytes for each byte of text, and no context holds this many.
const MOST_BYTES: usize = 1 << 20;

/// Turns texts into tokens. It neither pads nor, unless asked, cuts them.
#[derive(Debug)]
pub struct Tokenizer {
    /// The library's tokenizer, which also decodes.
    pub inner: tokenizers::Tokenizer,
    settings: Settings,
}

/// Refuses a text that is too long to be worth tokenizing.
pub fn check_size(text: &str) -> Result<()> {
    let size = text.len();
    ensure!(
        size <= MOST_BYTES,
        "it has {size} bytes, which is past the model's context and the limit of {MOST_BYTES}"
    );
    Ok(())
}

impl Tokenizer {
    /// Reads both files.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let path = files.path("tokenizer.json")?;
        let inner = parse(&text::read(&path)?);
        let inner = inner.with_context(|| format!("cannot use {}", path.display()))?;
        let settings = files.optional_settings("tokenizer_config.json")?;
        let settings = settings.unwrap_or_default();
        let mut tokenizer = Self { inner, settings };
        tokenizer.amend()?;
        tokenizer.check_special_tokens()?;
        Ok(tokenizer)
    }

    /// The tokenizer that the text of a `tokenizer.json` describes.
    pub fn from_json(json: &str) -> Result<Self> {
        let (inner, settings) = (parse(json)?, Settings::default());
        Ok(Self { inner, settings })
    }

    /// The tokens of `text`, with any that the model wants around them.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        check_size(text)?;
        let encoding = self.inner.encode_fast(text, true);
        Ok(encoding.map_err(Error::from_boxed)?.get_ids().to_vec())
    }

    /// The most tokens that `tokenizer_config.json` allows a text.
    pub fn model_max_length(&self) -> Result<Option<usize>> {
        // No limit is written as 1e30.
        let length: Option<f64> = self.settings.get("model_max_length")?;
        Ok(length.map(|length| length as usize))
    }

    /// From now on, puts each text in lower case first.
    pub fn lower_case(&mut self) -> Result<()> {
        let own = self.inner.get_normalizer().cloned();
        let both = Sequence::new([Lowercase.into()].into_iter().chain(own).collect());
        let changed = self.inner.with_normalizer(Some(both));
        changed.map(drop).map_err(Error::from_boxed)
    }

    /// From now on, cuts each text to `max_length` tokens.
    pub fn truncate(&mut self, max_length: usize) -> Result<()> {
        ensure!(
            max_length > self.encode("")?.len(),
            "the model's limit of {max_length} tokens leaves no room for a text"
        );
        let direction = match self.settings.get::<String>("truncation_side")?.as_deref() {
            None | Some("right") => TruncationDirection::Right,
            Some("left") => TruncationDirection::Left,
            Some(_) => return self.settings.refuse("truncation_side"),
        };
        let changed = self.inner.with_truncation(Some(TruncationParams {
            max_length,
            direction,
            ..Default::default()
        }));
        changed.map(drop).map_err(Error::from_boxed)
    }

    /// Where the two files differ, transformers goes by `tokenizer_config.json`.
    fn amend(&mut self) -> Result<()> {
        let Self { inner, settings } = self;
        if let Some(&NormalizerWrapper::BertNormalizer(mut bert)) = inner.get_normalizer() {
            bert.lowercase = settings.get_or("do_lower_case", bert.lowercase)?;
            bert.strip_accents = settings.get("strip_accents")?.or(bert.strip_accents);
            bert.handle_chinese_chars =
                settings.get_or("tokenize_chinese_chars", bert.handle_chinese_chars)?;
            let changed = inner.with_normalizer(Some(bert));
            changed.map_err(Error::from_boxed)?;
        }
        if let Some(&PreTokenizerWrapper::ByteLevel(bytes)) = inner.get_pre_tokenizer() {
            let space = settings.get_or("add_prefix_space", bytes.add_prefix_space)?;
            inner.with_pre_tokenizer(Some(bytes.add_prefix_space(space)));
        }
        inner.set_encode_special_tokens(settings.get_or("split_special_tokens", false)?);
        Ok(())
    }

    /// Refuses tokens that only `tokenizer_config.json` would add, to a text or to the vocabulary.
    fn check_special_tokens(&self) -> Result<()> {
        let Self { inner, settings } = self;
        if self.encode("")?.is_empty() {
            settings.refuse_changes(&json!({"add_bos_token": false, "add_eos_token": false}))?;
        }
        let added = settings.get_or("added_tokens_decoder", BTreeMap::<String, Value>::new())?;
        for (id, token) in added {
            let content = &token["content"];
            let found = content.as_str().and_then(|text| inner.token_to_id(text));
            ensure!(
                found == id.parse().ok(),
                "`added_tokens_decoder` in tokenizer_config.json makes {content} token {id}, \
                 but tokenizer.json does not"
            );
        }
        Ok(())
    }
}

/// The padding and truncation in the file are those of its last use, and transformers resets them too.
fn parse(json: &str) -> Result<tokenizers::Tokenizer> {
    let mut tokenizer: tokenizers::Tokenizer = serde_json::from_str(json)?;
    check_templates(&json!(tokenizer.get_post_processor()))?;
    let unpadded = tokenizer.with_padding(None);
    unpadded.with_truncation(None).map_err(Error::from_boxed)?;
    Ok(tokenizer)
}

/// The library loads a template that asks for what is not there, and panics on its first text.
fn check_templates(processor: &Value) -> Result<()> {
    let list = |key| processor[key].as_array().into_iter().flatten();
    for piece in list("single") {
        if let Some(name) = piece["SpecialToken"]["id"].as_str()
            && processor["special_tokens"].get(name).is_none()
        {
            bail!("its post_processor adds {name}, which is not among its special_tokens");
        }
        ensure!(
            piece["Sequence"]["id"] != "B",
            "its post_processor wants a second text in the template for one"
        );
    }
    list("processors").try_for_each(check_templates)
}
