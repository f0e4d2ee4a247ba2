//! Turns a fuzzer's bytes into layouts and ops.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use compute_conformance::proptest::strategy::{Strategy, ValueTree};
use compute_conformance::proptest::test_runner::TestRunner;
use compute_conformance::{cases, op_names, rebuild};
use compute_core::op::Operand;
use compute_core::{DType, Layout, MAX_ELEMENTS, MAX_RANK, Op, Result, TensorSpec};
use libfuzzer_sys::arbitrary::{Arbitrary, Unstructured};

/// The generated ops of each name and dtype that a fuzzer starts from.
const TEMPLATES_EACH: usize = 12;

/// Ops from the kit's generators, so that a new family is fuzzed with no code here.
static TEMPLATES: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let (mut runner, mut ops) = (TestRunner::deterministic(), Vec::new());
    for name in op_names() {
        for cases in DType::ALL.iter().flat_map(|&dtype| cases(name, dtype)) {
            let mut draw = || cases.new_tree(&mut runner).unwrap().current();
            ops.extend((0..TEMPLATES_EACH).map(|_| draw().op().clone()));
        }
    }
    ops
});

/// The inputs, then the outputs.
pub fn operands(op: &Op) -> impl Iterator<Item = &Operand> {
    op.inputs().iter().chain(op.outputs())
}

/// Whether a tensor is small enough to visit in a fuzzer's run.
pub fn is_small(layout: &Layout) -> bool {
    layout.len().max(layout.extent()) <= 1 << 14
}

/// Choices made by the fuzzer.
pub struct Choices<'a> {
    bytes: Unstructured<'a>,
    /// Whether sizes may be extreme, and operands may disagree.
    hostile: bool,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8], hostile: bool) -> Self {
        let bytes = Unstructured::new(bytes);
        Self { bytes, hostile }
    }

    pub fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.bytes.arbitrary().unwrap_or_default()
    }

    /// The bytes that no choice has used.
    pub fn rest(self) -> &'a [u8] {
        self.bytes.take_rest()
    }

    pub fn below(&mut self, count: usize) -> usize {
        usize::from(self.any::<u8>()) % count
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn misbehaves(&mut self) -> bool {
        self.hostile && self.below(8) == 7
    }

    pub fn size(&mut self) -> usize {
        if !self.misbehaves() {
            return self.pick(&[1, 2, 3, 4, 5, 0, 7, 8, 9, 16, 17, 33, 64, 100]);
        }
        let edges = [0, 1 << 24, 1 << 31, 1 << 32, MAX_ELEMENTS, 1 << 63];
        let step = self.any::<i8>().into();
        self.pick(&edges).wrapping_add_signed(step)
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.below(if self.hostile { MAX_RANK + 2 } else { 4 });
        (0..rank).map(|_| self.size()).collect()
    }

    pub fn layout(&mut self, shape: &[usize]) -> Result<Layout> {
        match self.below(4) {
            0 | 1 => Layout::contiguous(shape),
            2 => {
                let reversed: Vec<usize> = shape.iter().rev().copied().collect();
                let order: Vec<usize> = (0..shape.len()).rev().collect();
                Layout::contiguous(&reversed)?.permute(&order)
            }
            _ => {
                let mut stride = || (self.size() as isize).wrapping_mul(self.pick(&[1, 1, -1]));
                let strides: Vec<isize> = shape.iter().map(|_| stride()).collect();
                Layout::new(self.size().wrapping_mul(self.size()), shape, &strides)
            }
        }
    }

    fn spec(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let dtype = if self.misbehaves() {
            self.pick(DType::ALL)
        } else {
            dtype
        };
        let shape = if self.misbehaves() {
            self.shape()
        } else {
            shape.to_vec()
        };
        Ok(TensorSpec::new(dtype, self.layout(&shape)?))
    }

    fn option(&mut self, given: f64) -> f64 {
        match self.below(4) {
            0 => given,
            1 => self.pick(&[1.0, 0.0, -1.0, 0.125, 1e-5, 3.3]),
            _ if self.hostile => self.any(),
            _ => f64::from(self.any::<i16>()) / 1000.0,
        }
    }

    /// Any op but a custom one, or the error that building it gave: a template with other sizes,
    /// layouts and options. Sizes that were equal stay so, which mostly keeps the op well formed.
    pub fn op(&mut self) -> Result<Op> {
        let template = &TEMPLATES[usize::from(self.any::<u16>()) % TEMPLATES.len()];
        let mut sizes = HashMap::new();
        for &size in operands(template).flat_map(|operand| operand.shape()) {
            sizes.entry(size).or_insert_with(|| self.size());
        }
        // Ranks go up to 8, where few other sizes would leave a tensor small.
        sizes.insert(1, 1);
        let choices = RefCell::new(self);
        let operand = |operand: &Operand| {
            let shape: Vec<usize> = operand.shape().iter().map(|size| sizes[size]).collect();
            choices.borrow_mut().spec(operand.dtype(), &shape)
        };
        rebuild(template, operand, |given| {
            choices.borrow_mut().option(given)
        })
    }
}
