//! `compute run` and `compute judge`.

use std::path::{Path, PathBuf};

use clap::Args;
use compute_conformance::{CaseFile, Fault, FileError};

use crate::{DeviceArg, Result, Verdict, print};

#[derive(Args)]
pub(crate) struct RunArgs {
    /// A case file. One that `check` saved is also checked again
    case: PathBuf,
    #[command(flatten)]
    device: DeviceArg,
    /// Where to write the case with `y` added
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Args)]
pub(crate) struct JudgeArgs {
    /// A case file that holds a result, `y`
    case: PathBuf,
}

pub(crate) fn run(args: &RunArgs) -> Result<Verdict> {
    let mut file = CaseFile::open(&args.case).map_err(|error| name_file(&args.case, error))?;
    let device = args.device.open()?;
    let is_replay = file.metadata("failure").is_some();
    let mut checked = match file.run(&device) {
        Err(failure) if failure.fault() == Fault::Error && !is_replay => {
            return Err(failure.into());
        }
        other => other,
    };
    if checked.is_ok() {
        file.save(&args.output)?;
        let (case, output) = (file.case(), args.output.display());
        print(format_args!("ran {case} on {device}, and wrote {output}"))?;
    }
    if checked.is_ok() && is_replay {
        checked = file.case().check(&device).map(drop);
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
    let judged = CaseFile::open(&args.case).and_then(|file| file.judge());
    match judged.map_err(|error| name_file(&args.case, error))? {
        Ok(accuracy) => print(format_args!("passed: {accuracy}")).map(|()| Verdict::Fine),
        Err(failure) if failure.fault() == Fault::Error => Err(failure.into()),
        Err(failure) => print(format_args!("FAILED: {failure}")).map(|()| Verdict::Wrong),
    }
}

fn name_file(path: &Path, error: FileError) -> String {
    match error {
        FileError::Io { .. } => error.to_string(),
        _ => format!("{}: {error}", path.display()),
    }
}
