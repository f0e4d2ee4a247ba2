//! What a check found wrong, apart from the case that it was found in.

use std::fmt;

use compute_core::Error;

use crate::deviation::Deviation;
use crate::tensor::Tensor;

/// The kind of a [`Failure`](crate::Failure).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// Elements of a result are outside the accuracy contract.
    WrongValues,
    /// Memory beside the output's elements was written.
    StrayWrite,
    /// An input's buffer was written.
    InputChanged,
    /// The same call gave different bits.
    NotRepeatable,
    /// An error was returned, or one that was due was not.
    Error,
    /// The backend panicked.
    Panic,
}

impl Fault {
    /// A name that never changes, such as `wrong_values`.
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongValues => "wrong_values",
            Self::StrayWrite => "stray_write",
            Self::InputChanged => "input_changed",
            Self::NotRepeatable => "not_repeatable",
            Self::Error => "error",
            Self::Panic => "panic",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name().replace('_', " "))
    }
}

#[derive(Clone)]
pub(crate) struct Finding {
    pub(crate) fault: Fault,
    pub(crate) explanation: String,
    /// The error that was met, if that is what is wrong.
    pub(crate) error: Option<Box<Error>>,
    /// For wrong values, how wrong they are.
    pub(crate) deviation: Option<Deviation>,
    /// For wrong values, the results, and the row-major index of a wrong element of the first.
    pub(crate) evidence: Option<(Vec<Tensor>, usize)>,
}

impl Finding {
    pub(crate) fn new(fault: Fault, explanation: String) -> Self {
        Self {
            fault,
            explanation,
            error: None,
            deviation: None,
            evidence: None,
        }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        let finding = Self::new(Fault::Error, error.to_string());
        Self {
            error: Some(Box::new(error)),
            ..finding
        }
    }
}
