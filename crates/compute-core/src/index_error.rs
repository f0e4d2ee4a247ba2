//! Makes [`Error::IndexOutOfRange`], and keeps what its thread knows of it true.

use std::cell::Cell;

use crate::bad_index::{BadIndex, Cause};
use crate::error::{Error, Result};

thread_local! {
    static REPORTS: Cell<u64> = const { Cell::new(0) };
}

impl BadIndex {
    /// The error for a backend to return from this thread, for which this becomes [`BadIndex::last`].
    pub fn report(self) -> Error {
        report(Cause::Index(self))
    }
}

fn report(cause: Cause) -> Error {
    cause.make_last();
    REPORTS.set(REPORTS.get() + 1);
    Error::IndexOutOfRange
}

/// The error for any index into a table of no rows.
pub(crate) fn empty_table() -> Error {
    report(Cause::EmptyTable)
}

/// Calls a backend. If it returns the bare error, an older one's values must not pass for its own.
#[inline]
pub(crate) fn from_backend<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let reports = REPORTS.get();
    let result = call();
    if matches!(result, Err(Error::IndexOutOfRange)) && REPORTS.get() == reports {
        report(Cause::Unknown);
    }
    result
}

/// Whether the steps of one call or replay met a bad index. Such a step has still written its
/// valid rows, so the rest go on, as they do on a GPU; the first is reported at the end.
#[derive(Default)]
pub(crate) struct Deferred(Option<Cause>);

impl Deferred {
    /// Passes on any other error.
    pub(crate) fn step(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(Error::IndexOutOfRange) => _ = self.0.get_or_insert(Cause::last()),
            other => other?,
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), |cause| Err(report(cause)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_error_does_not_inherit_older_values() {
        let bad = BadIndex::new(7, 2);
        _ = from_backend::<()>(|| Err(bad.report()));
        assert_eq!(BadIndex::last(), Some(bad));
        let error = from_backend::<()>(|| Err(Error::IndexOutOfRange)).unwrap_err();
        assert_eq!(BadIndex::last(), None);
        assert!(!error.to_string().contains('7'), "{error}");
    }
}
