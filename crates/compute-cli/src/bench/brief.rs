//! The few timings that end `compute check --quick`: ops beside a copy, and our own GEMM beside the
//! vendor's.

use std::fmt;
use std::time::Duration;

use compute_core::{DType, Device, Op, Result};
use compute_gpu::survey::{self, Needs};
use compute_gpu::{vendor_blas, with_own_gemm};
use serde_json::{Value, json};

use super::catalogue::{build, named};
use super::shape::Shape;
use super::timing::{self, Effort, Operands};
use super::verify;
use super::workload::Request;

/// A product of 128^3 that takes longer runs at under 14 GFLOP/s, which no real GPU does.
const SLOW_PRODUCT: Duration = Duration::from_micros(300);

/// How large the timed ops are.
#[derive(Clone, Copy)]
struct Scale {
    /// That of a product's matrices.
    side: usize,
    /// Those of any other op, each of [`WIDTH`] elements.
    rows: usize,
    effort: Effort,
}

const WIDTH: usize = 4096;

/// For the simulator and the reference, whose figures say nothing.
const TOKEN: Scale = Scale {
    side: 128,
    rows: 8,
    effort: Effort {
        samples: 1,
        most_sets: 1,
    },
};

impl Scale {
    fn full(device: &Device) -> Self {
        let (side, rows) = match &device.info().gpu {
            None => (512, 128),
            Some(gpu) if gpu.integrated => (2048, 4096),
            Some(_) => (4096, 4096),
        };
        let effort = Effort::samples(5);
        Self { side, rows, effort }
    }

    fn for_speed_of(device: &Device) -> Result<Self> {
        let op = probe()?;
        let operands = Operands::random(device, &op)?;
        let mut best = Duration::MAX;
        for _ in 0..5 {
            best = best.min(with_own_gemm(device, || {
                device.time(|| operands.run(device, &op))
            })?);
        }
        Ok(if best > SLOW_PRODUCT {
            TOKEN
        } else {
            Self::full(device)
        })
    }

    fn jobs(self) -> [Job; 8] {
        let Self { side, rows, .. } = self;
        let job = |name, dtype, shape: &[usize]| Job {
            name,
            dtype,
            shape: Shape(shape.into()),
        };
        [
            job("gelu_erf", DType::BF16, &[rows, WIDTH]),
            job("layer_norm", DType::BF16, &[rows, WIDTH]),
            job("softmax", DType::F32, &[rows, WIDTH]),
            job("matmul", DType::F32, &[side; 3]),
            job("matmul", DType::F16, &[side; 3]),
            job("matmul_nk", DType::BF16, &[side; 3]),
            job("matmul_nk", DType::BF16, &[16, side, side]),
            job("matmul_nk", DType::BF16, &[1, side, side]),
        ]
    }
}

fn probe() -> Result<Op> {
    build("matmul", DType::F32, &[TOKEN.side; 3])
}

fn run_once(device: &Device, op: &Op) -> Result<()> {
    Operands::random(device, op)?.run(device, op)
}

/// The kernels that the timings need, at each scale that they may have.
pub fn needs(device: &Device) -> Result<Vec<Needs>> {
    let at = |scale: Scale| {
        survey::needs(device, |stand_in| {
            with_own_gemm(device, || run_once(stand_in, &probe()?))?;
            for job in scale.jobs() {
                let op = job.op()?;
                run_once(stand_in, &op)?;
                with_own_gemm(device, || run_once(stand_in, &op))?;
                for copy in timing::copies(timing::bytes_moved(&op))? {
                    run_once(stand_in, &copy)?;
                }
            }
            Ok(())
        })
    };
    [TOKEN, Scale::full(device)].into_iter().map(at).collect()
}

struct Job {
    name: &'static str,
    dtype: DType,
    shape: Shape,
}

/// Microseconds.
struct Measured {
    ours: f64,
    /// A copy of as many bytes, or the vendor's BLAS if a product like this goes to it.
    peer: Option<(String, f64)>,
    speed: String,
}

