//! What the two programs' command lines share.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use compute_dispatch::{DType, Device};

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
}

fn dtype_parser() -> impl TypedValueParser<Value = DType> {
    PossibleValuesParser::new(["f32", "f16", "bf16"]).try_map(|name| name.parse::<DType>())
}

impl RunArgs {
    /// Runs `program` on the device, and reports its failure.
    pub fn run(&self, program: impl FnOnce(&Device) -> Result<()>) -> ExitCode {
        let device = compute_dispatch::device(&self.device).map_err(Into::into);
        let Err(error) = device.and_then(|device| program(&device)) else {
            return ExitCode::SUCCESS;
        };
        // A reader that has seen enough, such as `head`, is no failure.
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    }
}
