//! What the two programs' command lines share.

use std::io;
use std::process::ExitCode;

use anyhow::{Error, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use compute_conformance::{Checked, checked};
use compute_dispatch::{DType, Device};

use crate::text::tell;

/// Where and how a model runs.
#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// auto, cpu, reference, gpu, rocm:N or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// The dtype of the weights and activations
    #[arg(long, default_value = "f32", value_parser = dtype_parser())]
    pub dtype: DType,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Compare every op with the reference as it runs, and stop at the first that is wrong
    #[arg(long)]
    check: bool,
}

fn dtype_parser() -> impl TypedValueParser<Value = DType> {
    PossibleValuesParser::new(["f32", "f16", "bf16"]).try_map(|name| name.parse::<DType>())
}

impl RunArgs {
    /// Refuses a result with a NaN or an infinity. The weights are finite, so something overflowed.
    pub fn check_finite(&self, values: &[f32]) -> Result<()> {
        let advice = if self.dtype == DType::F16 {
            "; try --dtype f32"
        } else {
            ""
        };
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "the model's result is NaN or infinite, since a value overflows {}{advice}",
            self.dtype
        );
        Ok(())
    }

    /// Runs `program` on the device. The status is 1 if an op was wrong, and 2 for other failures.
    pub fn run(&self, program: impl FnOnce(&Device) -> Result<()>) -> ExitCode {
        crate::out_of_memory::install();
        let device = match compute_dispatch::device(&self.device) {
            Ok(device) if self.check => checked(&device),
            Ok(device) => device,
            Err(error) => return fail(&error.into(), 2),
        };
        let result = program(&device);
        match (result, device.backend::<Checked>()) {
            (Err(error), Some(checker)) if checker.first_failure().is_some() => fail(&error, 1),
            (Err(error), _) if !is_closed_pipe(&error) => fail(&error, 2),
            (_, Some(checker)) => {
                let count = checker.ops_checked();
                tell(format_args!("{count} ops agree with the reference"));
                ExitCode::SUCCESS
            }
            (_, None) => ExitCode::SUCCESS,
        }
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn is_closed_pipe(error: &Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

fn fail(error: &Error, status: u8) -> ExitCode {
    tell(format_args!("error: {error:#}"));
    ExitCode::from(status)
}
