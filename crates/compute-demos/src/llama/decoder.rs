//! Decoding: the prompt is read in chunks, and then each token is one replay of one graph.

use anyhow::{Result, ensure};
use compute_dispatch::{DType, Graph, Tensor};

use super::memory::{Cache, Input, Scratch};
use super::model::Llama;
use crate::choice::{Choice, Chooser};

/// How many tokens of a prompt to read at once. Llama 3 8B in bf16 needs 0.6 GiB for this many.
pub const CHUNK: usize = 4096;

/// Continues a text, a token at a time.
#[derive(Debug)]
pub struct Decoder<'a> {
    model: &'a Llama,
    cache: Cache,
    /// The latest token and its place, which a step reads and then replaces.
    latest: Input,
    /// `[capacity, 1]`: row `i` holds `i + 1`. A gather from it counts on the device.
    successors: Tensor,
    scratch: Scratch,
    logits: Tensor,
    chooser: Chooser,
    /// The latest token, and then the bits of the largest logit, so that one read gives both.
    choice: Tensor,
    best_logit: f32,
    graph: Option<Graph>,
    /// How many tokens the cache holds.
    length: usize,
    is_first: bool,
}

impl<'a> Decoder<'a> {
    /// Reads `prompt`, leaving room for `new_tokens` more.
    pub fn start(
        model: &'a Llama,
        prompt: &[u32],
        new_tokens: usize,
        rule: Choice,
    ) -> Result<Self> {
        let Llama {
            config,
            device,
            dtype,
            ..
        } = model;
        let (length, context) = (prompt.len(), config.context);
        ensure!(length > 0, "the prompt has no tokens");
        ensure!(
            length.saturating_add(new_tokens) <= context,
            "a prompt of {length} tokens and {new_tokens} new ones are past the model's context of {context}"
        );
        let capacity = length + new_tokens;
        let cache = Cache::new(config, device, *dtype, capacity)?;
        let successors: Vec<i32> = (1..=i32::try_from(capacity)?).collect();
        let choice = Tensor::zeros(device, DType::U32, &[2])?;
        let mut decoder = Self {
            model,
            cache,
            latest: Input {
                tokens: choice.narrow(0, 0, 1)?,
                positions: Tensor::zeros(device, DType::I32, &[1])?,
                length: Tensor::zeros(device, DType::I32, &[1])?,
            },
            successors: Tensor::from_slice(device, &successors, &[capacity, 1])?,
            scratch: Scratch::new(config, device, *dtype, 1)?,
            logits: Tensor::zeros(device, DType::F32, &[1, config.words])?,
            chooser: Chooser::new(rule, device, config.words)?,
            choice,
            best_logit: f32::NAN,
            graph: None,
            length: 0,
            is_first: true,
        };
        decoder.restart(prompt, CHUNK)?;
        Ok(decoder)
    }

    /// Forgets the text, and reads `prompt`, `chunk` tokens at a time. The graph stays.
    pub fn restart(&mut self, prompt: &[u32], chunk: usize) -> Result<()> {
        let Llama {
            config,
            device,
            dtype,
            ..
        } = self.model;
        ensure!(
            chunk > 0 && !prompt.is_empty(),
            "there are no tokens to read"
        );
        self.check_room(prompt.len())?;
        let scratch = Scratch::new(config, device, *dtype, chunk.min(prompt.len()))?;
        (self.length, self.is_first) = (0, true);
        self.chooser.forget()?;
        for tokens in prompt.chunks(chunk) {
            let (start, count) = (self.length, tokens.len());
            self.length += count;
            // The capacity fits an i32.
            let positions: Vec<i32> = (start as i32..self.length as i32).collect();
            self.latest.length.write(&[self.length as i32])?;
            let input = Input {
                tokens: Tensor::from_slice(device, tokens, &[count])?,
                positions: Tensor::from_slice(device, &positions, &[count])?,
                length: self.latest.length.clone(),
            };
            self.chooser.note(&input.tokens)?;
            let vector = self.model.forward(&input, &self.cache, &scratch)?;
            if self.length == prompt.len() {
                self.choose(&vector)?;
            }
        }
        Ok(())
    }

    /// The next token, which becomes part of the text.
    pub fn next_token(&mut self) -> Result<u32> {
        // Reading the prompt has already chosen the first.
        if !std::mem::take(&mut self.is_first) {
            self.check_room(self.length + 1)?;
            self.length += 1;
            match &self.graph {
                Some(graph) => graph.replay()?,
                None => self.graph = Some(self.model.device.record(|| self.step())?.0),
            }
        }
        let mut choice = [0; 2];
        self.choice.read(&mut choice)?;
        self.best_logit = f32::from_bits(choice[1]);
        Ok(choice[0])
    }

    /// The logits that the latest token was chosen from.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.logits.to_vec()?)
    }

    /// The largest of those logits, which is NaN if any is.
    pub fn best_logit(&self) -> f32 {
        self.best_logit
    }

    /// The graph of a step, from the second token on.
    pub fn graph(&self) -> Option<&Graph> {
        self.graph.as_ref()
    }

    fn step(&self) -> Result<()> {
        let Input {
            positions, length, ..
        } = &self.latest;
        length.copy_into(positions)?;
        self.successors
            .gather_rows_into(positions, &length.insert_axis(1)?)?;
        self.chooser.note(&self.latest.tokens)?;
        self.choose(
            &self
                .model
                .forward(&self.latest, &self.cache, &self.scratch)?,
        )
    }

    /// Chooses the token after the one whose last vector this is.
    fn choose(&self, vector: &Tensor) -> Result<()> {
        self.model
            .outputs
            .product_into(vector, None, &self.logits)?;
        self.chooser
            .choose_into(&self.logits, &self.latest.tokens)?;
        let bits = self.choice.narrow(0, 1, 1)?;
        let best = Tensor::from_buffer(bits.buffer().clone(), DType::F32, *bits.layout())?;
        Ok(self.logits.max_into(1, &best)?)
    }

    fn check_room(&self, length: usize) -> Result<()> {
        let capacity = self.successors.len();
        ensure!(length <= capacity, "the cache of {capacity} tokens is full");
        Ok(())
    }
}
