//! `compute check --quick`: a check that a card's owner need not wait for. Most of a cold check is
//! spent in the compiler, so this one takes the cases that reach most with few kernel modules.

mod graph;
mod matrix_paths;
mod selection;

use std::collections::BTreeSet;
use std::fmt;

use compute_conformance::{NamedCase, Report, Suite, op_names};
use compute_core::{Device, Op};
use compute_gpu::survey::{self, Needs};
pub(crate) use graph::Replay;
use selection::Budget;
use serde_json::{Value, json};

use crate::Result;
use crate::bench::brief;

/// A minute or two of hipRTC.
const MOST_MODULES: usize = 80;
/// The cases that are generated to choose from, on average.
const CANDIDATES_PER_OP: usize = 48;

/// The cases of one table of the report.
pub(crate) struct Part {
    pub(crate) title: String,
    /// Whether the vendor's BLAS is to be set aside.
    pub(crate) own_gemm: bool,
    pub(crate) cases: Vec<NamedCase>,
}

/// The generated cases, and then the matrix paths on each GEMM that `device` has.
pub(crate) fn choose(device: &Device, suite: Suite) -> Result<Vec<Part>> {
    let mut budget = Budget::new(MOST_MODULES - graph::UNSEEN_MODULES, brief::needs(device)?);
    budget.spend(&graph::needs(device)?);
    let mut parts = matrix_paths::parts(device, &mut budget)?;
    let mut candidates = Vec::new();
    for named in suite
        .cases(CANDIDATES_PER_OP * op_names().len())
        .generate()?
    {
        // A case that cannot be planned needs no kernel, and says why when it is run.
        let needs = needs_of(device, named.case.op()).unwrap_or_default();
        candidates.push((named, needs));
    }
    let generated = Part {
        title: "Generated cases".into(),
        own_gemm: false,
        cases: budget.spend_on(candidates),
    };
    parts.insert(0, generated);
    Ok(parts)
}

fn needs_of(device: &Device, op: &Op) -> compute_core::Result<Needs> {
    survey::needs(device, |stand_in| {
        let operands = op.inputs().iter().chain(op.outputs());
        let buffers = operands.map(|operand| stand_in.alloc(operand.buffer_size()));
        let buffers = buffers.collect::<compute_core::Result<Vec<_>>>()?;
        let buffers: Vec<_> = buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(op.inputs().len());
        stand_in.run(op, inputs, outputs)
    })
}

/// What the check reached.
pub(crate) struct Coverage {
    families: BTreeSet<&'static str>,
    families_missed: Vec<&'static str>,
    ops_missed: Vec<&'static str>,
}

impl Coverage {
    /// To be taken before the timings, whose kernels are not checked as closely.
    pub(crate) fn of(device: &Device, generated: &Report) -> Self {
        let loaded = survey::loaded(device);
        let families: BTreeSet<_> = loaded.iter().map(|kernel| kernel.family).collect();
        let ran = |op: &&str| {
            let mut outcomes = generated.outcomes().iter().filter(|it| it.op() == *op);
            outcomes.any(|it| it.accuracy().elements() > 0 || it.failure().is_some())
        };
        Self {
            families_missed: (survey::families(device).difference(&families).copied()).collect(),
            ops_missed: op_names().filter(|op| !ran(op)).collect(),
            families,
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "families": self.families,
            "families_missed": self.families_missed,
            "ops_missed": self.ops_missed,
        })
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ops = op_names().len();
        write!(f, "Reached {} of {ops} ops", ops - self.ops_missed.len())?;
        let families = self.families.len();
        if families > 0 {
            let all = families + self.families_missed.len();
            write!(f, " and {families} of {all} kernel families")?;
        }
        match [&self.ops_missed[..], &self.families_missed].concat() {
            missed if missed.is_empty() => Ok(()),
            missed => write!(f, "; not {}", missed.join(", ")),
        }
    }
}
