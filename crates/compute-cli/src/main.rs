//! The `compute` program: inspect, check and benchmark devices.

mod bench;
mod case;
mod check;
mod findings;
mod info;
mod kernels;
mod out_of_memory;
mod quick;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Args, Parser};
use compute_conformance::Standard;
use compute_core::Device;

/// An error ends the program with status 2: bad input, or a device that is unavailable.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Inspect, check and benchmark compute devices.
#[derive(Parser)]
#[command(name = "compute", version)]
#[command(
    after_help = "Exit status: 0 fine, 1 a result is wrong, 2 bad input or an unavailable device."
)]
enum Command {
    /// List the devices, and say why any vendor's were not found
    Info(info::InfoArgs),
    /// Check every op against the reference
    Check(check::CheckArgs),
    /// Run a case file, and write it again with the result added
    Run(case::RunArgs),
    /// Say whether a case file's result is within the accuracy contract
    Judge(case::JudgeArgs),
    /// Time ops, beside a plain copy of the same bytes
    Bench(bench::BenchArgs),
    /// Compile the kernel families for an architecture, with no GPU
    Kernels(kernels::KernelsArgs),
}

#[derive(Args)]
struct DeviceArg {
    /// auto, cpu, reference, gpu, rocm, rocm:N, cuda or cuda:N; auto follows COMPUTE_DEVICE if it is set
    #[arg(long, default_value = "auto")]
    device: String,
}

impl DeviceArg {
    fn open(&self) -> Result<Device> {
        Ok(compute_dispatch::device(&self.device)?)
    }
}

#[derive(Args)]
struct StandardArg {
    /// Hold sums and products only to their worst-case bound, and not to the tight test
    #[arg(long)]
    worst_case: bool,
}

impl StandardArg {
    fn get(&self) -> Standard {
        if self.worst_case {
            Standard::WorstCase
        } else {
            Standard::Tight
        }
    }
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy)]
enum Verdict {
    Fine,
    Wrong,
}

fn main() -> ExitCode {
    out_of_memory::install();
    let verdict = match Command::parse() {
        Command::Info(args) => info::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Run(args) => case::run(&args),
        Command::Judge(args) => case::judge(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Kernels(args) => kernels::run(&args),
    };
    match verdict {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Wrong) => ExitCode::from(1),
        Err(error) => {
            note(format_args!("error: {error}"));
            ExitCode::from(2)
        }
    }
}

/// Writes a line to standard output. A reader that has left, as `head` does, is no error.
fn print(line: impl std::fmt::Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
fn note(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
