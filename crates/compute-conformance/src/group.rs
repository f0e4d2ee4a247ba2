//! The cases of a suite that share a cell of its report.

use std::sync::{Mutex, MutexGuard, PoisonError};

use compute_core::{DType, Result};

use crate::assemble;
use crate::case::Case;
use crate::op::Entry;
use crate::problem::Problem;
use crate::report::Outcome;

/// A case, with the row and column of the report that it counts towards.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct NamedCase {
    pub name: &'static str,
    pub dtype: DType,
    pub case: Case,
}

/// The cases of one op and dtype.
pub(crate) struct Group<'a> {
    pub(crate) cases: Cases<'a>,
    pub(crate) count: usize,
    pub(crate) outcome: Mutex<Outcome>,
}

pub(crate) enum Cases<'a> {
    Generated(&'static Entry),
    Given(&'a [NamedCase]),
}

impl Group<'_> {
    pub(crate) fn name_and_dtype(&self) -> (&'static str, DType) {
        let outcome = self.outcome();
        (outcome.op(), outcome.dtype())
    }

    pub(crate) fn problem(&self, seed: u64, number: usize) -> Result<Problem> {
        match self.cases {
            Cases::Generated(entry) => {
                assemble::numbered(entry, self.name_and_dtype().1, seed, number)
            }
            Cases::Given(cases) => Ok(cases[number].case.0.clone()),
        }
    }

    pub(crate) fn outcome(&self) -> MutexGuard<'_, Outcome> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
