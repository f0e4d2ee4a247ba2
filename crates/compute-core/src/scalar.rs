use bytemuck::{bytes_of, pod_read_unaligned};
use half::{bf16, f16};

use crate::{DType, F8E4M3};

/// One value of any dtype, held exactly. It defines what a cast does:
///
/// | cast | rule |
/// |---|---|
/// | to a float | one rounding, to nearest with ties to even; overflow gives infinity |
/// | to f8e4m3 | the same, but overflow and infinity give ±448 |
/// | float to integer | toward zero, saturating; NaN gives 0 |
/// | integer to integer | saturating |
///
/// ```
/// use compute_core::{DType, Scalar};
///
/// assert_eq!(Scalar::Float(300.7).cast(DType::U8), Scalar::Int(255));
/// assert_eq!(Scalar::Int(257).cast(DType::BF16), Scalar::Float(256.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    /// Reads the element at the start of `bytes`, or `None` if they are too few.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Option<Self> {
        Some(Self::decode(dtype, bytes.get(..dtype.size())?))
    }

    fn decode(dtype: DType, bytes: &[u8]) -> Self {
        match dtype {
            DType::U8 => Self::Int(bytes[0].into()),
            DType::U32 => Self::Int(pod_read_unaligned::<u32>(bytes).into()),
            DType::I16 => Self::Int(pod_read_unaligned::<i16>(bytes).into()),
            DType::I32 => Self::Int(pod_read_unaligned::<i32>(bytes).into()),
            DType::I64 => Self::Int(pod_read_unaligned(bytes)),
            DType::F8E4M3 => Self::Float(F8E4M3::from_bits(bytes[0]).to_f32().into()),
            DType::F16 => Self::Float(pod_read_unaligned::<f16>(bytes).to_f64()),
            DType::BF16 => Self::Float(pod_read_unaligned::<bf16>(bytes).to_f64()),
            DType::F32 => Self::Float(pod_read_unaligned::<f32>(bytes).into()),
            DType::F64 => Self::Float(pod_read_unaligned(bytes)),
        }
    }

    /// Casts to `dtype`. The element is the first `dtype.size()` bytes; the rest are zero.
    pub fn to_bytes(self, dtype: DType) -> [u8; 8] {
        let mut bytes = [0; 8];
        let mut put = |element: &[u8]| bytes[..element.len()].copy_from_slice(element);
        let saturated = |low: i64, high: i64| self.to_i64().clamp(low, high);
        match dtype {
            DType::U8 => put(&[saturated(0, u8::MAX.into()) as u8]),
            DType::U32 => put(bytes_of(&(saturated(0, u32::MAX.into()) as u32))),
            DType::I16 => put(bytes_of(
                &(saturated(i16::MIN.into(), i16::MAX.into()) as i16),
            )),
            DType::I32 => put(bytes_of(
                &(saturated(i32::MIN.into(), i32::MAX.into()) as i32),
            )),
            DType::I64 => put(bytes_of(&self.to_i64())),
            DType::F8E4M3 => put(bytes_of(&F8E4M3::from_f32(self.round_to_odd()))),
            DType::F16 => put(bytes_of(&f16::from_f32(self.round_to_odd()))),
            DType::BF16 => put(bytes_of(&bf16::from_f32(self.round_to_odd()))),
            DType::F32 => put(bytes_of(&self.to_f32())),
            DType::F64 => put(bytes_of(&self.to_f64())),
        }
        bytes
    }

    /// The value that an element of `dtype` holds after this one is cast to it.
    pub fn cast(self, dtype: DType) -> Self {
        Self::decode(dtype, &self.to_bytes(dtype)[..dtype.size()])
    }

    /// Casts to f64.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Casts to i64.
    pub fn to_i64(self) -> i64 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i64,
        }
    }

    fn to_f32(self) -> f32 {
        match self {
            Self::Int(value) => value as f32,
            Self::Float(value) => value as f32,
        }
    }

    /// The neighbouring f32 whose last bit is set, unless the value is exact. Rounding that again
    /// to a narrower float gives the same result as rounding once.
    fn round_to_odd(self) -> f32 {
        let nearest = self.to_f32();
        let order = match self {
            Self::Int(value) => Some((nearest.abs() as u64).cmp(&value.unsigned_abs())),
            Self::Float(value) => f64::from(nearest.abs()).partial_cmp(&value.abs()),
        };
        match order {
            Some(std::cmp::Ordering::Greater) => f32::from_bits((nearest.to_bits() - 1) | 1),
            Some(std::cmp::Ordering::Less) => f32::from_bits(nearest.to_bits() | 1),
            _ => nearest,
        }
    }
}

macro_rules! scalar_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Scalar {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalar_from!(Int: u8, u32, i16, i32, i64);
scalar_from!(Float: f16, bf16, f32, f64);

impl From<F8E4M3> for Scalar {
    fn from(value: F8E4M3) -> Self {
        value.to_f32().into()
    }
}
