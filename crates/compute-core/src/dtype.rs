use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use crate::{Error, F8E4M3};

/// The type of a tensor's elements.
///
/// Every dtype can be stored, filled, copied and cast. Arithmetic takes [`DType::FLOATS`], and
/// some of it [`DType::INTEGERS`].
/// Their order and their discriminants have no meaning, and may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// [`u8`]
    U8,
    /// [`u32`]
    U32,
    /// [`i16`]
    I16,
    /// [`i32`]
    I32,
    /// [`i64`]
    I64,
    /// [`F8E4M3`]
    F8E4M3,
    /// [`struct@f16`]
    F16,
    /// [`bf16`]
    BF16,
    /// [`f32`]
    F32,
    /// [`f64`]
    F64,
}

impl DType {
    /// Every dtype.
    pub const ALL: &[Self] = &[
        Self::U8,
        Self::U32,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F8E4M3,
        Self::F16,
        Self::BF16,
        Self::F32,
        Self::F64,
    ];
    /// The dtypes that arithmetic takes.
    pub const FLOATS: &[Self] = &[Self::F16, Self::BF16, Self::F32, Self::F64];
    /// The integer dtypes.
    pub const INTEGERS: &[Self] = &[Self::U8, Self::U32, Self::I16, Self::I32, Self::I64];
    /// The integers and the floats.
    #[doc(hidden)]
    pub const NUMBERS: &[Self] = &[
        Self::U8,
        Self::U32,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F16,
        Self::BF16,
        Self::F32,
        Self::F64,
    ];
    /// The dtypes that an index may have.
    pub const INDICES: &[Self] = &[Self::U32, Self::I32, Self::I64];

    /// The size of one element, in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::F8E4M3 => 1,
            Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// The lower-case name, such as `bf16`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::U8 => "u8",
            Self::U32 => "u32",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F8E4M3 => "f8e4m3",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// Whether this is f16 or bf16, which compute in f32 and round once.
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// Whether this is one of [`DType::INTEGERS`].
    pub const fn is_integer(self) -> bool {
        matches!(
            self,
            Self::U8 | Self::U32 | Self::I16 | Self::I32 | Self::I64
        )
    }

    /// `a`, `a or b`, `a, b or c`.
    pub(crate) fn list(dtypes: &[Self]) -> String {
        let names: Vec<_> = dtypes.iter().map(|dtype| dtype.name()).collect();
        match names.split_last() {
            Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut dtypes = Self::ALL.iter().copied();
        let found = dtypes.find(|dtype| dtype.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let known = Self::list(Self::ALL);
            Error::argument("dtype", format!("`{name}` is not one of {known}"))
        })
    }
}

/// A Rust type that has a [`DType`]. The trait is sealed.
pub trait Element: bytemuck::Pod + fmt::Debug + PartialEq + Send + Sync + sealed::Sealed {
    /// The dtype of this type.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(u8 => U8, u32 => U32, i16 => I16, i32 => I32, i64 => I64, F8E4M3 => F8E4M3,
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64);
