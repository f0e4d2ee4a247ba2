//! Turns texts into vectors, or finds the lines of a file that are nearest to them.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use compute_demos::bert::{self, Bert};
use compute_demos::cli::RunArgs;
use compute_demos::files::ModelFiles;
use compute_demos::sentence::{Prompts, Sentence};
use compute_demos::text;
use compute_demos::tokenizer::{self, Tokenizer};
use compute_demos::weights::Weights;
use compute_dispatch::{DType, Device, SortOrder, Tensor};
use indicatif::ProgressBar;
use serde_json::json;

/// Prints a unit vector for each text; or, with --search, the lines nearest to it
#[derive(Debug, Parser)]
#[command(name = "embed", version)]
struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// A BERT model: its id on the Hugging Face hub, or a folder
    #[arg(
        long,
        value_name = "ID_OR_DIR",
        default_value = "sentence-transformers/all-MiniLM-L6-v2"
    )]
    model: String,
    /// Take each text as a query against the lines of this file
    #[arg(long, value_name = "FILE")]
    search: Option<PathBuf>,
    /// How many lines to print for a query
    #[arg(long, value_name = "N", default_value_t = 5, requires = "search")]
    top: usize,
    /// Cut long texts at the model's max_seq_length, as sentence-transformers does
    #[arg(long)]
    truncate: bool,
    /// The texts, or the queries
    #[arg(value_name = "TEXT", required = true)]
    texts: Vec<String>,
}

/// The most tokens in a batch, padding included. It bounds the memory of the activations.
const BATCH_TOKENS: usize = 8192;

struct Embedder {
    device: Device,
    tokenizer: Tokenizer,
    model: Bert,
    /// The tokens at which the model's settings would cut a text, and the name of that setting.
    cut: (usize, &'static str),
}

/// Texts with their numbers, from 1.
type Numbered<'a> = [(usize, &'a str)];

fn main() -> ExitCode {
    let args = Args::parse();
    args.run.run(|device| {
        let corpus = args.search.as_deref().map(text::read).transpose()?;
        let lines = corpus.as_deref().map(numbered_lines).transpose()?;
        let (mut embedder, prompts) = Embedder::load(&args, device)?;
        let texts: Vec<_> = (1..).zip(args.texts.iter().map(String::as_str)).collect();
        let Some(lines) = lines else {
            return print_vectors(&embedder.embed("text", &prompts.plain, &texts)?, &args.run);
        };
        let queries = embedder.embed("text", &prompts.query, &texts)?;
        let vectors = embedder.embed("line", &prompts.document, &lines)?;
        search(&args, &queries, &vectors, &lines)
    })
}

/// The lines that are not blank. One that is far too long is refused before the model is loaded.
fn numbered_lines(corpus: &str) -> Result<Vec<(usize, &str)>> {
    let numbered = (1..).zip(text::lines(corpus));
    let check = |(number, line)| {
        tokenizer::check_size(line).with_context(|| format!("cannot embed line {number}"))?;
        Ok((number, line))
    };
    numbered
        .filter(|(_, line)| !line.trim().is_empty())
        .map(check)
        .collect()
}

impl Embedder {
    fn load(args: &Args, device: &Device) -> Result<(Self, Prompts)> {
        let files = ModelFiles::new(&args.model)?;
        let config = bert::Config::read(&files.config(&["bert"])?)?;
        let mut tokenizer = Tokenizer::load(&files)?;
        let sentence = Sentence::read(&files, device, config.width)?;
        let model = Bert::load(&config, &Weights::open(&files, "", device, args.run.dtype)?)?;
        let cut = match sentence.max_seq_length {
            Some(length) => (length, "max_seq_length"),
            None => (
                tokenizer.model_max_length()?.unwrap_or(usize::MAX),
                "model_max_length",
            ),
        };
        if sentence.do_lower_case {
            tokenizer.lower_case()?;
        }
        if args.truncate {
            tokenizer.truncate(cut.0.min(model.context()))?;
        }
        let embedder = Self {
            device: device.clone(),
            tokenizer,
            model: model.with_head(sentence.head),
            cut,
        };
        Ok((embedder, sentence.prompts))
    }

