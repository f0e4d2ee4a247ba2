//! Which instructions to use.

use std::fmt;
use std::str::FromStr;

use compute_core::{Error, Result};

use crate::error::DEVICE_ID;

const VARIABLE: &str = "COMPUTE_SIMD";

/// A set of vector instructions that the kernels are built for. It parses from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SimdLevel {
    /// `portable`: plain Rust, which runs everywhere.
    Portable,
    /// `neon`: 64-bit Arm.
    Neon,
    /// `avx2`: x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// `avx512`: x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl SimdLevel {
    pub(crate) const ALL: [Self; 4] = [Self::Portable, Self::Neon, Self::Avx2, Self::Avx512];

    /// The levels that this CPU can run, from the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        Self::ALL
            .into_iter()
            .filter(|level| level.is_detected())
            .collect()
    }

    /// The lower-case name, such as `avx2`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    pub(crate) fn from_environment() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => Self::named(&name.to_string_lossy(), VARIABLE),
            None => Ok(Self::available().pop().unwrap_or(Self::Portable)),
        }
    }

    pub(crate) fn list(levels: &[Self]) -> String {
        levels
            .iter()
            .map(|level| level.name())
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn named(name: &str, source: &'static str) -> Result<Self> {
        let found = Self::ALL
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::InvalidArgument {
            op: source,
            detail: format!("`{name}` is not one of {}", Self::list(&Self::ALL)),
        })
    }

    /// Checks every feature that the level's `enabled` turns on.
    fn is_detected(self) -> bool {
        match self {
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => {
                is_x86_feature_detected!("avx2")
                    && is_x86_feature_detected!("fma")
                    && is_x86_feature_detected!("f16c")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_detected()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            other => other == Self::Portable,
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for SimdLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name, "SIMD level")
    }
}

/// A level that this CPU is known to run.
#[derive(Clone, Copy)]
pub(crate) struct Isa(SimdLevel);

impl Isa {
    pub fn new(level: SimdLevel) -> Result<Self> {
        if level.is_detected() {
            return Ok(Self(level));
        }
        let available = SimdLevel::list(&SimdLevel::available());
        Err(Error::Unavailable {
            device: DEVICE_ID.into(),
            reason: format!("this CPU cannot run the SIMD level {level}"),
            remedy: format!("choose one of {available}, or leave {VARIABLE} unset"),
        })
    }

    #[inline(always)]
    pub fn level(self) -> SimdLevel {
        self.0
    }
}
