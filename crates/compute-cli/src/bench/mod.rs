//! `compute bench`: times ops on random data, beside a plain copy of as many bytes.

mod arrangement;
pub mod brief;
mod catalogue;
mod conv;
mod layer;
mod matmul;
mod memory_bound;
mod quantized;
mod ranking;
mod scatter;
mod shape;
mod sweep;
mod timing;
mod verify;
mod workload;

use arrangement::Arrangement;
pub use catalogue::build;
use catalogue::workloads;
use compute_core::{DType, Device, DeviceKind, Op};
use rayon::prelude::*;
use serde_json::json;
use shape::Shape;
pub use timing::Operands;
use timing::{Effort, Timing};
use workload::{Request, Sliced, Workload};

use crate::{DeviceArg, Result, Verdict, note, print};

const CHECKED_AT_ONCE: usize = 12;
/// The least bytes of a sweep's tensors: on a CPU, and on a GPU, whose cache they must exceed.
const SWEPT_BYTES: [usize; 2] = [4 << 20, 64 << 20];

#[derive(clap::Args)]
pub struct BenchArgs {
    #[command(flatten)]
    device: DeviceArg,
    /// The ops to time, separated by commas [default: the main ones]
    #[arg(long, value_delimiter = ',', value_parser = workloads().map(|workload| workload.name).collect::<Vec<_>>())]
    op: Vec<String>,
    /// f32, f16, bf16 or f64; several are separated by commas
    #[arg(long, value_delimiter = ',', default_value = "f32")]
    dtype: Vec<DType>,
    /// RxC, or MxKxN or BxMxKxN for a matrix product; several are separated by commas. RoPE and
    /// the cache write take BATCHxTOKENSxHEADSxSIZE, attention KVHEADSxGROUPxQUERIESxKEYSxSIZE,
    /// an elementwise op, reduction, softmax or norm that is named any rank,
    /// top_k RxCxK, the scatters RxCxPLACES, and convolutions BxCxSIDExFILTERSxWINDOWxSTRIDE
    #[arg(long, value_delimiter = ',')]
    shape: Vec<Shape>,
    #[command(flatten)]
    arrangement: Arrangement,
    /// Time this many memory-bound ops with random shapes, permutations, broadcasts and axes
    #[arg(long, value_name = "N", conflicts_with_all = ["op", "shape", "permute", "broadcast", "axis"])]
    sweep: Option<u16>,
    /// Draw another sweep
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sweep")]
    seed: u64,
    /// Start each input this many elements into its buffer
    #[arg(long, default_value_t = 0, value_name = "ELEMENTS")]
    offset: u16,
    /// How many timings the median is taken of
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// Threads of the CPU backend [default: one for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &BenchArgs) -> Result<Verdict> {
    if let Some(threads) = args.threads {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.into())
            .build_global()?;
    }
    let device = args.device.open()?;
    let on_gpu = device.info().kind == DeviceKind::Gpu;
    // Everything is built first, so that a bad request is refused before any timing starts.
    let cases = match args.sweep {
        Some(count) => sweep::cases(
            count.into(),
            args.seed,
            &args.dtype,
            SWEPT_BYTES[usize::from(on_gpu)],
        ),
        None => cases(args, on_gpu)?,
    };
    let jobs = cases.iter().map(|case| Job::new(case, args.offset.into()));
    let jobs = jobs.collect::<compute_core::Result<Vec<_>>>()?;
    if on_gpu {
        // A first run of each job gets its kernels compiled, on all cores and not one after another.
        // One slice stands for a large job.
        jobs.par_iter().try_for_each(|job| {
            let op = match job.is_small() {
                true => job.op.clone(),
                false => job.workload.one_slice(&job.request)?,
            };
            Operands::random(&device, &op)?.run(&device, &op)
        })?;
    }
    if !args.json {
        print(format_args!("{device}: {}", device.info().name))?;
        print(format_args!(
            "{:18}{:6}{:20}{:>12}{:>12}  speed",
            "op", "dtype", "shape", "median us", "best us"
        ))?;
    }
    let effort = Effort::samples(args.samples.into());
    let mut verdict = Verdict::Fine;
    // The reference takes far longer over a job than a GPU does, so several are checked at once.
    let are_small = jobs.iter().all(Job::is_small);
    let at_once = if on_gpu && are_small {
        CHECKED_AT_ONCE
    } else {
        1
    };
    for jobs in jobs.chunks(at_once) {
        let timed = jobs
            .iter()
            .map(|job| timing::time(&device, &job.op, effort));
        let timed = timed.collect::<compute_core::Result<Vec<_>>>()?;
        let checked = jobs.par_iter().zip(timed).map(|(job, (timing, operands))| {
            verify::excess_error(job.workload, &job.request, &job.op, &operands)
                .map(|error| (job, timing, error))
        });
        for (job, timing, error) in checked.collect::<compute_core::Result<Vec<_>>>()? {
            match error {
                None => report(args, &device, job, timing)?,
                Some(error) => {
                    let (name, dtype, shape) = job.label();
                    note(format_args!(
                        "{name} {dtype} {shape}{} is wrong: its relative error is {error:.1e}",
                        job.request.arrangement
                    ));
                    verdict = Verdict::Wrong;
                }
            }
        }
    }
    Ok(verdict)
}

