//! What a suite found.

use std::fmt;

use compute_core::{DType, Device, DeviceInfo};

use crate::accuracy::Accuracy;
use crate::failure::Failure;

/// How one op did in one dtype.
#[derive(Clone, Debug)]
pub struct Outcome {
    op: &'static str,
    dtype: DType,
    pub(crate) passed: usize,
    pub(crate) skipped: usize,
    pub(crate) accuracy: Accuracy,
    /// The earliest failure, with its case's number.
    pub(crate) failure: Option<(usize, Failure)>,
}

impl Outcome {
    pub(crate) fn new(op: &'static str, dtype: DType) -> Self {
        Self {
            op,
            dtype,
            passed: 0,
            skipped: 0,
            accuracy: Accuracy::default(),
            failure: None,
        }
    }

    /// One of [`op_names`](crate::op_names).
    pub fn op(&self) -> &'static str {
        self.op
    }

    /// The dtype of its first input, or of its output if it has none.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// How many cases passed.
    pub fn cases_passed(&self) -> usize {
        self.passed
    }

    /// How many cases the device does not support.
    pub fn cases_skipped(&self) -> usize {
        self.skipped
    }

    /// The worst error of the cases that passed.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }

    /// The first case that failed, shrunk.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref().map(|(_, failure)| failure)
    }

    pub(crate) fn failed_before(&self, number: usize) -> bool {
        matches!(self.failure, Some((failed, _)) if failed < number)
    }

    fn cell(&self) -> String {
        let partly = if self.skipped > 0 { "*" } else { "" };
        match self.accuracy.worst_share() {
            _ if self.failure.is_some() => "FAILED".into(),
            // Every device can run an empty case, so those alone show no support.
            _ if self.skipped > 0 && self.accuracy.elements() == 0 => "skipped".into(),
            0.0 => format!("exact{partly}"),
            share => format!("{share:.3}{partly}"),
        }
    }
}

/// What a [`Suite`](crate::Suite) found. It displays as a table, followed by each failure.
#[derive(Clone, Debug)]
#[must_use = "a report may hold failures"]
pub struct Report {
    device: DeviceInfo,
    seed: u64,
    outcomes: Vec<Outcome>,
}

impl Report {
    pub(crate) fn new(device: &Device, seed: u64, outcomes: Vec<Outcome>) -> Self {
        let device = device.info().clone();
        Self {
            device,
            seed,
            outcomes,
        }
    }

    /// One outcome for each op and dtype.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The first failure of each op and dtype that has one.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.outcomes.iter().filter_map(Outcome::failure)
    }

    /// Whether no case failed.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// Ends a test.
    ///
    /// # Panics
    /// With the whole report, if a case failed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "{self}");
    }

    /// A table of the ops that have something to put in a `cell`.
    fn write_table(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        cell: fn(&Outcome) -> Option<String>,
    ) -> fmt::Result {
        if self.outcomes.iter().all(|outcome| cell(outcome).is_none()) {
            return Ok(());
        }
        let used = |dtype: &DType| {
            self.outcomes
                .iter()
                .any(|outcome| outcome.dtype == *dtype && cell(outcome).is_some())
        };
        let others = DType::ALL
            .iter()
            .filter(|dtype| !DType::FLOATS.contains(dtype));
        let dtypes: Vec<_> = DType::FLOATS
            .iter()
            .chain(others)
            .copied()
            .filter(used)
            .collect();
        let header: String = dtypes.iter().map(|dtype| format!("{dtype:>8}")).collect();
        writeln!(f, "{title}")?;
        writeln!(f, "{:<16}{:>7}{header}", "op", "cases")?;
        for row in self
            .outcomes
            .chunk_by(|first, second| first.op == second.op)
        {
            let cell = |dtype: &DType| {
                let outcome = row.iter().find(|outcome| outcome.dtype == *dtype);
                format!("{:>8}", outcome.and_then(cell).unwrap_or_default())
            };
            let cells: String = dtypes.iter().map(cell).collect();
            let passed: usize = row.iter().map(Outcome::cases_passed).sum();
            if !cells.trim_end().is_empty() {
                writeln!(f, "{:<16}{passed:>7}{}", row[0].op, cells.trim_end())?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f, "Worst error, as a share of its bound:", |outcome| {
            Some(outcome.cell())
        })?;
        if self
            .outcomes
            .iter()
            .any(|outcome| outcome.cell().ends_with('*'))
        {
            writeln!(f, "* the device does not support some of the cases")?;
        }
        self.write_table(
            f,
            "\nWorst error of a long sum, as a share of its tight limit:",
            |outcome| Some(format!("{:.3}", outcome.accuracy.tight_share()?)),
        )?;
        for outcome in &self.outcomes {
            if let Some((number, failure)) = &outcome.failure {
                let (op, dtype) = (outcome.op, outcome.dtype);
                writeln!(f, "\nFAILED {op} {dtype}, case {number}: {failure}")?;
            }
        }
        let DeviceInfo { id, name, .. } = &self.device;
        let passed: usize = self.outcomes.iter().map(Outcome::cases_passed).sum();
        let skipped: usize = self.outcomes.iter().map(Outcome::cases_skipped).sum();
        let (failed, seed) = (self.failures().count(), self.seed);
        write!(
            f,
            "\n{id} ({name}), seed {seed}: {passed} cases passed, {failed} failed, {skipped} skipped"
        )
    }
}
