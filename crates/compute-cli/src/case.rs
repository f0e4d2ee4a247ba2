//! `compute run` and `compute judge`.

use std::path::{Path, PathBuf};

use clap::Args;
use compute_conformance::{Accuracy, CaseFile, Failure, Fault, FileError};
use serde_json::{Value, json};

use crate::{DeviceArg, Result, StandardArg, Verdict, print};

#[derive(Args)]
pub(crate) struct RunArgs {
    /// A case file. One that `check` saved is also checked again
    case: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    standard: StandardArg,
    /// Where to write the case with `y` added
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Args)]
pub(crate) struct JudgeArgs {
    /// A case file that holds a result, `y`
    case: PathBuf,
    #[command(flatten)]
    standard: StandardArg,
    /// Print the verdict as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &RunArgs) -> Result<Verdict> {
    let file = CaseFile::open(&args.case).map_err(|error| name_file(&args.case, error))?;
    let device = args.device.open()?;
    let replayed = file.metadata("failure").map(|_| file.case().clone());
    let (case, output) = (file.case().to_string(), args.output.display());
    let mut checked = match file.run_and_save(&device, &args.output)? {
        Err(failure) if failure.fault() == Fault::Error && replayed.is_none() => {
            return Err(failure.into());
        }
        other => other,
    };
    if checked.is_ok() {
        print(format_args!("ran {case} on {device}, and wrote {output}"))?;
    }
    if let (Ok(()), Some(case)) = (&checked, replayed) {
        checked = case.check_by(&device, args.standard.get()).map(drop);
        if checked.is_ok() {
            print("the saved failure did not recur")?;
        }
    }
    match checked {
        Ok(()) => Ok(Verdict::Fine),
        Err(failure) => print(format_args!("FAILED: {failure}")).map(|()| Verdict::Wrong),
    }
}

pub(crate) fn judge(args: &JudgeArgs) -> Result<Verdict> {
    let named = |error| name_file(&args.case, error);
    let file = CaseFile::open(&args.case).map_err(named)?;
    let judged = match file.judge_by(args.standard.get()).map_err(named)? {
        Err(failure) if failure.fault() == Fault::Error => return Err(failure.into()),
        other => other,
    };
    match &judged {
        _ if args.json => print(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "op": file.case().op().name(),
            "worst_case": args.standard.worst_case,
            "passed": judged.is_ok(),
            "accuracy": judged.as_ref().ok().map(accuracy_json),
            "failure": judged.as_ref().err().map(failure_json),
        }))?,
        Ok(accuracy) => print(format_args!("passed: {accuracy}"))?,
        Err(failure) => print(format_args!("FAILED: {failure}"))?,
    }
    Ok(judged.map_or(Verdict::Wrong, |_| Verdict::Fine))
}

fn accuracy_json(accuracy: &Accuracy) -> Value {
    json!({
        "elements": accuracy.elements(),
        "unjudged": accuracy.unjudged(),
        "worst_share_of_bound": accuracy.worst_share(),
        "error_at_worst_share": accuracy.error_at_worst_share(),
        "worst_share_of_tight_limit": accuracy.tight_share(),
        "bound_too_wide": accuracy.is_bound_too_wide(),
    })
}

fn failure_json(failure: &Failure) -> Value {
    json!({
        "fault": failure.fault().name(),
        "explanation": failure.to_string(),
        "largest_error": failure.largest_error(),
        "relative_error": failure.relative_error(),
        "likely_cause": failure.likely_cause(),
    })
}

fn name_file(path: &Path, error: FileError) -> String {
    match error {
        FileError::Io { .. } => error.to_string(),
        _ => format!("{}: {error}", path.display()),
    }
}
