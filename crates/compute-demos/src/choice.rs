//! How logits become the next token. It all happens on the device, as part of a step's graph.

use compute_dispatch::{DType, Device, Generator, Result, SampleOptions, Tensor};

/// The rule for choosing a token. The default takes the likeliest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    /// How to draw one, and the seed of the draws.
    pub sampling: Option<(SampleOptions, u64)>,
    /// For a token that the text has had, the factor, above 1, by which its logit gets worse.
    pub repetition_penalty: Option<f64>,
}

/// A [`Choice`], with what it must remember of one text.
#[derive(Debug)]
pub(crate) struct Chooser {
    sampling: Option<(SampleOptions, Generator)>,
    penalty: Option<Penalty>,
}

#[derive(Debug)]
struct Penalty {
    factor: Tensor,
    /// `[words, 1]`: `factor` for the tokens that were seen, and 1 for the others.
    factors: Tensor,
}

impl Chooser {
    pub(crate) fn new(choice: Choice, device: &Device, words: usize) -> Result<Self> {
        let seeded = |(options, seed)| Generator::new(device, seed).map(|it| (options, it));
        let penalty = |factor| -> Result<_> {
            Ok(Penalty {
                factor: Tensor::full(device, DType::F32, &[1, 1], factor)?,
                factors: Tensor::full(device, DType::F32, &[words, 1], 1.0)?,
            })
        };
        Ok(Self {
            sampling: choice.sampling.map(seeded).transpose()?,
            penalty: choice.repetition_penalty.map(penalty).transpose()?,
        })
    }

    /// Starts a new text.
    pub(crate) fn forget(&self) -> Result<()> {
        self.penalty
            .as_ref()
            .map_or(Ok(()), |it| it.factors.fill(1.0))
    }

    /// Adds `tokens` to the text.
    pub(crate) fn note(&self, tokens: &Tensor) -> Result<()> {
        let Some(Penalty { factor, factors }) = &self.penalty else {
            return Ok(());
        };
        let rows = factor.broadcast_to(&[tokens.len(), 1])?;
        rows.scatter_rows_into(tokens, factors)
    }

    /// Writes the token that is chosen from `[1, words]` logits.
    pub(crate) fn choose_into(&self, logits: &Tensor, token: &Tensor) -> Result<()> {
        let logits = match &self.penalty {
            Some(Penalty { factors, .. }) => {
                let (logits, factors) = (logits.cast(DType::F32)?, factors.t()?);
                logits.mul(&factors)?.minimum(&logits.div(&factors)?)?
            }
            None => logits.clone(),
        };
        match &self.sampling {
            Some((options, generator)) => logits.sample_into(generator, *options, token),
            None => logits.argmax_into(1, token),
        }
    }
}
