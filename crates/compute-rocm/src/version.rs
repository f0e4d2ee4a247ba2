//! HIP's version number.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) major: i32,
    pub(crate) minor: i32,
    patch: i32,
}

impl Version {
    pub(crate) fn decode(number: i32) -> Self {
        Self {
            major: number / 10_000_000,
            minor: number / 100_000 % 100,
            patch: number % 100_000,
        }
    }

    /// The major and minor numbers, which are those of the ROCm release too.
    pub(crate) fn release(self) -> (i32, i32) {
        (self.major, self.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
