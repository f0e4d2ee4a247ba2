//! `compute check`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use clap::Args;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use compute_conformance::{Report, Suite, op_names};
use compute_core::{DType, Device};
use compute_gpu::{kernel_stats, vendor_blas, with_own_gemm};
use indicatif::{ProgressBar, ProgressStyle};

use crate::bench::brief::Timings;
use crate::findings::{Extras, Findings, Table};
use crate::info::Description;
use crate::quick::{self, Coverage, Replay};
use crate::{DeviceArg, Result, StandardArg, Verdict, note, print};

/// The seconds between lines of progress, where there is no terminal to draw a bar on.
const PROGRESS_PERIOD: u64 = 10;

#[derive(Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    device: DeviceArg,
    /// Reach every kind of kernel with few compiles, then time a few ops: the report for a bug
    #[arg(long, conflicts_with_all = ["cases", "op", "dtype"])]
    quick: bool,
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
    #[command(flatten)]
    standard: StandardArg,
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
        .standard(args.standard.get())
        .save_failures(&args.save);
    if let Some(cases) = args.cases {
        suite = suite.cases(cases);
    }
    if let Some(threads) = args.threads {
        suite = suite.threads(threads);
    }
    let findings = if args.quick {
        check_quickly(args, &device, &suite)?
    } else {
        let start = Instant::now();
        let report = run_showing_progress(&suite, &device)?;
        let tables = vec![Table::new(None, false, report, start)];
        let extras = None;
        Findings { tables, extras }
    };

    let description = Description::of_open(&device).with_installation();
    if args.json {
        print(findings.to_json(args.seed, &device, &description))?;
    } else {
        findings.print(&device, &description)?;
    }
    Ok(if findings.passed() {
        Verdict::Fine
    } else {
        Verdict::Wrong
    })
}

fn check_quickly(args: &CheckArgs, device: &Device, suite: &Suite) -> Result<Findings> {
    let mut tables = Vec::new();
    for part in quick::choose(device, suite.clone())? {
        let (start, suite) = (Instant::now(), suite.clone().only(part.cases));
        let forced = part.own_gemm && vendor_blas(device).is_some();
        let report = if forced {
            // The same cases may fail on the vendor's BLAS too, and their files have the same names.
            let suite = suite.save_failures(args.save.join("own-gemm"));
            with_own_gemm(device, || run_showing_progress(&suite, device))
        } else {
            run_showing_progress(&suite, device)
        };
        tables.push(Table::new(Some(part.title), forced, report?, start));
    }
    let replay = Replay::check(device);
    let coverage = Coverage::of(device, &tables[0].report);
    let timings = Timings::take(device);
    let modules = kernel_stats(device)
        .ok()
        .map(|stats| stats.compiled + stats.from_disk);
    let extras = Some(Extras {
        replay,
        coverage,
        timings,
        modules,
    });
    Ok(Findings { tables, extras })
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