fn report(args: &BenchArgs, device: &Device, job: &Job<'_>, timing: Timing) -> Result<()> {
    let ((name, dtype, shape), op) = (job.label(), &job.op);
    let effort = Effort::samples(args.samples.into());
    let mut row = json!({
        "op": name, "dtype": dtype.name(), "shape": shape.to_string(), "device": device.id(),
        "median_us": timing.median, "best_us": timing.best,
    });
    let arrangement = job.request.arrangement;
    if arrangement != Arrangement::PLAIN {
        row["permute"] = json!(arrangement.permute);
        row["broadcast"] = json!(arrangement.broadcast);
        row["axis"] = json!(arrangement.axis);
    }
    let operations = match op {
        Op::Matmul(matmul) => Some(timing::operations(matmul)),
        // A few rows are bound by reading the weights.
        Op::QuantizedMatmul(op) if op.m() > 8 => {
            Some(2.0 * op.y().layout().len() as f64 * op.k() as f64)
        }
        Op::Conv(op) => conv::operations(op),
        Op::Attention(attention) => layer::operations(attention),
        _ => None,
    };
    let speed = if let Some(operations) = operations {
        let gflops = operations / timing.median / 1e3;
        row["gflops"] = gflops.into();
        format!("{gflops:.1} GFLOP/s")
    } else {
        let bytes = timing::bytes_moved(op);
        let copy = timing::time_copy(device, bytes, effort)?;
        row["copy_us"] = copy.into();
        format!(
            "{:.1} GB/s, {:.0}% of a copy",
            bytes as f64 / timing.median / 1e3,
            100.0 * copy / timing.median
        )
    };
    if args.json {
        print(row)?;
    } else {
        print(format_args!(
            "{name:18}{dtype:6}{shape:20}{:12.2}{:12.2}  {speed}{arrangement}",
            timing.median, timing.best
        ))?;
    }
    Ok(())
}

struct Case {
    workload: &'static Workload,
    dtype: DType,
    shape: Vec<usize>,
    arrangement: Arrangement,
}

struct Job<'a> {
    workload: &'static Workload,
    request: Request<'a>,
    op: Op,
}

impl<'a> Job<'a> {
    fn new(case: &'a Case, offset: usize) -> compute_core::Result<Self> {
        let &Case {
            workload,
            dtype,
            ref shape,
            ref arrangement,
        } = case;
        arrangement.check(shape)?;
        let request = Request {
            dtype,
            shape,
            offset,
            arrangement,
        };
        Ok(Self {
            workload,
            request,
            op: (workload.build)(&request)?,
        })
    }

    /// Whether the operands of a dozen like it fit any card.
    fn is_small(&self) -> bool {
        timing::bytes_moved(&self.op) <= 400 << 20
    }

    fn label(&self) -> (&'static str, DType, Shape) {
        let Request { dtype, shape, .. } = self.request;
        (self.workload.name, dtype, Shape(shape.to_vec()))
    }
}

/// Those that the options name.
fn cases(args: &BenchArgs, on_gpu: bool) -> Result<Vec<Case>> {
    let is_arranged = &args.arrangement != Arrangement::PLAIN;
    let named = |workload: &Workload| args.op.iter().any(|name| name == workload.name);
    let mut cases = Vec::new();
    let mut unused: Vec<&Shape> = args.shape.iter().collect();
    for workload in workloads().filter(|&it| named(it) || (args.op.is_empty() && it.by_default)) {
        let takes_any = workload.sliced == Sliced::Largest && (named(workload) || is_arranged);
        if is_arranged && !takes_any && named(workload) {
            return Err(format!(
                "{} takes no --permute, --broadcast or --axis",
                workload.name
            )
            .into());
        } else if is_arranged && !takes_any {
            continue;
        }
        // Beside ops that take a shape of that rank, such as MxKxN, it is theirs.
        let is_claimed =
            |rank| workloads().any(|other| named(other) && other.ranks.contains(&rank));
        let fits = |shape: &Shape| {
            workload.ranks.contains(&shape.0.len()) || takes_any && !is_claimed(shape.0.len())
        };
        unused.retain(|shape| !fits(shape));
        let usual = if on_gpu {
            workload.gpu_shape
        } else {
            workload.cpu_shape
        };
        let shapes: Vec<&[usize]> = match &args.shape[..] {
            [] => vec![usual],
            given => given
                .iter()
                .filter(|shape| fits(shape))
                .map(|shape| &shape.0[..])
                .collect(),
        };
        if shapes.is_empty() && named(workload) {
            return Err(format!(
                "{} needs a shape like {}",
                workload.name,
                Shape(usual.to_vec())
            )
            .into());
        }
        for &dtype in &args.dtype {
            for &shape in &shapes {
                let (shape, arrangement) = (shape.to_vec(), args.arrangement.clone());
                cases.push(Case {
                    workload,
                    dtype,
                    shape,
                    arrangement,
                });
            }
        }
    }
    match unused.first() {
        Some(shape) => {
            Err(format!("no chosen op takes the shape {shape}; write RxC or MxKxN").into())
        }
        None => Ok(cases),
    }
}
