//! Turns texts into vectors, or finds the lines of a file that are nearest to them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use compute_demos::bert::Bert;
use compute_demos::cli::RunArgs;
use compute_demos::files::{ModelFiles, encode};
use compute_dispatch::{DType, Device, Tensor};
use indicatif::ProgressBar;
use serde_json::json;
use tokenizers::Tokenizer;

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
}

fn main() -> ExitCode {
    let args = Args::parse();
    args.run.run(|device| {
        let corpus = args.search.as_deref().map(read_text).transpose()?;
        let files = ModelFiles(&args.model);
        let config = files.config("bert")?;
        let mut embedder = Embedder {
            device: device.clone(),
            tokenizer: files.tokenizer()?,
            model: Bert::load(&config, &files.weights(device, args.run.dtype)?)?,
        };
        let texts: Vec<_> = (1..).zip(args.texts.iter().map(String::as_str)).collect();
        let vectors = embedder.embed("text", &texts)?;
        match corpus {
            Some(corpus) => search(&args, &mut embedder, &vectors, &corpus),
            None => print_vectors(&vectors, args.run.json),
        }
    })
}

fn read_text(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Embedder {
    /// A row on the device for each numbered text. An error calls a text by `noun` and its number.
    fn embed(&mut self, noun: &str, texts: &[(usize, &str)]) -> Result<Tensor> {
        let mut encoded = Vec::new();
        for (row, &(number, text)) in (0u32..).zip(texts) {
            let tokens = encode(&self.tokenizer, text)?;
            let fits = self.model.check_length(tokens.len());
            fits.with_context(|| format!("cannot embed {noun} {number}"))?;
            encoded.push((row, tokens));
        }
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

fn print_vectors(vectors: &Tensor, as_json: bool) -> Result<()> {
    let values = vectors.to_vec::<f32>()?;
    let rows: Vec<&[f32]> = values.chunks(vectors.shape()[1]).collect();
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&rows)?)?);
    }
    for row in rows {
        let numbers: Vec<String> = row.iter().map(f32::to_string).collect();
        writeln!(out, "{}", numbers.join(" "))?;
    }
    Ok(())
}

/// The vectors stay on the device; only each query's scores come back.
fn search(args: &Args, embedder: &mut Embedder, queries: &Tensor, corpus: &str) -> Result<()> {
    let numbered = (1..).zip(corpus.lines());
    let lines: Vec<_> = numbered
        .filter(|(_, line)| !line.trim().is_empty())
        .collect();
    let vectors = embedder.embed("line", &lines)?;
    let mut out = io::stdout().lock();
    let mut answers = Vec::new();
    for (index, query) in args.texts.iter().enumerate() {
        let scores = vectors.matmul(&queries.index_axis(0, index)?)?;
        let mut ranked: Vec<_> = scores.to_vec::<f32>()?.into_iter().zip(&lines).collect();
        ranked.sort_by(|(first, _), (second, _)| second.total_cmp(first));
        ranked.truncate(args.top);
        if args.run.json {
            let hits = ranked
                .iter()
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
