//! Continues a text with GPT-2 or a model of the Llama family.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Error, Result};
use clap::Parser;
use compute_demos::choice::Choice;
use compute_demos::cli::RunArgs;
use compute_demos::files::ModelFiles;
use compute_demos::generation::Generation;
use compute_demos::gguf::{self, Gguf};
use compute_demos::gpt2::{self, Gpt2};
use compute_demos::llama::{self, Llama};
use compute_demos::sampling_args::SamplingArgs;
use compute_demos::settings::Settings;
use compute_demos::text::tell;
use compute_demos::tokenizer::Tokenizer;
use compute_demos::weights::Weights;
use compute_dispatch::{ActivationRounding, Device};
use serde_json::json;

/// Continues a prompt, by default with the likeliest token each time, and prints the text as it comes
#[derive(Debug, Parser)]
#[command(name = "generate", version)]
struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// A GPT-2, Llama, Mistral or Qwen2 model: its id on the Hugging Face hub, a folder, or a GGUF file
    #[arg(
        long,
        value_name = "ID_OR_DIR_OR_GGUF",
        default_value = "openai-community/gpt2"
    )]
    model: String,
    /// How many tokens to add, unless the model ends the text sooner
    #[arg(long, value_name = "N", default_value_t = 24)]
    tokens: usize,
    /// Let products with quantised weights round their activations to 8 bits, which may be faster
    #[arg(long)]
    round_activations: bool,
    /// The start of the text
    prompt: String,
    #[command(flatten)]
    sampling: SamplingArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    args.run.run(|device| match Gguf::is_named_by(&args.model) {
        true => from_gguf(&args, device),
        false => from_safetensors(&args, device),
    })
}

fn from_gguf(args: &Args, device: &Device) -> Result<()> {
    let file = Gguf::open(args.model.as_ref())?;
    let config = llama::Config::from_gguf(&file)?;
    let text = Text::new(args, gguf::tokenizer(&file)?, gguf::generation(&file)?)?;
    let mut weights = Weights::from_gguf(file, device, args.run.dtype);
    if args.round_activations {
        weights = weights.with_rounding(ActivationRounding::Bits8);
    }
    run_llama(&text, &Llama::load(&config, &weights)?)
}

fn from_safetensors(args: &Args, device: &Device) -> Result<()> {
    let files = ModelFiles::new(&args.model)?;
    let settings = files.config(&[&["gpt2"][..], &llama::MODEL_TYPES].concat())?;
    // The weights are the largest download, so all that may be refused is read before them.
    let text = |settings: &Settings| {
        let generation = Generation::read(&files, settings)?;
        Text::new(args, Tokenizer::load(&files)?, generation)
    };
    let weights = || Weights::open(&files, "", device, args.run.dtype);
    if settings.need::<String>("model_type")? == "gpt2" {
        let settings = settings.with_default("eos_token_id", gpt2::END_OF_TEXT);
        let config = gpt2::Config::read(&settings)?;
        run_gpt2(&text(&settings)?, &Gpt2::load(&config, &weights()?)?)
    } else {
        let settings = llama::Config::with_defaults(settings)?;
        let config = llama::Config::read(&settings)?;
        run_llama(&text(&settings)?, &Llama::load(&config, &weights()?)?)
    }
}

fn run_gpt2(text: &Text, model: &Gpt2) -> Result<()> {
    let start = Instant::now();
    let mut decoder = model.decoder(&text.prompt, text.args.tokens, text.choice)?;
    text.print(start, || Ok((decoder.next_token()?, decoder.best_logit()?)))
}

fn run_llama(text: &Text, model: &Llama) -> Result<()> {
    let start = Instant::now();
    let mut decoder = llama::Decoder::start(model, &text.prompt, text.args.tokens, text.choice)?;
    text.print(start, || Ok((decoder.next_token()?, decoder.best_logit())))
}

/// A prompt's tokens, and all that turns those after it into text.
struct Text<'a> {
    args: &'a Args,
    prompt: Vec<u32>,
    tokenizer: tokenizers::Tokenizer,
    generation: Generation,
    choice: Choice,
}

impl<'a> Text<'a> {
    fn new(args: &'a Args, tokenizer: Tokenizer, generation: Generation) -> Result<Self> {
        let mut prompt = tokenizer.encode(&args.prompt)?;
        if prompt.is_empty() {
            prompt.push(generation.start()?);
        }
        Ok(Self {
            args,
            prompt,
            tokenizer: tokenizer.inner,
            choice: args.sampling.choice(&generation),
            generation,
        })
    }

    /// Prints the prompt, and then each token as it comes. `next` gives one, with the largest logit.
    fn print(&self, start: Instant, mut next: impl FnMut() -> Result<(u32, f32)>) -> Result<()> {
        let Self {
            args,
            prompt,
            tokenizer,
            generation,
            ..
        } = self;
        let mut out = io::stdout().lock();
        let mut show = |text: &str| match args.run.json {
            true => Ok(()),
            false => write!(out, "{text}").and_then(|()| out.flush()),
        };
        show(&args.prompt)?;
        // A token may end in the middle of a character, which the stream holds back.
        let mut stream = tokenizer.decode_stream(true);
        let mut decoded = 0;
        let mut piece_of = |token| -> Result<String> {
            let piece = stream
                .step(token)
                .map_err(Error::from_boxed)?
                .unwrap_or_default();
            decoded += piece.len();
            Ok(piece)
        };
        // Some tokenizers drop the space before a text's first word, so the stream starts earlier.
        prompt
            .iter()
            .try_for_each(|&token| piece_of(token).map(drop))?;

        let (mut new_tokens, mut times) = (Vec::new(), Vec::new());
        while new_tokens.len() < args.tokens {
            let (token, logit) = next()?;
            args.run.check_finite(&[logit])?;
            new_tokens.push(token);
            times.push(start.elapsed().as_secs_f64());
            show(&piece_of(token)?)?;
            if generation.ends_with(token) {
                break;
            }
        }
        let decode = |tokens: &[u32]| tokenizer.decode(tokens, true).map_err(Error::from_boxed);
        let whole = decode(&[&prompt[..], &new_tokens].concat())?;
        show(whole.get(decoded..).unwrap_or_default())?;
        if args.run.json {
            let text = decode(&new_tokens)?;
            write!(out, "{}", json!({"new_tokens": new_tokens, "text": text}))?;
        }
        writeln!(out)?;
        tell_speed(prompt.len(), &times);
        Ok(())
    }
}

/// `times` has the seconds from the start of the prompt to each new token.
fn tell_speed(prompt: usize, times: &[f64]) {
    let report = |what, count: usize, seconds: f64| {
        let speed = count as f64 / seconds;
        tell(format_args!(
            "{what}: {count} in {seconds:.3} s, {speed:.1} tokens a second"
        ));
    };
    if let (Some(first), Some(last)) = (times.first(), times.last()) {
        report("prompt tokens", prompt, *first);
        if times.len() > 1 {
            report("tokens after the first", times.len() - 1, last - first);
        }
    }
}
