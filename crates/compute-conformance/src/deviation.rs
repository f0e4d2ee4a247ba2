//! How far a result is from the right one, in ordinary terms.

use compute_core::DType;

use crate::contract::spacing;

/// Over the elements that should be finite, and are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deviation {
    count: u64,
    /// The largest absolute error.
    pub(crate) largest: f64,
    squared_errors: f64,
    squared_values: f64,
    /// Whether a wrong element was left out: a NaN, an infinity, or one that had to be exact.
    pub(crate) is_partial: bool,
}

impl Deviation {
    /// Counts an element, and says whether it could.
    pub(crate) fn add(&mut self, got: f64, value: f64) -> bool {
        let error = (got - value).abs();
        if error.is_finite() {
            self.count += 1;
            self.largest = self.largest.max(error);
            self.squared_errors += error * error;
            self.squared_values += value * value;
        }
        error.is_finite()
    }

    /// The root mean square of the right values.
    fn typical(&self) -> f64 {
        (self.squared_values / self.count as f64).sqrt()
    }

    /// The norm of the error over that of the right values.
    pub(crate) fn relative(&self) -> f64 {
        (self.squared_errors / self.squared_values).sqrt()
    }

    pub(crate) fn is_telling(&self) -> bool {
        !self.is_partial && self.relative().is_normal()
    }

    pub(crate) fn headline(&self) -> String {
        let (largest, typical) = (self.largest, self.typical());
        format!("off by up to {largest:.1e} where results are about {typical:.1e}")
    }

    pub(crate) fn describe(&self, dtype: DType) -> String {
        let ulp = if dtype == DType::F64 {
            f64::EPSILON
        } else {
            spacing(1.0, dtype)
        };
        let (relative, held) = (self.relative(), -(ulp / 2.0).log10());
        let digits = (-relative.log10()).clamp(0.0, held);
        let mut text = format!(
            "over all, the relative error is {relative:.1e}: {digits:.1} digits are right, \
             of the {held:.1} that {dtype} holds"
        );
        if relative < 2.0 * ulp && self.largest < 16.0 * ulp * self.typical() {
            text += "\nthese errors are tiny beside the typical result, and matter only where \
                     the last bits or the smallest results do";
        }
        text
    }
}
