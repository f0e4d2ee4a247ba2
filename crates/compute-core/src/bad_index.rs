//! The values behind [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange), which as a unit variant cannot hold them itself.

use std::cell::Cell;
use std::fmt;

/// An index that was out of range, with the size of its table.
///
/// Of several, it is that of the earliest op, and there the one that comes first in `indices`.
///
/// ```
/// use compute_core::{BadIndex, Error};
///
/// // What a backend returns:
/// let error = BadIndex::new(7, 2).report();
/// // What its caller finds:
/// assert_eq!(error, Error::IndexOutOfRange);
/// assert_eq!(BadIndex::last().map(|bad| (bad.index, bad.rows)), Some((7, 2)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadIndex {
    /// The value that was given.
    pub index: i64,
    /// The rows of the table, the length of the axis that was indexed, or attention's keys.
    pub rows: usize,
}

/// What is known of the last such error that a thread was given.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Unknown,
    EmptyTable,
    Index(BadIndex),
}

impl Cause {
    pub(crate) fn last() -> Self {
        LAST.get()
    }

    pub(crate) fn make_last(self) {
        LAST.set(self);
    }
}

thread_local! {
    static LAST: Cell<Cause> = const { Cell::new(Cause::Unknown) };
}

impl BadIndex {
    /// `index`, in a table of `rows` rows.
    pub fn new(index: i64, rows: usize) -> Self {
        Self { index, rows }
    }

    /// The values behind the last [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange) that a call returned to this thread.
    /// Ask before you send the error to another.
    ///
    /// It is `None` if there was no such error, if its backend did not say, or if the table had
    /// no rows, which is refused before any index is read.
    pub fn last() -> Option<Self> {
        match LAST.get() {
            Cause::Index(bad) => Some(bad),
            Cause::Unknown | Cause::EmptyTable => None,
        }
    }
}

impl fmt::Display for BadIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.rows == 1 { "" } else { "s" };
        let Self { index, rows } = self;
        write!(f, "index {index} in a table of {rows} row{plural}")
    }
}

/// The end of the error's message. It speaks of the thread, so it is true wherever it is printed.
pub(crate) fn postscript() -> String {
    let cause = match LAST.get() {
        Cause::Unknown => return String::new(),
        Cause::EmptyTable => "a table of 0 rows".into(),
        Cause::Index(bad) => bad.to_string(),
    };
    format!("; the last such error on this thread was for {cause}")
}
