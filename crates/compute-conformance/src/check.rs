//! Runs a case on a device, judges it, and shrinks what fails.

use compute_core::Device;

use crate::accuracy::{Accuracy, Standard};
use crate::case::Case;
use crate::execute::{GUARD, difference, observe};
use crate::failure::Failure;
use crate::finding::{Fault, Finding};
use crate::judge::judge;
use crate::problem::Problem;
use crate::shrink;

impl Case {
    /// Runs the case on `device`, twice and between guard bands, and judges the result.
    ///
    /// # Errors
    /// What was wrong. [`Failure::shrink`] looks for a smaller case that shows it.
    pub fn check(&self, device: &Device) -> Result<Accuracy, Failure> {
        self.check_by(device, Standard::WorstCase)
    }

    /// Like [`Case::check`], which goes by [`Standard::WorstCase`].
    pub fn check_by(&self, device: &Device, standard: Standard) -> Result<Accuracy, Failure> {
        check(&self.0, device, GUARD, standard)
            .map_err(|finding| Failure::new(&self.0, finding, standard))
    }
}

impl Failure {
    /// Looks for a smaller and plainer case with the same [`Fault`] on `device`.
    #[must_use]
    pub fn shrink(self, device: &Device) -> Self {
        self.shrink_with(device, GUARD)
    }

    pub(crate) fn shrink_with(self, device: &Device, guard: usize) -> Self {
        let fails = |problem: &Problem| {
            let finding = check(problem, device, guard, self.standard()).err();
            finding.filter(|finding| finding.fault == self.fault())
        };
        match shrink::smallest(&self.case().0, fails) {
            Some((problem, finding)) => {
                Self::new(&problem, finding, self.standard()).shrunk_from(self)
            }
            None => self,
        }
    }
}

pub(crate) fn check(
    problem: &Problem,
    device: &Device,
    guard: usize,
    standard: Standard,
) -> Result<Accuracy, Finding> {
    let runs = observe(problem, device, guard, 2)?;
    let accuracy = judge(problem, &runs[0], standard)?;
    for ((output, first), second) in problem.op.outputs().iter().zip(&runs[0]).zip(&runs[1]) {
        if let Some(detail) = difference(output, first, second) {
            return Err(Finding::new(Fault::NotRepeatable, detail));
        }
    }
    Ok(accuracy)
}
