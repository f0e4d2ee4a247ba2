//! Continues a text with GPT-2.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Error, Result};
use clap::Parser;
use compute_demos::cli::RunArgs;
use compute_demos::files::ModelFiles;
use compute_demos::generation::Generation;
use compute_demos::gpt2::{self, Gpt2};
use compute_demos::tokenizer::Tokenizer;
use compute_demos::weights::Weights;
use compute_dispatch::Device;
use serde_json::json;

/// Continues a prompt with the likeliest token each time, and prints the text as it comes
#[derive(Debug, Parser)]
#[command(name = "generate", version)]
struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// A GPT-2 model: its id on the Hugging Face hub, or a folder
    #[arg(
        long,
        value_name = "ID_OR_DIR",
        default_value = "openai-community/gpt2"
    )]
    model: String,
    /// How many tokens to add, unless the model ends the text sooner
    #[arg(long, value_name = "N", default_value_t = 24)]
    tokens: usize,
    /// The start of the text
    prompt: String,
}

fn main() -> ExitCode {
    let args = Args::parse();
    args.run.run(|device| generate(&args, device))
}

fn generate(args: &Args, device: &Device) -> Result<()> {
    let files = ModelFiles::new(&args.model)?;
    let settings = files
        .config("gpt2")?
        .with_default("eos_token_id", gpt2::END_OF_TEXT);
    let config = gpt2::Config::read(&settings)?;
    let (generation, tokenizer) = (
        Generation::read(&files, &settings)?,
        Tokenizer::load(&files)?,
    );
    let mut prompt = tokenizer.encode(&args.prompt)?;
    if prompt.is_empty() {
        prompt.push(generation.start()?);
    }
    let model = Gpt2::load(&config, &Weights::open(&files, "", device, args.run.dtype)?)?;
    let mut decoder = model.decoder(&prompt, args.tokens)?;
    let mut next_token = || {
        let token = decoder.next_token()?;
        args.run.check_finite(&[decoder.best_logit()?])?;
        Ok(token)
    };
    print_text(args, &tokenizer.inner, &generation, &mut next_token)
}

/// Prints the prompt, and then each token as it comes.
fn print_text(
    args: &Args,
    tokenizer: &tokenizers::Tokenizer,
    generation: &Generation,
    next_token: &mut dyn FnMut() -> Result<u32>,
) -> Result<()> {
    let mut out = io::stdout().lock();
    let mut show = |text: &str| match args.run.json {
        true => Ok(()),
        false => write!(out, "{text}").and_then(|()| out.flush()),
    };
    show(&args.prompt)?;
    // A token may end in the middle of a character, which the stream holds back.
    let mut stream = tokenizer.decode_stream(true);
    let mut new_tokens = Vec::new();
    let mut shown = 0;
    while new_tokens.len() < args.tokens {
        let token = next_token()?;
        new_tokens.push(token);
        let piece = stream
            .step(token)
            .map_err(Error::from_boxed)?
            .unwrap_or_default();
        show(&piece)?;
        shown += piece.len();
        if generation.ends_with(token) {
            break;
        }
    }
    let text = tokenizer
        .decode(&new_tokens, true)
        .map_err(Error::from_boxed)?;
    show(text.get(shown..).unwrap_or_default())?;
    if args.run.json {
        write!(out, "{}", json!({"new_tokens": new_tokens, "text": text}))?;
    }
    Ok(writeln!(out)?)
}
