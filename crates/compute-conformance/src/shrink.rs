//! Makes a failing case smaller and plainer, one step at a time.

use compute_core::{Layout, TensorSpec};
use proptest::strategy::ValueTree;

use crate::assemble::Parts;
use crate::case::Case;
use crate::problem::{Part, Problem, operands};
use crate::tensor::{Tensor, dense};
use crate::{axes, op};

/// The most cases that are tried. Each may make a GPU backend compile a kernel.
const MAX_ATTEMPTS: usize = 400;
/// The most elements in all of them, so that a fault which needs a large case costs seconds.
const MAX_ELEMENTS: usize = 1 << 22;

/// The value tree of [`cases`](crate::cases). It drops options and operands, cuts axes,
/// straightens layouts and rounds values.
#[derive(Clone)]
pub(crate) struct Shrinker {
    failing: Problem,
    trial: Option<Problem>,
    /// The step that made the trial. After a success the search goes on from there.
    step: usize,
    /// The steps that were tried on `failing`.
    tried: usize,
}

impl Shrinker {
    pub(crate) fn new(failing: Problem) -> Self {
        Self {
            failing,
            trial: None,
            step: 0,
            tried: 0,
        }
    }

    fn advance(&mut self) -> bool {
        let steps = steps(&self.failing);
        self.trial = None;
        while self.trial.is_none() && self.tried < steps.len() {
            self.step %= steps.len();
            self.trial = steps[self.step].apply(&self.failing);
            self.step += usize::from(self.trial.is_none());
            self.tried += 1;
        }
        self.trial.is_some()
    }
}

impl ValueTree for Shrinker {
    type Value = Case;

    fn current(&self) -> Case {
        Case(self.trial.as_ref().unwrap_or(&self.failing).clone())
    }

    fn simplify(&mut self) -> bool {
        if let Some(trial) = self.trial.take() {
            (self.failing, self.tried) = (trial, 0);
        }
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        let was_trying = self.trial.is_some();
        self.step += 1;
        self.advance();
        was_trying
    }
}

/// The smallest problem that `fails` still rejects, with what it says, if `problem` is not that.
pub(crate) fn smallest<T>(
    problem: &Problem,
    fails: impl Fn(&Problem) -> Option<T>,
) -> Option<(Problem, T)> {
    let mut shrinker = Shrinker::new(problem.clone());
    let mut smallest = None;
    let mut elements = 0;
    shrinker.simplify();
    for _ in 0..MAX_ATTEMPTS {
        let Some(trial) = shrinker.trial.as_ref().filter(|_| elements < MAX_ELEMENTS) else {
            break;
        };
        let mut cost: usize = operands(&trial.op)
            .map(|operand| operand.layout().len())
            .sum();
        match fails(trial) {
            Some(failure) => {
                // Progress is cheap, so that a large case can still become a small one.
                (smallest, cost) = (Some((trial.clone(), failure)), cost / 4);
                shrinker.simplify()
            }
            None => shrinker.complicate(),
        };
        elements += cost;
    }
    smallest
}

#[derive(Clone, Copy)]
enum Step {
    Cut {
        label: usize,
        start: usize,
        len: usize,
    },
    Squeeze(usize),
    Drop(usize),
    /// Leaves an option out, so that it takes its default.
    PlainOption(usize),
    PlainLayout(usize),
    NoOffset(usize),
    RoundValues(usize),
}

fn steps(problem: &Problem) -> Vec<Step> {
    let mut steps = Vec::new();
    for (label, size) in axes::sizes(&problem.op).into_iter().enumerate() {
        // Cutting by eights and by twos keeps a size's remainder, which faults often depend on.
        let lens = [
            1,
            size / 2,
            size - size / 16 * 8,
            size - size / 64 * 8,
            size.max(2) - 2,
        ];
        let lens = lens.into_iter().chain([size.max(1) - 1]);
        let mut lens: Vec<_> = lens.filter(|&len| 0 < len && len < size).collect();
        lens.sort_unstable();
        lens.dedup();
        for len in lens {
            steps.extend([0, size - len].map(|start| Step::Cut { label, start, len }));
        }
        if size == 1 && label + 2 < problem.op.outputs()[0].shape().len() {
            steps.push(Step::Squeeze(label));
        }
    }
    steps.extend((0..problem.op.inputs().len()).map(Step::Drop));
    let options = Parts::of(problem).map_or(0, |parts| parts.options.entries.len());
    steps.extend((0..options).map(Step::PlainOption));
    for part in 0..operands(&problem.op).count() {
        steps.extend([Step::PlainLayout, Step::NoOffset, Step::RoundValues].map(|step| step(part)));
    }
    steps
}

impl Step {
    /// The simpler case, unless this step changes nothing.
    fn apply(self, problem: &Problem) -> Option<Problem> {
        let mut parts = Parts::of(problem).ok()?;
        match self {
            Self::Cut { label, start, len } => {
                return axes::narrow(problem, label, start, len).ok();
            }
            Self::Squeeze(label) => return axes::squeeze(problem, label).ok(),
            Self::Drop(part) => drop(parts.list.remove(part)),
            Self::PlainOption(index) => {
                parts.options.entries.remove(index);
                let plain = parts.assemble().ok()?;
                let is_other = op::options(&plain.op) != op::options(&problem.op);
                return (is_other && plain.op.name() == problem.op.name()).then_some(plain);
            }
            Self::PlainLayout(part) => relayout(&mut parts.list[part], |layout| {
                let dense = layout.to_contiguous();
                Layout::new(layout.offset(), dense.shape(), dense.strides()).ok()
            })?,
            Self::NoOffset(part) => relayout(&mut parts.list[part], |layout| {
                Layout::new(0, layout.shape(), layout.strides()).ok()
            })?,
            Self::RoundValues(part) => round_values(parts.list[part].data.as_mut()?)?,
        }
        parts.assemble().ok()
    }
}

fn relayout(part: &mut Part, change: impl Fn(&Layout) -> Option<Layout>) -> Option<()> {
    let plain = TensorSpec::new(part.placement.dtype(), change(part.placement.layout())?);
    (part.placement != plain).then(|| part.placement = plain)
}

fn round_values(data: &mut Tensor) -> Option<()> {
    let values = data.values();
    let has_fraction = |value: &f64| value.is_finite() && value.fract() != 0.0;
    values.iter().any(has_fraction).then(|| {
        let rounded: Vec<f64> = values.iter().map(|value| value.round()).collect();
        *data = Tensor::of_values(dense(&data.spec), &rounded);
    })
}
