//! Proptest strategies over shapes, layouts and values. Each op's generator is in `op/`.

mod layout;
mod shape;
mod values;

use std::fmt::Debug;

use compute_core::op::philox;
use compute_core::{DType, Error, Layout, Result, TensorSpec};
use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

pub(crate) use layout::Style;
pub(crate) use shape::{Size, near};
pub(crate) use values::{Stream, Values};

use crate::Case;
use crate::case::{Part, Parts};
use crate::op::{Family, family};
use crate::options::Options;
use crate::shrink::Shrinker;
use crate::tensor::Tensor;

/// The strategy that a [`Suite`](crate::Suite) draws from for one of
/// [`op_names`](crate::op_names), for property tests of your own with proptest 1.
///
/// ```
/// use compute_core::DType;
/// use proptest::prelude::*;
///
/// let cases = compute_conformance::cases("layer_norm", DType::F16)?;
/// proptest!(ProptestConfig::with_cases(4), |(case in cases)| {
///     case.check(&compute_reference::device())?;
/// });
/// # Ok::<(), compute_core::Error>(())
/// ```
///
/// # Errors
/// [`Error::InvalidArgument`] if there is no such op, or it does not take `dtype`.
pub fn cases(op: &str, dtype: DType) -> Result<impl Strategy<Value = Case> + Clone + use<>> {
    let family = family(op)?;
    if !family.dtypes.contains(&dtype) {
        return Err(Error::InvalidArgument {
            op: family.name,
            detail: format!("it does not take {dtype}"),
        });
    }
    Ok(Cases { family, dtype })
}

#[derive(Clone, Copy, Debug)]
struct Cases {
    family: &'static Family,
    dtype: DType,
}

impl Strategy for Cases {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let size = Size::of_case(any::<u16>().new_tree(runner)?.current().into());
        let case = Source::generate(runner, self.family, self.dtype, size);
        Ok(Shrinker::new(case.map_err(|error| error.to_string())?))
    }
}

/// Case `number` of a suite.
pub(crate) fn numbered(family: &Family, dtype: DType, seed: u64, number: usize) -> Result<Case> {
    let names = family.name.bytes().chain(dtype.name().bytes());
    let key = names.fold(seed, |key, byte| Stream::new(key ^ u64::from(byte)).bits());
    let state = philox(key, number as u64).map(u32::to_le_bytes).concat();
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, &state);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    Source::generate(&mut runner, family, dtype, Size::of_case(number))
}

/// What a generator draws its choices from, and gives its operands to.
pub(crate) struct Source<'a> {
    runner: &'a mut TestRunner,
    pub(crate) dtype: DType,
    pub(crate) size: Size,
    pub(crate) style: Style,
    parts: Vec<Part>,
}

impl<'a> Source<'a> {
    fn generate(
        runner: &'a mut TestRunner,
        family: &Family,
        dtype: DType,
        size: Size,
    ) -> Result<Case> {
        let mut source = Self {
            runner,
            dtype,
            size,
            style: Style::Plain,
            parts: Vec::new(),
        };
        source.style = source.draw(layout::style());
        let options: Options = (family.generate)(&mut source)?;
        let list = source.parts;
        Parts { options, list }.assemble()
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

    /// Adds an input whose rows each hold one of `kinds`. Now and then it repeats elements.
    pub(crate) fn input(
        &mut self,
        name: &'static str,
        dtype: DType,
        shape: &[usize],
        kinds: &[Values],
    ) -> Result<()> {
        let repeats = self.style == Style::Free && self.one_in(8);
        if repeats && self.one_in(4) && !shape.contains(&0) {
            let windows = Layout::new(0, shape, &vec![1; shape.len()])?;
            let data = self
                .tensor(dtype, &[windows.extent()], kinds)?
                .view(windows);
            self.add(name, data.spec, Some(data));
            return Ok(());
        }
        let stored = if repeats {
            self.collapse(shape)
        } else {
            shape.to_vec()
        };
        let data = self.tensor(dtype, &stored, kinds)?;
        self.broadcast_input(name, &data, shape)
    }

    /// Adds an input that holds `data`, broadcast to `shape`.
    pub(crate) fn broadcast_input(
        &mut self,
        name: &'static str,
        data: &Tensor,
        shape: &[usize],
    ) -> Result<()> {
        let dtype = data.spec.dtype();
        let layout = self.layout(dtype, data.spec.shape())?.broadcast_to(shape)?;
        let data = data.view(data.layout().broadcast_to(shape)?);
        self.add(name, TensorSpec::new(dtype, layout), Some(data));
        Ok(())
    }

    /// Adds an output. If the op reads it, it starts with values of `previous`.
    pub(crate) fn output(
        &mut self,
        name: &'static str,
        dtype: DType,
        shape: &[usize],
        previous: Option<&[Values]>,
    ) -> Result<()> {
        let placement = TensorSpec::new(dtype, self.layout(dtype, shape)?);
        let data = previous.map(|kinds| self.tensor(dtype, shape, kinds));
        self.add(name, placement, data.transpose()?);
        Ok(())
    }

    fn add(&mut self, name: &'static str, placement: TensorSpec, data: Option<Tensor>) {
        self.parts.push(Part {
            name,
            placement,
            data,
        });
    }

    /// A contiguous tensor. Mostly all its rows are of one of `kinds`; else each has its own.
    pub(crate) fn tensor(
        &mut self,
        dtype: DType,
        shape: &[usize],
        kinds: &[Values],
    ) -> Result<Tensor> {
        let spec = TensorSpec::contiguous(dtype, shape)?;
        let one = [self.pick(kinds)];
        let kinds = if self.one_in(4) { kinds } else { &one };
        Ok(values::tensor(spec, kinds, &mut self.stream()))
    }
}
