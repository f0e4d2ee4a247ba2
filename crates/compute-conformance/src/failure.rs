//! What went wrong with a case.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::case::Case;
use crate::finding::{Fault, Finding};
use crate::problem::Problem;

/// A case that failed. It displays as an explanation of several lines.
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    case: Case,
    finding: Finding,
    /// The failure that this one was shrunk from. Patterns show better in the larger case.
    original: Option<Failure>,
    saved: Option<Result<PathBuf, String>>,
}

impl Failure {
    pub(crate) fn new(problem: &Problem, finding: Finding) -> Self {
        Self(Box::new(Details {
            case: Case(problem.clone()),
            finding,
            original: None,
            saved: None,
        }))
    }

    /// What kind of thing went wrong.
    pub fn fault(&self) -> Fault {
        self.0.finding.fault
    }

    /// The smallest case known to show it.
    pub fn case(&self) -> &Case {
        &self.0.case
    }

    /// The case file that a [`Suite`](crate::Suite) saved it in.
    pub fn path(&self) -> Option<&Path> {
        self.0.saved.as_ref()?.as_deref().ok()
    }

    pub(crate) fn shrunk_from(mut self, original: Self) -> Self {
        self.0.original = Some(original);
        self
    }

    pub(crate) fn explanation(&self) -> &str {
        &self.0.finding.explanation
    }

    pub(crate) fn note_saved(&mut self, saved: Result<PathBuf, String>) {
        self.0.saved = Some(saved);
    }

    fn write_case(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.case())?;
        let mut lines = self.0.finding.explanation.lines();
        lines.try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in ", self.fault())?;
        if let Some(original) = &self.0.original {
            original.write_case(f)?;
            write!(f, "\nshrunk to ")?;
        }
        self.write_case(f)?;
        match &self.0.saved {
            Some(Ok(path)) => write!(f, "\nsaved as {}", path.display()),
            Some(Err(error)) => write!(f, "\nnot saved: {error}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
