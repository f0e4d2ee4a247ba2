//! What went wrong with a case.

use std::fmt;
use std::path::{Path, PathBuf};

use compute_core::Device;

use crate::{Case, CaseFile, FileError, execute, shrink};

/// The kind of a [`Failure`].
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

/// A case that failed. It displays as an explanation of several lines.
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    fault: Fault,
    case: Case,
    explanation: String,
    /// The failure that this one was shrunk from. Patterns show better in the larger case.
    original: Option<Failure>,
    saved: Option<Result<PathBuf, String>>,
}

impl Failure {
    pub(crate) fn new(case: &Case, fault: Fault, explanation: String) -> Self {
        Self(Box::new(Details {
            fault,
            case: case.clone(),
            explanation,
            original: None,
            saved: None,
        }))
    }

    /// What kind of thing went wrong.
    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// The smallest case known to show it.
    pub fn case(&self) -> &Case {
        &self.0.case
    }

    /// The case file that a [`Suite`](crate::Suite) saved it in.
    pub fn path(&self) -> Option<&Path> {
        self.0.saved.as_ref()?.as_deref().ok()
    }

    /// Looks for a smaller and plainer case with the same [`Fault`] on `device`.
    #[must_use]
    pub fn shrink(self, device: &Device) -> Self {
        self.shrink_with(device, execute::GUARD)
    }

    pub(crate) fn shrink_with(self, device: &Device, guard: usize) -> Self {
        let fails = |case: &Case| {
            let failure = execute::check(case, device, guard).err();
            failure.filter(|failure| failure.fault() == self.fault())
        };
        match shrink::smallest(self.case(), fails) {
            Some(mut smaller) => {
                smaller.0.original = Some(self);
                smaller
            }
            None => self,
        }
    }

    /// Writes a case file that `compute run` replays, with the same strides and offsets.
    ///
    /// # Errors
    /// [`FileError::Io`] if it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        CaseFile::of_failure(self, &[])?.save(path)
    }

    pub(crate) fn explanation(&self) -> &str {
        &self.0.explanation
    }

    pub(crate) fn note_saved(&mut self, saved: Result<PathBuf, FileError>) {
        self.0.saved = Some(saved.map_err(|error| error.to_string()));
    }

    fn write_case(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.case())?;
        let mut lines = self.0.explanation.lines();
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
