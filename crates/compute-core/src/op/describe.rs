//! What every descriptor says about itself, so that no other code has to assume it.

use super::operand::Operand;
use super::recipe::Recipe;
use crate::Result;

/// The questions that the device and the conformance kit ask of an op. None has a default answer,
/// since a default is silently wrong for some op to come.
pub(crate) trait Describe {
    /// Whether what output `slot` held before has a part in what it holds after.
    fn reads_output(&self, slot: usize) -> bool;

    /// What there is to do, now that some operands may be empty.
    fn work(&self) -> Work;

    /// What `axis` of the operand of this name is.
    fn axis(&self, operand: &str, axis: usize) -> Axis;

    /// Simpler ops with the same result, for a backend that lacks this one.
    fn decomposition(&self) -> Option<Result<Recipe>>;
}

/// Describes an op in which each element of the one output, `y`, depends only on the same element
/// of each operand. The questions that this leaves open must still be answered.
macro_rules! describe_elementwise {
    ($descriptor:ident, reads_y: $reads_y:literal, decomposition: $decomposition:expr) => {
        const _: () = {
            use $crate::op::describe::{Axis, Describe, Work};
            use $crate::op::recipe::Recipe;

            impl Describe for $descriptor {
                fn reads_output(&self, _: usize) -> bool {
                    $reads_y
                }

                #[inline]
                fn work(&self) -> Work {
                    Work::unless_empty(self.y())
                }

                fn axis(&self, _: &str, axis: usize) -> Axis {
                    Axis::independent(axis)
                }

                fn decomposition(&self) -> Option<$crate::Result<Recipe>> {
                    let make: Option<fn(&Self) -> _> = $decomposition;
                    make.map(|make| make(self))
                }
            }
        };
    };
}
pub(super) use describe_elementwise;

/// What an op leaves for a backend to do.
pub(crate) enum Work {
    /// No element would be written.
    Nothing,
    /// The op itself, of which no operand is empty.
    Ordinary,
    /// The op itself, on the very buffers and layouts that were given, even if they are empty.
    Verbatim,
    /// These ops on every backend, because an input is empty or must not be read.
    Instead(Result<Recipe>),
}

impl Work {
    /// The work of an op that is empty where `operand` is, and has no empty operand otherwise.
    #[inline]
    pub(super) fn unless_empty(operand: &Operand) -> Self {
        if operand.layout().is_empty() {
            Self::Nothing
        } else {
            Self::Ordinary
        }
    }
}

/// What an axis of an operand is to its op.
///
/// A *label* names an axis of the computation, which several operands may share. Labels count from
/// 0: first the output's axes, then those that are summed over. One step of a label is `step`
/// elements of the operand's axis, as one KV head goes with several query heads.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// A range of `label`, cut from each operand that has it, gives that range of the results.
    /// Every output has it, and the descriptor keeps nothing that depends on its size.
    Independent { label: usize, step: usize },
    /// The operands that have `label` can be cut together, but the results change: it is summed,
    /// normalised, scanned or sorted, or an element's place along it matters.
    Coupled { label: usize, step: usize },
    /// An output's axis whose size follows from other axes and the options.
    Derived,
    /// An axis that cannot be cut, such as the rows of a table, which indices name.
    Fixed,
}

impl Axis {
    pub(super) fn independent(label: usize) -> Self {
        Self::Independent { label, step: 1 }
    }

    pub(super) fn coupled(label: usize) -> Self {
        Self::Coupled { label, step: 1 }
    }

    /// An axis of an op whose first `independent` labels are so, and whose others are coupled.
    pub(super) fn leading(independent: usize, label: usize) -> Self {
        if label < independent {
            Self::independent(label)
        } else {
            Self::coupled(label)
        }
    }

    /// Its label, if it can be cut.
    pub fn label(self) -> Option<usize> {
        match self {
            Self::Independent { label, .. } | Self::Coupled { label, .. } => Some(label),
            Self::Derived | Self::Fixed => None,
        }
    }

    /// Its elements for each step of its label; 1 if it has none.
    pub fn step(self) -> usize {
        match self {
            Self::Independent { step, .. } | Self::Coupled { step, .. } => step,
            Self::Derived | Self::Fixed => 1,
        }
    }
}
