//! What is said of a result that passed.

use std::fmt;

/// How close a right result came to its bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    pub(crate) elements: u64,
    pub(crate) unjudged: u64,
    pub(crate) share: f64,
    pub(crate) error: f64,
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

    pub(crate) fn merge(&mut self, other: Self) {
        self.elements += other.elements;
        self.unjudged += other.unjudged;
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
