//! An op without its operands: the `op` of a case file.

mod from_op;
mod to_op;

use std::fmt;

use compute_core::{DType, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Options {
    Gelu(GeluOptions),
    LayerNorm(LayerNormOptions),
    RmsNorm(RmsNormOptions),
    Softmax(SoftmaxOptions),
    Matmul(MatmulOptions),
    Linear(LinearOptions),
    AddLayerNorm(LayerNormOptions),
    AddRmsNorm(RmsNormOptions),
    Exp(Elementwise),
    Sqrt(Elementwise),
    Tanh(Elementwise),
    Silu(Elementwise),
    Relu(Elementwise),
    Affine(AffineOptions),
    Add(Elementwise),
    Sub(Elementwise),
    Mul(Elementwise),
    Div(Elementwise),
    Sum(ReduceOptions),
    Mean(ReduceOptions),
    Max(ReduceOptions),
    Argmax {
        #[serde(default = "last_axis")]
        axis: isize,
        #[serde(default = "default_index")]
        dtype: DTypeName,
    },
    Copy {},
    Cast {
        dtype: DTypeName,
    },
    Select {},
    Gather {},
    Scatter {},
    Fill {
        /// Text, since JSON's numbers have no NaN or infinity.
        value: String,
        dtype: DTypeName,
        shape: Vec<usize>,
    },
    Uniform {
        low: f64,
        high: f64,
        seed: u64,
        #[serde(default)]
        first_block: u64,
        dtype: DTypeName,
        shape: Vec<usize>,
    },
    Normal {
        mean: f64,
        deviation: f64,
        seed: u64,
        #[serde(default)]
        first_block: u64,
        dtype: DTypeName,
        shape: Vec<usize>,
    },
}

/// Defines structs of options that may each be left out. Those that only this library knows are
/// written only when set, so that any reader of format 1 can open the other files.
macro_rules! options {
    ($($name:ident { $($(#[$attribute:meta])? $field:ident: $type:ty = $default:expr),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$attribute])? pub(crate) $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    )*};
}

options! {
    Elementwise { #[serde(skip_serializing_if = "is_default")] in_place: bool = false }
    GeluOptions {
        approximate: Approximation = Approximation::None,
        #[serde(skip_serializing_if = "is_default")] in_place: bool = false
    }
    AffineOptions {
        scale: f64 = 1.0,
        shift: f64 = 0.0,
        #[serde(skip_serializing_if = "is_default")] in_place: bool = false
    }
    LayerNormOptions { eps: f64 = 1e-5 }
    RmsNormOptions {
        eps: f64 = 1e-5,
        #[serde(skip_serializing_if = "is_default")] with_bias: bool = false
    }
    SoftmaxOptions { scale: f64 = 1.0, causal: bool = false }
    ReduceOptions { axis: isize = last_axis() }
    MatmulOptions {
        alpha: f64 = 1.0,
        beta: f64 = 0.0,
        #[serde(skip_serializing_if = "is_default")] precision: PrecisionName = PrecisionName::Full
    }
    LinearOptions {
        alpha: f64 = 1.0,
        beta: f64 = 0.0,
        activation: ActivationName = ActivationName::None,
        #[serde(skip_serializing_if = "is_default")] precision: PrecisionName = PrecisionName::Full
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Approximation {
    None,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ActivationName {
    None,
    GeluErf,
    GeluTanh,
    Relu,
    Silu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PrecisionName {
    #[default]
    Full,
    Split,
    Tf32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DTypeName(pub(crate) DType);

impl Serialize for DTypeName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name())
    }
}

impl<'de> Deserialize<'de> for DTypeName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dtype = String::deserialize(deserializer)?.parse();
        dtype.map(Self).map_err(serde::de::Error::custom)
    }
}

fn last_axis() -> isize {
    -1
}

fn default_index() -> DTypeName {
    DTypeName(DType::I64)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn missing(name: &str) -> Error {
    Error::InvalidArgument {
        op: "case",
        detail: format!("tensor `{name}` is missing"),
    }
}

impl Options {
    pub(crate) fn in_place(&self) -> bool {
        match self {
            Self::Gelu(GeluOptions { in_place, .. })
            | Self::Affine(AffineOptions { in_place, .. }) => *in_place,
            Self::Exp(options)
            | Self::Sqrt(options)
            | Self::Tanh(options)
            | Self::Silu(options)
            | Self::Relu(options)
            | Self::Add(options)
            | Self::Sub(options)
            | Self::Mul(options)
            | Self::Div(options) => options.in_place,
            _ => false,
        }
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
