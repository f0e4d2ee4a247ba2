//! What a call should cost on each side. Times are in seconds.

use compute_core::op::Precision;
use compute_core::{DType, Op};

use crate::host::{Job, Kind, Traffic};

/// Calls that compute at the same rates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    op: &'static str,
    dtype: DType,
    precision: Precision,
    /// The size of the caller's pool; `None` for the global one, which asking would start.
    threads: Option<usize>,
}

impl Class {
    pub(super) fn of(job: &Job<'_>) -> Self {
        Self {
            op: job.op().name(),
            dtype: job.dtype(),
            precision: match job.kind() {
                Kind::Matmul(settings) => settings.precision,
                _ => Precision::Full,
            },
            threads: rayon::current_thread_index().map(|_| rayon::current_num_threads()),
        }
    }
}

/// The multiply-adds of a matmul, or the elements of any other op.
pub(super) fn steps(op: &Op) -> f64 {
    let elements = op.outputs()[0].layout().len() as f64;
    match op {
        Op::Matmul(matmul) => elements * matmul.k() as f64,
        _ => elements,
    }
}

/// The size of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) steps: f64,
    pub(super) traffic: Traffic,
}

impl Work {
    /// Equal for calls whose sizes are all within about a fifth of each other.
    pub(super) fn bucket(&self) -> [u16; 4] {
        let Traffic {
            upload,
            kept,
            download,
        } = self.traffic;
        let sizes = [self.steps, upload as f64, kept as f64, download as f64];
        // The exponent, and two bits of mantissa.
        sizes.map(|size| (size.to_bits() >> 50) as u16)
    }
}

/// What one side was measured to take, for one class.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rates {
    pub(super) per_step: f64,
    /// To read or write its own memory.
    pub(super) per_byte: f64,
    /// To and from the host: zero for the CPU.
    pub(super) link: Link,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    /// A tiny upload, launch and download.
    pub(super) round_trip: f64,
    pub(super) per_byte_up: f64,
    pub(super) per_byte_down: f64,
}

impl Rates {
    pub(super) fn time(&self, work: &Work) -> f64 {
        let (traffic, link) = (work.traffic, self.link);
        let compute = (work.steps * self.per_step).max(traffic.total() as f64 * self.per_byte);
        let up = traffic.upload as f64 * link.per_byte_up;
        link.round_trip + up + compute + traffic.download as f64 * link.per_byte_down
    }
}
