//! Puts a problem together from options and operands, and takes it apart again.

use compute_core::op::{Operand, philox};
use compute_core::{DType, Op, Result, TensorSpec};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::family::{Specs, missing};
use crate::generate::{Size, Source, Stream};
use crate::op::{self, Entry};
use crate::options::Options;
use crate::problem::{Part, Problem, operands};

/// A problem taken apart.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) options: Options,
    pub(crate) list: Vec<Part>,
}

impl Parts {
    pub(crate) fn of(problem: &Problem) -> Result<Self> {
        Ok(Self {
            options: op::options(&problem.op)?,
            list: problem.parts(),
        })
    }

    fn find(&self, name: &str) -> Option<&Part> {
        self.list.iter().find(|part| part.name == name)
    }

    pub(crate) fn assemble(&self) -> Result<Problem> {
        let build = op::maker(&self.options)?.build;
        let placed = |name: &str| Some(self.find(name)?.placement);
        let op = build(&self.options, &Specs(&placed))?;
        // A descriptor broadcasts and reorders its inputs. Building it over the data's own layouts
        // does the same to them.
        let stored = |name: &str| match self.find(name)? {
            part if part.is_output => Some(part.placement),
            part => Some(part.data.as_ref()?.spec),
        };
        let over_data = build(&self.options, &Specs(&stored))?;
        let data_of = |name| {
            let data = self.find(name).and_then(|part| part.data.as_ref());
            data.ok_or_else(|| missing(name))
        };
        let mut data = Vec::new();
        for input in over_data.inputs() {
            data.push(Some(data_of(input.name())?.view(*input.layout())));
        }
        for output in op.outputs() {
            let previous = |output: &Operand| {
                let previous = data_of(output.name())?;
                let layout = previous.layout().reshape(output.shape())?;
                Ok(previous.view(layout.expect("only axes of size 1 are added")))
            };
            let is_read = op.reads_output(output.slot());
            let previous: Option<Result<_>> = is_read.then(|| previous(output));
            data.push(previous.transpose()?);
        }
        Ok(Problem { op, data })
    }
}

pub(crate) fn generate(
    runner: &mut TestRunner,
    (member, maker): &Entry,
    dtype: DType,
    size: Size,
) -> Result<Problem> {
    let mut source = Source::new(runner, dtype, size);
    let options = (maker.generate)(member.name, &mut source)?;
    let list = source.parts;
    Parts { options, list }.assemble()
}

/// Case `number` of a suite.
pub(crate) fn numbered(entry: &Entry, dtype: DType, seed: u64, number: usize) -> Result<Problem> {
    let names = entry.0.name.bytes().chain(dtype.name().bytes());
    let key = names.fold(seed, |key, byte| Stream::new(key ^ u64::from(byte)).bits());
    let state = philox(key, number as u64).map(u32::to_le_bytes).concat();
    let rng = TestRng::from_seed(RngAlgorithm::XorShift, &state);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    generate(&mut runner, entry, dtype, Size::of_case(number))
}

/// `op` built anew, with what `option` makes of each real-valued option, and `operand` of each
/// operand. It lets a fuzzer vary any op with no code of its own for it.
#[doc(hidden)]
pub fn rebuild(
    op: &Op,
    operand: impl FnMut(&Operand) -> Result<TensorSpec>,
    mut option: impl FnMut(f64) -> f64,
) -> Result<Op> {
    let specs = operands(op).map(operand).collect::<Result<Vec<_>>>()?;
    let mut options = op::options(op)?;
    for (_, value) in &mut options.entries {
        if let Some(number) = value.as_f64().filter(|_| value.is_f64()) {
            *value = option(number).into();
        }
    }
    let find = |name: &str| Some(specs[operands(op).position(|other| other.name() == name)?]);
    (op::maker(&options)?.build)(&options, &Specs(&find))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_variant_of_op_has_a_generator() {
        let mut reached = BTreeSet::from(["Custom"]);
        for entry in op::MEMBERS.iter() {
            for &dtype in entry.0.dtypes {
                let cases = (0..12).map(|number| numbered(entry, dtype, 0, number).unwrap());
                reached.extend(cases.map(|problem| problem.op.variant()));
            }
        }
        assert_eq!(reached, Op::VARIANTS.iter().copied().collect());
    }

    #[test]
    fn every_op_is_built_again_from_its_options() {
        for entry in op::MEMBERS.iter() {
            for number in 0..12 {
                let op = numbered(entry, entry.0.dtypes[0], 0, number).unwrap().op;
                let again = rebuild(&op, |operand| Ok(**operand), |option| option).unwrap();
                // A fill's value may be NaN, which equals nothing.
                assert_eq!(format!("{again:?}"), format!("{op:?}"));
            }
        }
    }
}
