//! A language model's settings for generating text.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::files::ModelFiles;
use crate::settings::Settings;

/// The values of `repetition_penalty` that are obeyed.
pub(crate) const PENALTIES: RangeInclusive<f64> = 1.0..=1e6;

/// How a text starts, goes on and ends.
#[derive(Debug)]
pub struct Generation {
    start: Option<u32>,
    ends: Vec<u32>,
    pub(crate) repetition_penalty: f64,
    pub(crate) would_sample: bool,
}

impl Generation {
    /// With the token that starts a text, and those that end it.
    pub fn new(start: Option<u32>, ends: Vec<u32>) -> Self {
        Self {
            start,
            ends,
            repetition_penalty: 1.0,
            would_sample: false,
        }
    }

    /// Reads `generation_config.json`. An older model has these settings in its `config`.
    pub fn read(files: &ModelFiles, config: &Settings) -> Result<Self> {
        let own = files.optional_settings("generation_config.json")?;
        let settings = own.as_ref().unwrap_or(config);
        // All that would change a greedy choice, or where the text ends.
        settings.refuse_changes(&json!({
            "num_beams": 1, "num_beam_groups": 1, "num_return_sequences": 1,
            "penalty_alpha": 0, "dola_layers": null, "guidance_scale": 1,
            "encoder_repetition_penalty": 1,
            "no_repeat_ngram_size": 0, "encoder_no_repeat_ngram_size": 0,
            "bad_words_ids": null, "force_words_ids": null, "constraints": null,
            "suppress_tokens": null, "begin_suppress_tokens": null, "sequence_bias": null,
            "forced_bos_token_id": null, "forced_eos_token_id": null, "forced_decoder_ids": null,
            "min_length": 0, "min_new_tokens": 0, "exponential_decay_length_penalty": null,
            "stop_strings": null, "max_time": null,
            "token_healing": false, "watermarking_config": null,
        }))?;
        let repetition_penalty = settings.get_or("repetition_penalty", 1.0)?;
        ensure!(
            PENALTIES.contains(&repetition_penalty),
            "the model's `repetition_penalty` is {repetition_penalty}, but must lie in {PENALTIES:?}"
        );
        let ends = settings.list("eos_token_id")?;
        Ok(Self {
            start: settings
                .get("bos_token_id")?
                .or(config.get("bos_token_id")?),
            ends: ends.or(config.list("eos_token_id")?).unwrap_or_default(),
            repetition_penalty,
            would_sample: settings.get_or("do_sample", false)?,
        })
    }

    /// The token that stands for an empty prompt.
    pub fn start(&self) -> Result<u32> {
        let start = self.start.or(self.ends.first().copied());
        start.context("the prompt is empty, and the model has no `bos_token_id`")
    }

    /// Whether `token` ends the text.
    pub fn ends_with(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }
}
