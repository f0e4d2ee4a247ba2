//! The choices of one generated case.

use std::fmt::Debug;

use compute_core::DType;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::values::Stream;
use crate::problem::Part;

/// How large a case is. The costly sizes come at fixed numbers, so that a suite of the default
/// length has them all and a short one has none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Size {
    Small,
    /// Rows that outgrow a block's registers.
    Long,
    /// Rows that outgrow its shared memory.
    VeryLong,
    /// Sums of 1,024 terms or more, whose values are not small integers.
    Deep,
    /// More rows or batches than a grid has blocks.
    Tall,
    /// A matrix of more than 2^19 rows or columns.
    Huge,
}

impl Size {
    pub(crate) fn of_case(number: usize) -> Self {
        match number {
            _ if number % 256 == 101 => Self::Huge,
            _ if number % 128 == 44 => Self::Tall,
            _ if number % 64 == 27 => Self::VeryLong,
            _ if number % 64 == 35 => Self::Deep,
            _ if number % 32 == 13 => Self::Long,
            _ => Self::Small,
        }
    }
}

/// What the layouts of one case have in common. Fast paths need all operands to be regular at
/// once, which independent choices would seldom give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// Contiguous and aligned.
    Plain,
    /// Contiguous, all at this offset.
    Shifted(usize),
    /// Contiguous, each at an offset of its own.
    Staggered,
    /// Aligned, but perhaps transposed or with padded rows.
    Pitched,
    Free,
}

fn style() -> impl Strategy<Value = Style> {
    prop_oneof![
        6 => Just(Style::Plain),
        2 => (1..8usize).prop_map(Style::Shifted),
        2 => Just(Style::Staggered),
        3 => Just(Style::Pitched),
        7 => Just(Style::Free),
    ]
}

/// What a generator draws its choices from, and gives its operands to.
pub(crate) struct Source<'a> {
    runner: &'a mut TestRunner,
    pub(crate) dtype: DType,
    pub(crate) size: Size,
    pub(crate) style: Style,
    pub(crate) parts: Vec<Part>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(runner: &'a mut TestRunner, dtype: DType, size: Size) -> Self {
        let mut source = Self {
            runner,
            dtype,
            size,
            style: Style::Plain,
            parts: Vec::new(),
        };
        source.style = source.draw(style());
        source
    }

    pub(crate) fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        let tree = strategy.new_tree(self.runner);
        tree.expect("no strategy here has a filter").current()
    }

    pub(crate) fn pick<T: Clone + Debug>(&mut self, choices: &[T]) -> T {
        choices[self.draw(0..choices.len())].clone()
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        self.draw(0..count) == 0
    }

    pub(crate) fn stream(&mut self) -> Stream {
        Stream::new(self.draw(any::<u64>()))
    }

    /// The dtype of a weight, bias or mask.
    pub(crate) fn parameter_dtype(&mut self) -> DType {
        if self.dtype.is_half() && self.one_in(2) {
            DType::F32
        } else {
            self.dtype
        }
    }

    /// `shape` with some axes cut to size 1, to be broadcast along.
    pub(crate) fn collapse(&mut self, shape: &[usize]) -> Vec<usize> {
        let collapse = |&size: &usize| if self.one_in(2) { size.min(1) } else { size };
        shape.iter().map(collapse).collect()
    }
}
