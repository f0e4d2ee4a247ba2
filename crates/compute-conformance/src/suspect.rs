//! Common mistakes, which a wrong result is compared with.

use compute_core::DType;
use serde_json::Value;

use crate::contract::round;

pub(crate) struct Suspect {
    /// It completes "the result matches ...".
    pub(crate) what: String,
    pub(crate) mistake: Mistake,
}

pub(crate) enum Mistake {
    /// The op with another value of this option.
    Option(&'static str, Value),
    /// The op on inputs that were rounded to a format, perhaps with its result rounded so too.
    Rounds { format: Format, result: bool },
    /// These values of the first output.
    Gives(Vec<f64>),
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Of(DType),
    /// f32 with 10 bits of mantissa, rounded to nearest or cut off.
    Tf32 {
        truncates: bool,
    },
}

impl Format {
    pub(crate) fn round(self, value: f64) -> f64 {
        const DROPPED: u32 = (1 << 13) - 1;
        match self {
            Self::Of(dtype) => round(value, dtype),
            Self::Tf32 { .. } if !value.is_finite() => value,
            Self::Tf32 { truncates } => {
                let half = if truncates { 0 } else { DROPPED / 2 + 1 };
                f32::from_bits(((value as f32).to_bits() + half) & !DROPPED).into()
            }
        }
    }
}

impl Suspect {
    pub(crate) fn new(what: impl Into<String>, mistake: Mistake) -> Self {
        let what = what.into();
        Self { what, mistake }
    }

    /// Another value of an option, which `what` puts in words.
    pub(crate) fn option(what: &str, key: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self::new(
            format!("{what}, which is `\"{key}\":{value}`"),
            Mistake::Option(key, value),
        )
    }

    /// Computing with fewer bits than a result of `dtype` promises.
    pub(crate) fn reduced_precision(dtype: DType) -> Vec<Self> {
        let narrower: &[DType] = match dtype {
            DType::F64 => &[DType::F32],
            DType::F32 => &[DType::F16, DType::BF16],
            DType::F16 => &[DType::BF16],
            _ => &[],
        };
        let both = narrower.iter().flat_map(|&narrow| {
            [(false, "inputs"), (true, "inputs and result")].map(|(result, rounded)| {
                let format = Format::Of(narrow);
                let what = format!("reduced precision: {rounded} rounded to {narrow}");
                Self::new(what, Mistake::Rounds { format, result })
            })
        });
        both.collect()
    }
}
