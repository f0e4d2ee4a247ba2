//! What is said of a result that passed.

use std::fmt;

/// What a result is held to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Standard {
    /// The accuracy contract. Its bounds for sums are worst cases, and grow with their length.
    #[default]
    WorstCase,
    /// The contract, and for sums, means and products also what rounding errors really add up to
    /// on the data. It finds lost terms and reduced precision where the worst case hides them.
    /// Later versions may make it tighter.
    Tight,
}

/// How close a right result came to its bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    pub(crate) elements: u64,
    pub(crate) unjudged: u64,
    pub(crate) share: f64,
    pub(crate) error: f64,
    pub(crate) tight_share: Option<f64>,
    /// The elements that could have been a tenth off, and passed.
    pub(crate) wide: u64,
}

impl Accuracy {
    /// How many elements were judged.
    pub fn elements(&self) -> u64 {
        self.elements
    }

    /// How many were not, because the contract promises nothing of them.
    pub fn unjudged(&self) -> u64 {
        self.unjudged
    }

    /// The largest share of its bound that any element used, from 0 to 1.
    pub fn worst_share(&self) -> f64 {
        self.share
    }

    /// The absolute error of the element that used the largest share.
    pub fn error_at_worst_share(&self) -> f64 {
        self.error
    }

    /// The largest share of its limit that the tight test met, from 0 to 1. There is none unless
    /// [`Standard::Tight`] was asked for, and there was a long sum that need not be exact.
    pub fn tight_share(&self) -> Option<f64> {
        self.tight_share
    }

    /// Whether passing means little, because most elements could have been a tenth off.
    pub fn is_bound_too_wide(&self) -> bool {
        self.wide > self.elements / 2
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.elements += other.elements;
        self.unjudged += other.unjudged;
        self.wide += other.wide;
        if other.tight_share > self.tight_share {
            self.tight_share = other.tight_share;
        }
        if (other.share, other.error) > (self.share, self.error) {
            (self.share, self.error) = (other.share, other.error);
        }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements are within the contract", self.elements)?;
        if self.share > 0.0 {
            let (error, percent) = (self.error, 100.0 * self.share);
            write!(
                f,
                "; the worst error is {error:.2e}, {percent:.0}% of its bound"
            )?;
        }
        if let Some(share) = self.tight_share {
            write!(
                f,
                "; the sums used {:.0}% of the tight limit",
                100.0 * share
            )?;
        }
        if self.is_bound_too_wide() {
            f.write_str("; but the bound is too wide to mean much: most could have been 10% off")?;
        }
        if self.unjudged > 0 {
            write!(
                f,
                "; {} lie outside its range and were not judged",
                self.unjudged
            )?;
        }
        Ok(())
    }
}
