//! The flags that say how `generate` chooses a token.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use compute_dispatch::SampleOptions;

use crate::choice::Choice;
use crate::generation::{Generation, PENALTIES};
use crate::text::tell;

/// With none of the first three, the likeliest token is taken.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Choosing a token")]
#[command(group = clap::ArgGroup::new("sampling").multiple(true))]
pub struct SamplingArgs {
    /// Draw each token, from logits that are divided by this; 0 takes the likeliest
    #[arg(long, group = "sampling", value_name = "T", value_parser = temperature)]
    temperature: Option<f64>,
    /// Draw among the K likeliest tokens
    #[arg(long, group = "sampling", value_name = "K")]
    top_k: Option<NonZeroUsize>,
    /// Draw among the fewest likeliest tokens that have this share of the probability
    #[arg(long, group = "sampling", value_name = "P", value_parser = |text: &str| within(text, 0.0..=1.0))]
    top_p: Option<f64>,
    /// The seed of the draws
    #[arg(long, requires = "sampling", value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make tokens that the text has had less likely; 1 turns that off [default: the model's]
    #[arg(long, value_name = "FACTOR", value_parser = |text: &str| within(text, PENALTIES))]
    repetition_penalty: Option<f64>,
}

fn within(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| {
        format!(
            "it must be a number from {} to {}",
            range.start(),
            range.end()
        )
    })
}

fn temperature(text: &str) -> Result<f64, String> {
    let zero = within(text, 0.0..=0.0);
    zero.or(within(text, 1e-6..=1e6))
        .map_err(|rule| rule + ", or 0")
}

impl SamplingArgs {
    /// What these flags and a model's settings come to.
    pub fn choice(&self, generation: &Generation) -> Choice {
        let draws = self.temperature.is_some() || self.top_k.is_some() || self.top_p.is_some();
        if generation.would_sample && !draws {
            tell(
                "warning: the model sets `do_sample`, but without --temperature, --top-k or --top-p this program takes the likeliest token",
            );
        }
        let options = SampleOptions::new()
            .temperature(self.temperature.unwrap_or(1.0))
            .top_k(self.top_k.map_or(usize::MAX, NonZeroUsize::get))
            .top_p(self.top_p.unwrap_or(1.0));
        let penalty = self
            .repetition_penalty
            .unwrap_or(generation.repetition_penalty);
        Choice {
            sampling: draws.then_some((options, self.seed)),
            repetition_penalty: (penalty > 1.0).then_some(penalty),
        }
    }
}
