//! Makes a failing case smaller and plainer, one step at a time.

use compute_core::{Layout, TensorSpec};
use proptest::strategy::ValueTree;

use crate::case::{Part, Parts, operands};
use crate::options::{
    ActivationName, LinearOptions, MatmulOptions, Options, PrecisionName, SoftmaxOptions,
};
use crate::tensor::{Tensor, dense};
use crate::{Case, axes};

/// The most cases that are tried. Each may make a GPU backend compile a kernel.
const MAX_ATTEMPTS: usize = 400;
/// The most elements in all of them, so that a fault which needs a large case costs seconds.
const MAX_ELEMENTS: usize = 1 << 22;

/// The value tree of [`cases`](crate::cases). It drops options and operands, cuts axes,
/// straightens layouts and rounds values.
#[derive(Clone, Debug)]
pub(crate) struct Shrinker {
    failing: Case,
    trial: Option<Case>,
    /// The step that made the trial. After a success the search goes on from there.
    step: usize,
    /// The steps that were tried on `failing`.
    tried: usize,
}

impl Shrinker {
    pub(crate) fn new(case: Case) -> Self {
        Self {
            failing: case,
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
        self.trial.as_ref().unwrap_or(&self.failing).clone()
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

/// What `fails` says of the smallest case that it still rejects, if any is smaller than `case`.
pub(crate) fn smallest<T>(case: &Case, fails: impl Fn(&Case) -> Option<T>) -> Option<T> {
    let mut shrinker = Shrinker::new(case.clone());
    let mut smallest = None;
    let mut elements = 0;
    shrinker.simplify();
    for _ in 0..MAX_ATTEMPTS {
        let Some(trial) = shrinker.trial.as_ref().filter(|_| elements < MAX_ELEMENTS) else {
            break;
        };
        let mut cost: usize = operands(trial.op())
            .map(|operand| operand.layout().len())
            .sum();
        match fails(trial) {
            Some(failure) => {
                // Progress is cheap, so that a large case can still become a small one.
                (smallest, cost) = (Some(failure), cost / 4);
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
    Drop(&'static str),
    PlainOption(usize),
    PlainLayout(usize),
    NoOffset(usize),
    RoundValues(usize),
}

fn steps(case: &Case) -> Vec<Step> {
    let mut steps = Vec::new();
    for (label, size) in axes::sizes(case.op()).into_iter().enumerate() {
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
        if size == 1 && label + 2 < case.op().outputs()[0].shape().len() {
            steps.push(Step::Squeeze(label));
        }
    }
    steps.extend(["weight", "bias", "mask"].map(Step::Drop));
    steps.extend((0..4).map(Step::PlainOption));
    for part in 0..operands(case.op()).count() {
        steps.extend([Step::PlainLayout, Step::NoOffset, Step::RoundValues].map(|step| step(part)));
    }
    steps
}

impl Step {
    /// The simpler case, unless this step changes nothing.
    fn apply(self, case: &Case) -> Option<Case> {
        let mut parts = case.to_parts();
        match self {
            Self::Cut { label, start, len } => return axes::narrow(case, label, start, len).ok(),
            Self::Squeeze(label) => return axes::squeeze(case, label).ok(),
            Self::Drop(name) => {
                let index = parts.list.iter().position(|part| part.name == name)?;
                parts.list.remove(index);
            }
            Self::PlainOption(index) => plain_option(&mut parts, index)?,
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

fn replace<T: PartialEq>(place: &mut T, plain: T) -> Option<()> {
    (*place != plain).then(|| *place = plain)
}

fn relayout(part: &mut Part, change: impl Fn(&Layout) -> Option<Layout>) -> Option<()> {
    let plain = TensorSpec::new(part.placement.dtype(), change(part.placement.layout())?);
    replace(&mut part.placement, plain)
}

fn round_values(data: &mut Tensor) -> Option<()> {
    let values = data.values();
    let has_fraction = |value: &f64| value.is_finite() && value.fract() != 0.0;
    values.iter().any(has_fraction).then(|| {
        let rounded: Vec<f64> = values.iter().map(|value| value.round()).collect();
        *data = Tensor::of_values(dense(&data.spec), &rounded);
    })
}

fn plain_option(parts: &mut Parts, index: usize) -> Option<()> {
    use Options::{Linear, Matmul, Softmax};
    match (&mut parts.options, index) {
        (Matmul(MatmulOptions { alpha, .. }) | Linear(LinearOptions { alpha, .. }), 0) => {
            replace(alpha, 1.0)
        }
        (Matmul(MatmulOptions { beta, .. }) | Linear(LinearOptions { beta, .. }), 1) => {
            replace(beta, 0.0)
        }
        (Matmul(MatmulOptions { precision, .. }) | Linear(LinearOptions { precision, .. }), 2) => {
            replace(precision, PrecisionName::Full)
        }
        (Linear(linear), 3) => replace(&mut linear.activation, ActivationName::None),
        (Softmax(SoftmaxOptions { scale, .. }), 0) => replace(scale, 1.0),
        (Softmax(SoftmaxOptions { causal, .. }), 1) => replace(causal, false),
        _ => None,
    }
}
