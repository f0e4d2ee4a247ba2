//! Differential testing of any backend against the reference, element by element.
//!
//! One line runs the whole suite:
//!
//! ```no_run
//! # let device = compute_reference::device();
//! compute_conformance::assert_conforms(&device);
//! ```
//!
//! Outputs start as NaN, buffers have guard bands, inputs must stay unchanged, and every call is
//! repeated. A failure is shrunk, explained, and saved as a case file.
//!
//! | to | use |
//! |---|---|
//! | choose ops, dtypes, seed or effort | [`Suite`] |
//! | check one call of your own | [`Case`] |
//! | write your own property test | [`cases`] |
//! | judge a result made by any program | [`CaseFile`] |
//! | hold sums to more than their worst case | [`Standard`] |
//! | check every op of a real program as it runs | [`checked`] |
#![forbid(unsafe_code)]

mod accuracy;
mod assemble;
mod axes;
mod case;
mod check;
mod checked;
mod contract;
mod deviation;
mod diagnose;
mod execute;
mod failure;
mod family;
mod file;
mod finding;
mod generate;
mod group;
mod judge;
mod op;
mod options;
mod oracle;
mod pattern;
mod problem;
mod report;
mod rounding;
mod shrink;
mod strategy;
mod suite;
mod suspect;
mod tensor;
mod tight;

pub use {compute_core, proptest};

pub use accuracy::{Accuracy, Standard};
#[doc(hidden)]
pub use assemble::rebuild;
pub use case::Case;
pub use checked::{Checked, checked};
pub use failure::Failure;
pub use file::{CaseFile, FileError, MAX_FILE_ELEMENTS, MAX_FILE_PRODUCTS};
pub use finding::Fault;
#[doc(hidden)]
pub use group::NamedCase;
pub use op::op_names;
pub use report::{Outcome, Report};
pub use strategy::cases;
pub use suite::{Suite, assert_conforms};
