//! The generators as a proptest strategy.

use compute_core::{DType, Error, Result};
use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::assemble::generate;
use crate::case::Case;
use crate::generate::Size;
use crate::op::{self, Entry};
use crate::shrink::Shrinker;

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
    let entry @ (member, _) = op::member(op)?;
    if !member.dtypes.contains(&dtype) {
        return Err(Error::InvalidArgument {
            op: member.name,
            detail: format!("it does not take {dtype}"),
        });
    }
    Ok(Cases { entry, dtype })
}

#[derive(Clone, Copy, Debug)]
struct Cases {
    entry: &'static Entry,
    dtype: DType,
}

impl Strategy for Cases {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let size = Size::of_case(any::<u16>().new_tree(runner)?.current().into());
        let problem = generate(runner, self.entry, self.dtype, size);
        Ok(Shrinker::new(problem.map_err(|error| error.to_string())?))
    }
}
