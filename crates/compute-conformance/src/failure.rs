//! What went wrong with a case.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::accuracy::Standard;
use crate::case::Case;
use crate::diagnose::likely_cause;
use crate::finding::{Fault, Finding};
use crate::problem::Problem;

/// A case that failed. It displays as an explanation of several lines.
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    case: Case,
    finding: Finding,
    standard: Standard,
    cause: Option<String>,
    /// The failure that this one was shrunk from. Patterns show better in the larger case.
    original: Option<Failure>,
    saved: Option<Result<PathBuf, String>>,
}

impl Failure {
    pub(crate) fn new(problem: &Problem, mut finding: Finding, standard: Standard) -> Self {
        // A failure stands, though there is too little memory to look for its cause.
        let evidence = finding.evidence.take();
        let cause =
            evidence.and_then(|(results, index)| likely_cause(problem, &results, index).ok()?);
        if let Some(cause) = &cause {
            finding.explanation += &format!("\nlikely cause: the result matches {cause}");
        }
        Self(Box::new(Details {
            case: Case(problem.clone()),
            finding,
            standard,
            cause,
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

    /// The common mistake that gives this very result, if one does, in words that may change.
    pub fn likely_cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    /// The largest absolute error of any element, for wrong values that are all finite,
    /// unless the right result is all zeros.
    pub fn largest_error(&self) -> Option<f64> {
        Some(self.0.finding.deviation?.largest)
    }

    /// The norm of the error over that of the right result, for wrong values that are all finite,
    /// unless the right result is all zeros.
    pub fn relative_error(&self) -> Option<f64> {
        Some(self.0.finding.deviation?.relative())
    }

    /// The case file that a [`Suite`](crate::Suite) saved it in.
    pub fn path(&self) -> Option<&Path> {
        self.0.saved.as_ref()?.as_deref().ok()
    }

    pub(crate) fn shrunk_from(mut self, original: Self) -> Self {
        self.0.original = Some(original);
        self
    }

    pub(crate) fn standard(&self) -> Standard {
        self.0.standard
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
        let first = self.0.original.as_ref().unwrap_or(self);
        match first.0.finding.deviation {
            Some(deviation) => write!(f, "{}, {}, in ", self.fault(), deviation.headline())?,
            None => write!(f, "{} in ", self.fault())?,
        }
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