    /// Each text's row and tokens. A message calls a text by `noun` and its number.
    fn encode(&self, noun: &str, prompt: &str, texts: &Numbered) -> Result<Vec<(u32, Vec<u32>)>> {
        let (mut encoded, mut long) = (Vec::new(), Vec::new());
        let (most, setting) = self.cut;
        for (row, &(number, text)) in (0u32..).zip(texts) {
            let failure = || format!("cannot embed {noun} {number}");
            let tokens = self
                .tokenizer
                .encode(&format!("{prompt}{text}"))
                .with_context(failure)?;
            self.model
                .check_length(tokens.len())
                .with_context(failure)?;
            long.extend((tokens.len() > most).then_some(number));
            encoded.push((row, tokens));
        }
        if let Some(first) = long.first() {
            text::tell(format_args!(
                "warning: {} {noun}(s), from {noun} {first} on, pass the model's `{setting}` of \
                 {most} tokens and are embedded whole; --truncate cuts them there",
                long.len()
            ));
        }
        Ok(encoded)
    }

    /// A row on the device for each text, with `prompt` before it.
    fn embed(&mut self, noun: &str, prompt: &str, texts: &Numbered) -> Result<Tensor> {
        let mut encoded = self.encode(noun, prompt, texts)?;
        // Texts of like length share a batch, so that little of it is padding.
        encoded.sort_by_key(|(_, tokens)| std::cmp::Reverse(tokens.len()));

        let rows = |count| Tensor::zeros(&self.device, DType::F32, &[count, self.model.width()]);
        let (sorted, vectors) = (rows(texts.len())?, rows(texts.len())?);
        let (order, tokens): (Vec<u32>, Vec<&[u32]>) = encoded
            .iter()
            .map(|(row, tokens)| (row, &tokens[..]))
            .unzip();
        let bar = ProgressBar::new(texts.len() as u64);
        let mut done = 0;
        while let Some(longest) = tokens.get(done) {
            let count = (BATCH_TOKENS / longest.len()).clamp(1, tokens.len() - done);
            let out = sorted.narrow(0, done, count)?;
            self.model.embed_into(&tokens[done..done + count], &out)?;
            done += count;
            bar.inc(count as u64);
        }
        bar.finish_and_clear();
        let order = Tensor::from_slice(&self.device, &order, &[order.len()])?;
        sorted.scatter_rows_into(&order, &vectors)?;
        Ok(vectors)
    }
}

fn print_vectors(vectors: &Tensor, run: &RunArgs) -> Result<()> {
    let values = vectors.to_vec::<f32>()?;
    run.check_finite(&values)?;
    let rows: Vec<&[f32]> = values.chunks(vectors.shape()[1]).collect();
    let mut out = io::stdout().lock();
    if run.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&rows)?)?);
    }
    for row in rows {
        let numbers: Vec<String> = row.iter().map(f32::to_string).collect();
        writeln!(out, "{}", numbers.join(" "))?;
    }
    Ok(())
}

/// The vectors stay on the device; only each query's best scores come back.
fn search(args: &Args, queries: &Tensor, vectors: &Tensor, lines: &Numbered) -> Result<()> {
    let mut out = io::stdout().lock();
    let mut answers = Vec::new();
    for (index, query) in args.texts.iter().enumerate() {
        let scores = vectors.matmul(&queries.index_axis(0, index)?)?;
        // NaN is the greatest, so it shows among these if any line has it.
        let best = scores.top_k(args.top.min(lines.len()), 0, SortOrder::Descending)?;
        let scores = best.values.to_vec::<f32>()?;
        args.run.check_finite(&scores)?;
        let rows = best.indices.to_vec::<i64>()?;
        let ranked = scores
            .into_iter()
            .zip(rows.into_iter().map(|row| lines[row as usize]));
        if args.run.json {
            let hits = ranked
                .map(|(score, (line, text))| json!({"line": line, "score": score, "text": text}));
            answers.push(hits.collect::<Vec<_>>());
            continue;
        }
        writeln!(out, "{query}")?;
        for (score, (line, text)) in ranked {
            writeln!(out, "{score:7.3} {line:6}  {text}")?;
        }
    }
    if args.run.json {
        writeln!(out, "{}", json!(answers))?;
    }
    Ok(())
}
