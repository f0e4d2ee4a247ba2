use std::fmt;

use super::operand::Operands;
use crate::{DType, Error, Result, TensorSpec};

/// A row is a variant, its name, its number in a GGUF file, and a block's weights and bytes.
macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $gguf:literal, $len:literal, $bytes:literal;)*) => {
        /// How quantised weights lie in bytes: one of GGUF's layouts.
        ///
        /// A row of weights is a whole number of *blocks*. A block holds a small integer, a
        /// *code*, for each weight, and f16 scales that they share. The *K* formats also have an
        /// integer factor for every 16 or 32 weights. Any bytes are a valid block.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum BlockFormat {
            $($(#[$doc])* $variant,)*
        }

        impl BlockFormat {
            /// Every format. More may be added.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The lower-case name, such as `q4_k`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The format that a GGUF file gives this number as a tensor's type.
            pub const fn from_gguf_type(number: u32) -> Option<Self> {
                match number {
                    $($gguf => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The weights of a block.
            #[inline]
            pub const fn block_len(self) -> usize {
                match self {
                    $(Self::$variant => $len,)*
                }
            }

            /// The bytes of a block.
            #[inline]
            pub const fn block_bytes(self) -> usize {
                match self {
                    $(Self::$variant => $bytes,)*
                }
            }
        }
    };
}

formats! {
    /// 4-bit codes and a scale.
    Q4_0 = "q4_0", 2, 32, 18;
    /// 4-bit codes, a scale and a minimum.
    Q4_1 = "q4_1", 3, 32, 20;
    /// 5-bit codes and a scale.
    Q5_0 = "q5_0", 6, 32, 22;
    /// 5-bit codes, a scale and a minimum.
    Q5_1 = "q5_1", 7, 32, 24;
    /// Signed 8-bit codes and a scale.
    Q8_0 = "q8_0", 8, 32, 34;
    /// 2-bit codes, with a scale and a minimum for every 16.
    Q2K = "q2_k", 10, 256, 84;
    /// 3-bit codes, with a scale for every 16.
    Q3K = "q3_k", 11, 256, 110;
    /// 4-bit codes, with a scale and a minimum for every 32.
    Q4K = "q4_k", 12, 256, 144;
    /// 5-bit codes, with a scale and a minimum for every 32.
    Q5K = "q5_k", 13, 256, 176;
    /// 6-bit codes, with a scale for every 16.
    Q6K = "q6_k", 14, 256, 210;
}

impl BlockFormat {
    /// The format of this [`BlockFormat::name`], in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// The bytes of a row of `len` weights.
    ///
    /// # Errors
    /// [`Error::Shape`] unless they are whole blocks.
    pub fn row_bytes(self, len: usize) -> Result<usize> {
        self.convert(len, "weights", self.block_len(), self.block_bytes())
    }

    /// The weights of a row of `bytes`.
    ///
    /// # Errors
    /// [`Error::Shape`] unless they are whole blocks.
    pub fn row_len(self, bytes: usize) -> Result<usize> {
        self.convert(bytes, "bytes", self.block_bytes(), self.block_len())
    }

    fn convert(self, count: usize, unit: &str, from: usize, to: usize) -> Result<usize> {
        if !count.is_multiple_of(from) {
            let detail = format!("a row of {count} {unit} is not whole blocks of {from} {unit}");
            return Err(Error::shape(self.name(), detail));
        }
        (count / from)
            .checked_mul(to)
            .ok_or_else(|| Error::TooLarge {
                what: format!("a {self} row of {count} {unit}"),
                limit: crate::MAX_ELEMENTS as u64,
            })
    }

    /// The rows and columns of the weights that `w` holds in this format.
    ///
    /// # Errors
    /// [`Error::DType`] or [`Error::Shape`] unless it is a u8 matrix whose rows are whole blocks.
    #[doc(hidden)]
    pub fn shape_of(self, op: &'static str, w: &TensorSpec) -> Result<[usize; 2]> {
        let checks = Operands::new(op);
        checks.check_dtype("w", w, &[DType::U8])?;
        checks.check_rank("w", w, w.shape().len() == 2, "rank 2")?;
        Ok([w.shape()[0], self.row_len(w.shape()[1])?])
    }
}

impl fmt::Display for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
