use super::block_format::BlockFormat;
use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// The dtypes that quantised weights are turned into, or multiplied by.
pub(super) const DTYPES: &[DType] = &[DType::F16, DType::BF16, DType::F32];

/// `y` = the weights that the blocks of `w` stand for: their f32 values, rounded to its dtype.
#[derive(Clone, Debug, PartialEq)]
pub struct Dequantize {
    pub(super) operands: Operands,
    format: BlockFormat,
}

impl Dequantize {
    /// `w` is u8 `[n, bytes of a row]`, as in a GGUF file, and `y` is f16, bf16 or f32 `[n, k]`.
    pub fn new(format: BlockFormat, w: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("dequantize");
        operands.check_shape("y", &y, &format.shape_of(operands.op(), &w)?)?;
        let operands = operands.input("w", &w, &[DType::U8])?;
        let operands = operands.output("y", &y, DTYPES)?;
        Ok(Self { operands, format })
    }

    accessors! {
        /// The blocks, `[n, bytes of a row]`.
        w = inputs[0];
        /// The weights, `[n, k]`.
        y = outputs[0];
    }

    /// The layout of the blocks.
    pub fn format(&self) -> BlockFormat {
        self.format
    }
}

impl Describe for Dequantize {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, label: usize) -> Axis {
        let step = match (operand, label) {
            (_, 0) => 1,
            ("w", _) => self.format.block_bytes(),
            _ => self.format.block_len(),
        };
        Axis::Independent { label, step }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
