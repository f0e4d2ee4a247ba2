//! A recorded chain of ops, which reaches the driver's graphs and a fused kernel.

use std::fmt;

use compute_core::{DType, Device, Result};
use compute_dispatch::Tensor;
use compute_gpu::survey::{self, Needs};
use serde_json::{Value, json};

/// A survey plans single ops, and so does not see the fused kernel.
pub(super) const UNSEEN_MODULES: usize = 1;

fn operands(device: &Device) -> Result<[Tensor; 2]> {
    let draw = || Tensor::normal(device, DType::BF16, &[8, 4096], 0.0, 1.0);
    Ok([draw()?, draw()?])
}

fn chain([a, b]: &[Tensor; 2]) -> Result<Tensor> {
    a.silu()?.mul(b)
}

pub(super) fn needs(device: &Device) -> Result<Needs> {
    survey::needs(device, |stand_in| chain(&operands(stand_in)?).map(drop))
}

fn replays_exactly(device: &Device) -> Result<bool> {
    let operands = operands(device)?;
    let (graph, replayed) = device.record(|| chain(&operands))?;
    operands[0].write_bytes(&operands[1].to_bytes()?)?;
    graph.replay()?;
    Ok(replayed.to_bytes()? == chain(&operands)?.to_bytes()?)
}

/// What is wrong with a replay on new inputs, if anything.
pub(crate) struct Replay(Option<String>);

impl Replay {
    pub(crate) fn check(device: &Device) -> Self {
        Self(match replays_exactly(device) {
            Ok(true) => None,
            Ok(false) => Some("its result is not that of the separate ops".into()),
            Err(error) => Some(error.to_string()),
        })
    }

    pub(crate) fn passed(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({ "problem": self.0 })
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => write!(f, "A graph's replay has the bits of the separate ops"),
            Some(problem) => write!(f, "FAILED a graph's replay: {problem}"),
        }
    }
}
