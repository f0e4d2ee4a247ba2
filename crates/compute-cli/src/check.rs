//! `compute check`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use clap::Args;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use compute_conformance::{Outcome, Report, Suite, op_names};
use compute_core::{DType, Device};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use crate::info::Description;
use crate::{DeviceArg, Result, Verdict, note, print};

/// The seconds between lines of progress, where there is no terminal to draw a bar on.
const PROGRESS_PERIOD: u64 = 10;

#[derive(Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    device: DeviceArg,
    /// Generate other cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Cases in all; every op and dtype gets at least one [default: 40 to 360 for each]
    #[arg(long, value_name = "N", value_parser = counts(1_000_000_000))]
    cases: Option<usize>,
    /// Check only these ops, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(op_names()))]
    op: Vec<String>,
    /// Check only these dtypes, separated by commas
    #[arg(long, value_delimiter = ',')]
    dtype: Vec<DType>,
    /// Threads that use the device at once [default: all cores]
    #[arg(long, value_name = "N", value_parser = counts(1024))]
    threads: Option<usize>,
    /// Where failures are saved as case files
    #[arg(long, value_name = "DIR", default_value = "compute-failures")]
    save: PathBuf,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

fn counts(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

pub(crate) fn run(args: &CheckArgs) -> Result<Verdict> {
    let device = args.device.open()?;
    let mut suite = Suite::new()
        .seed(args.seed)
        .ops(&args.op)
        .dtypes(args.dtype.iter().copied())
        .require_all(true)
        .save_failures(&args.save);
    if let Some(cases) = args.cases {
        suite = suite.cases(cases);
    }
    if let Some(threads) = args.threads {
        suite = suite.threads(threads);
    }
    let start = Instant::now();
    let report = run_showing_progress(&suite, &device)?;
    let seconds = start.elapsed().as_secs_f64();

    let description = Description::of_open(&device);
    if args.json {
        let results: Vec<_> = report.outcomes().iter().map(outcome_json).collect();
        print(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": device.id(),
            "info": description.to_json(),
            "seed": args.seed,
            "passed": report.passed(),
            "cases_passed": report.outcomes().iter().map(Outcome::cases_passed).sum::<usize>(),
            "seconds": seconds,
            "results": results,
        }))?;
    } else {
        let (version, os, arch) = (
            env!("CARGO_PKG_VERSION"),
            std::env::consts::OS,
            std::env::consts::ARCH,
        );
        print(format_args!(
            "compute {version} on {os} {arch}\n{description}\n"
        ))?;
        print(format_args!("{report}, in {seconds:.1} s"))?;
        if let Some(path) = report.failures().find_map(|failure| failure.path()) {
            let path = path.display();
            print(format_args!(
                "To replay: compute run {path} --device {device} -o out.safetensors"
            ))?;
        }
    }
    Ok(if report.passed() {
        Verdict::Fine
    } else {
        Verdict::Wrong
    })
}

fn run_showing_progress(suite: &Suite, device: &Device) -> Result<Report> {
    let style = ProgressStyle::with_template("checking {msg} {wide_bar} {pos}/{len} {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style);
    bar.set_message(device.id().to_owned());
    let (start, periods) = (Instant::now(), AtomicU64::new(0));
    let report = suite.run_with_progress(device, |done, total| {
        bar.set_length(total as u64);
        bar.inc(1);
        let period = start.elapsed().as_secs() / PROGRESS_PERIOD + 1;
        if bar.is_hidden() && periods.fetch_max(period, Ordering::Relaxed) < period {
            note(format_args!("checking {device}: {done} of {total} cases"));
        }
    });
    bar.finish_and_clear();
    Ok(report?)
}

fn outcome_json(outcome: &Outcome) -> Value {
    let failure = outcome.failure().map(|failure| {
        json!({
            "fault": failure.fault().name(),
            "explanation": failure.to_string(),
            "case_file": failure.path().map(|path| path.display().to_string()),
        })
    });
    json!({
        "op": outcome.op(),
        "dtype": outcome.dtype().name(),
        "cases_passed": outcome.cases_passed(),
        "passed": failure.is_none(),
        "error_at_worst_share": outcome.accuracy().error_at_worst_share(),
        "worst_share_of_bound": outcome.accuracy().worst_share(),
        "failure": failure,
    })
}
