//! Timing that keeps launch gaps and warm caches out of a GPU's figures.

use compute_core::op::{Cast, Distribution, Matmul, StridedCopy};
use compute_core::{Buffer, DType, Device, DeviceKind, Op, Result, TensorSpec};

use super::{quantized, scatter};

/// Several times the largest L2 or Infinity Cache in use.
const ROTATED_BYTES: usize = 512 << 20;
const MOST_SETS: usize = 256;
/// Long enough for the start of a graph, about 10 us, not to count.
const SAMPLE_MICROSECONDS: f64 = 2000.0;
const MOST_RUNS_PER_SAMPLE: usize = 512;

/// How long a timing may take.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The timings that the median is taken of.
    pub samples: usize,
    /// The most sets of operands that a GPU rotates through.
    pub most_sets: usize,
}

impl Effort {
    pub fn samples(samples: usize) -> Self {
        let most_sets = MOST_SETS;
        Self { samples, most_sets }
    }
}

/// Microseconds for one run.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub median: f64,
    pub best: f64,
}

/// One buffer for each operand of an op.
pub struct Operands {
    pub inputs: Vec<Buffer>,
    pub outputs: Vec<Buffer>,
}

impl Operands {
    /// Inputs are drawn from the standard normal distribution, but positions count up from 0.
    pub fn random(device: &Device, op: &Op) -> Result<Self> {
        let normal = Distribution::Normal {
            mean: 0.0,
            deviation: 1.0,
        };
        let draw = |spec: &TensorSpec| {
            if let Some(format) = quantized::format_of(op).filter(|_| spec.dtype() == DType::U8) {
                return repeated(
                    device,
                    &quantized::random_blocks(format),
                    spec.buffer_size(),
                );
            }
            if let (Op::ScatterAlong(op), DType::I64) = (op, spec.dtype()) {
                return device.upload(&scatter::random_indices(op));
            }
            if spec.dtype() == DType::I32 {
                return device.upload(&(0..spec.layout().extent() as i32).collect::<Vec<_>>());
            }
            let whole = TensorSpec::contiguous(spec.dtype(), &[spec.layout().extent()])?;
            Ok(device
                .run_new(&device.next_random(normal, whole)?.into(), &[])?
                .remove(0))
        };
        Ok(Self {
            inputs: op
                .inputs()
                .iter()
                .map(|input| draw(input))
                .collect::<Result<_>>()?,
            outputs: op
                .outputs()
                .iter()
                .map(|output| device.alloc(output.buffer_size()))
                .collect::<Result<_>>()?,
        })
    }

    pub fn run(&self, device: &Device, op: &Op) -> Result<()> {
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            (self.inputs.iter().collect(), self.outputs.iter().collect());
        device.run(op, &inputs, &outputs)
    }
}

/// A buffer of `size` bytes, with `pattern` over and over.
fn repeated(device: &Device, pattern: &[u8], size: usize) -> Result<Buffer> {
    let buffer = device.alloc(size)?;
    for start in (0..size).step_by(pattern.len()) {
        buffer.write(start, &pattern[..pattern.len().min(size - start)])?;
    }
    Ok(buffer)
}

/// The bytes that `op` cannot avoid moving: each operand once.
pub fn bytes_moved(op: &Op) -> usize {
    let operands = op.inputs().iter().chain(op.outputs());
    operands.map(|operand| operand.buffer_size()).sum()
}

/// The multiplications and additions of a product.
pub fn operations(matmul: &Matmul) -> f64 {
    2.0 * matmul.y().layout().len() as f64 * matmul.k() as f64
}

/// Times `op`, and gives back one set of operands as one run of it leaves them.
///
/// A GPU replays a graph over so many sets that none is still cached when its turn comes again.
/// A CPU keeps to one set, since its callers' data is often cached.
pub fn time(device: &Device, op: &Op, effort: Effort) -> Result<(Timing, Operands)> {
    let Effort { samples, most_sets } = effort;
    let sets = match device.info().kind {
        DeviceKind::Gpu => ROTATED_BYTES.div_ceil(bytes_moved(op)).min(most_sets),
        _ => 1,
    };
    let mut sets = (0..sets)
        .map(|_| Operands::random(device, op))
        .collect::<Result<Vec<_>>>()?;
    let round = || sets.iter().try_for_each(|set| set.run(device, op));
    round()?;
    let round_microseconds = device.time(round)?.as_secs_f64() * 1e6;
    let wanted_rounds = (SAMPLE_MICROSECONDS / round_microseconds).ceil() as usize;
    let rounds = wanted_rounds.clamp(1, MOST_RUNS_PER_SAMPLE / sets.len());

    let (graph, ()) = device.record(|| (0..rounds).try_for_each(|_| round()))?;
    graph.replay()?;
    let sample = |_| {
        let elapsed = device.time(|| graph.replay())?;
        Ok(elapsed.as_secs_f64() * 1e6 / (rounds * sets.len()) as f64)
    };
    let mut times = (0..samples).map(sample).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    let mut set = sets.swap_remove(0);
    if let Op::ScatterAlong(_) = op {
        // Every run has added to the table.
        set.outputs[0] = device.alloc(set.outputs[0].size())?;
        set.run(device, op)?;
    }
    Ok((
        Timing {
            median: times[samples / 2],
            best: times[0],
        },
        set,
    ))
}

/// Plain copies that move `bytes` in all, half read and half written. On a GPU, `Copy` is the
/// driver's and `Cast` is a kernel of ours.
pub fn copies(bytes: usize) -> Result<[Op; 2]> {
    let spec = TensorSpec::contiguous(DType::F32, &[bytes.div_ceil(2 * size_of::<f32>())])?;
    Ok([
        StridedCopy::new(spec, spec)?.into(),
        Cast::new(spec, spec)?.into(),
    ])
}

/// The time of the faster of the [`copies`].
pub fn time_copy(device: &Device, bytes: usize, effort: Effort) -> Result<f64> {
    let median = |op: Op| time(device, &op, effort).map(|(timing, _)| timing.median);
    let [copy, cast] = copies(bytes)?;
    Ok(median(copy)?.min(median(cast)?))
}