enum Failure {
    Wrong(String),
    NotRun(compute_core::Error),
}

impl From<compute_core::Error> for Failure {
    fn from(error: compute_core::Error) -> Self {
        Self::NotRun(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wrong(detail) => write!(f, "WRONG: {detail}"),
            Self::NotRun(error) => write!(f, "not timed: {error}"),
        }
    }
}

impl Job {
    fn op(&self) -> Result<Op> {
        build(self.name, self.dtype, &self.shape.0)
    }

    fn measure(&self, device: &Device, effort: Effort) -> Result<Measured, Failure> {
        let op = self.op()?;
        let time = |whose: &str| {
            let (timing, operands) = timing::time(device, &op, effort)?;
            let request = Request::new(self.dtype, &self.shape.0);
            match verify::excess_error(named(self.name), &request, &op, &operands)? {
                None => Ok(timing.median),
                Some(error) => Err(Failure::Wrong(format!(
                    "the relative error of {whose} is {error:.1e}"
                ))),
            }
        };
        let ours = with_own_gemm(device, || time("our kernel"))?;
        let (peer, speed) = if let Op::Matmul(matmul) = &op {
            let calls_blas = survey::needs(device, |it| run_once(it, &op))?.blas;
            let blas = vendor_blas(device).filter(|_| calls_blas);
            let peer = blas.map(|name| time(&name).map(|time| (name, time)));
            let gflops = timing::operations(matmul) / ours / 1e3;
            (peer.transpose()?, format!("{gflops:.1} GFLOP/s"))
        } else {
            let bytes = timing::bytes_moved(&op);
            let copy = timing::time_copy(device, bytes, effort)?;
            let speed = format!("{:.1} GB/s", bytes as f64 / ours / 1e3);
            (Some(("a copy".into(), copy)), speed)
        };
        Ok(Measured { ours, peer, speed })
    }
}

/// A job that fails takes only its own line from the report.
pub struct Timings(Vec<(Job, Result<Measured, Failure>)>);

impl Timings {
    pub fn take(device: &Device) -> Self {
        // If the probe fails, so will a job, which says why.
        let scale = Scale::for_speed_of(device).unwrap_or(TOKEN);
        let measured = |job: Job| {
            let measured = job.measure(device, scale.effort);
            (job, measured)
        };
        Self(scale.jobs().map(measured).into())
    }

    pub fn any_wrong(&self) -> bool {
        let mut outcomes = self.0.iter();
        outcomes.any(|(_, outcome)| matches!(outcome, Err(Failure::Wrong(_))))
    }

    pub fn to_json(&self) -> Value {
        let row = |(job, outcome): &(Job, Result<Measured, Failure>)| {
            let measured = outcome.as_ref().ok();
            let peer = measured.and_then(|it| it.peer.as_ref());
            json!({
                "op": job.name,
                "dtype": job.dtype.name(),
                "shape": job.shape.to_string(),
                "median_us": measured.map(|it| it.ours),
                "peer": peer.map(|(name, _)| name),
                "peer_us": peer.map(|(_, time)| time),
                "problem": outcome.as_ref().err().map(ToString::to_string),
            })
        };
        self.0.iter().map(row).collect()
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [op, dtype, shape, time] = ["op", "dtype", "shape", "median us"];
        write!(
            f,
            "Timings of our own kernels\n{op:12}{dtype:6}{shape:16}{time:>10}  speed"
        )?;
        for (Job { name, dtype, shape }, outcome) in &self.0 {
            write!(f, "\n{name:12}{dtype:6}{shape:16}")?;
            match outcome {
                Ok(Measured { ours, peer, speed }) => {
                    write!(f, "{ours:10.1}  {speed}")?;
                    if let Some((peer, time)) = peer {
                        write!(f, ", {:.0}% of {peer} ({time:.1} us)", 100.0 * time / ours)?;
                    }
                }
                Err(failure) => write!(f, "{failure}")?,
            }
        }
        Ok(())
    }
}
