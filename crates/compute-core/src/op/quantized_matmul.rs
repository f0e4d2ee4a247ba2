use super::block_format::BlockFormat;
use super::dequantize::{DTYPES, Dequantize};
use super::describe::{Axis, Describe, Work};
use super::matmul::Matmul;
use super::operand::{Operand, Operands, accessors};
use super::recipe::{Place, Recipe};
use crate::{DType, Result, TensorSpec};

/// The weights that the decomposition holds dequantised at once. A layer's largest matrix in a
/// model of 8 billion fits, while a vocabulary's is cut.
const WEIGHTS_AT_ONCE: usize = 1 << 26;
/// Keeps the decomposition of an absurdly tall matrix short.
const MOST_CUTS: usize = 1 << 10;

/// How far a [`QuantizedMatmul`] may round its activations to be faster. It is a permission: a
/// backend may always do what an earlier variant allows instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ActivationRounding {
    /// The activations count as they are.
    #[default]
    None,
    /// f32 activations, and the weights with them, may be rounded to bf16.
    Bits16,
    /// Every 32 or 256 activations may be rounded to multiples of their largest size over 127.
    Bits8,
}

/// `y = a w^T + bias`, where `w` is quantised. The inputs are `a`, `w`, then any `bias`.
///
/// It is the product with the [dequantised](Dequantize) weights, which f16 or bf16 activations may
/// round to their dtype. A backend that lacks it gets those two ops.
#[derive(Clone, Debug, PartialEq)]
pub struct QuantizedMatmul {
    pub(super) operands: Operands,
    format: BlockFormat,
    rounding: ActivationRounding,
}

impl QuantizedMatmul {
    /// `a` is f16, bf16 or f32 `[m, k]`, and `w` is u8 `[n, bytes of a row]`. `y` is `[m, n]`, in
    /// the dtype of `a` or in f32.
    pub fn new(format: BlockFormat, a: TensorSpec, w: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("quantized_matmul");
        let [n, k] = format.shape_of(operands.op(), &w)?;
        operands.check_rank("a", &a, a.shape().len() == 2, "rank 2")?;
        operands.check_shape("a", &a, &[a.shape()[0], k])?;
        operands.check_shape("y", &y, &[a.shape()[0], n])?;
        let results = [a.dtype(), DType::F32];
        let operands = operands
            .input("a", &a, DTYPES)?
            .input("w", &w, &[DType::U8])?
            .output("y", &y, &results[..1 + usize::from(a.dtype().is_half())])?;
        Ok(Self {
            operands,
            format,
            rounding: ActivationRounding::None,
        })
    }

    /// Adds `bias`, of shape `[n]`, to every row. It may be f32 beside f16 or bf16.
    pub fn with_bias(mut self, bias: TensorSpec) -> Result<Self> {
        self.operands.check_shape("bias", &bias, &[self.n()])?;
        let data = self.a().dtype();
        self.operands.parameter_at(2, "bias", &bias, data)?;
        Ok(self)
    }

    /// Allows `rounding`.
    #[must_use]
    pub fn with_rounding(self, rounding: ActivationRounding) -> Self {
        Self { rounding, ..self }
    }

    accessors! {
        /// The activations, `[m, k]`.
        a = inputs[0];
        /// The blocks, `[n, bytes of a row]`.
        w = inputs[1];
        /// The result, `[m, n]`.
        y = outputs[0];
    }

    /// What is added to every row, `[n]`.
    pub fn bias(&self) -> Option<&Operand> {
        self.operands.inputs().get(2)
    }

    /// The layout of the blocks.
    pub fn format(&self) -> BlockFormat {
        self.format
    }

    /// The rounding allowed.
    pub fn rounding(&self) -> ActivationRounding {
        self.rounding
    }

    /// The rows of the result.
    pub fn m(&self) -> usize {
        self.a().shape()[0]
    }

    /// The length of each dot product.
    pub fn k(&self) -> usize {
        self.a().shape()[1]
    }

    /// The columns of the result, which are the rows of the weights.
    pub fn n(&self) -> usize {
        self.w().shape()[0]
    }

    fn through_dequantize(&self) -> Result<Recipe> {
        let (n, k, dtype) = (self.n(), self.k(), self.a().dtype());
        let rows = (WEIGHTS_AT_ONCE / k.max(1)).max(n.div_ceil(MOST_CUTS));
        let product = match self.y().dtype() == dtype {
            true => Matmul::new,
            false => Matmul::widening,
        };
        let mut recipe = Recipe::default();
        let held = recipe.temporary(&TensorSpec::contiguous(dtype, &[rows.min(n), k])?);
        for start in (0..n).step_by(rows) {
            let len = rows.min(n - start);
            let cut = |operand: &Operand, axis| {
                let layout = operand.layout().narrow(axis, start, len);
                layout.map(|layout| TensorSpec::new(operand.dtype(), layout))
            };
            let weights = TensorSpec::contiguous(dtype, &[len, k])?;
            let dequantize = Dequantize::new(self.format, cut(self.w(), 0)?, weights)?;
            let b = TensorSpec::new(dtype, weights.layout().transpose(0, 1)?);
            let mut matmul = product(**self.a(), b, cut(self.y(), 1)?)?;
            let mut places = vec![Place::Input(0), held];
            if let Some(bias) = self.bias() {
                matmul = matmul.with_bias(cut(bias, 0)?)?;
                places.push(Place::Input(bias.slot()));
            }
            places.push(Place::Output(0));
            recipe = recipe
                .then(dequantize, [Place::Input(1), held])
                .then(matmul, places);
        }
        Ok(recipe)
    }
}

impl Describe for QuantizedMatmul {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        match Work::unless_empty(self.y()) {
            Work::Ordinary if self.k() == 0 => Work::Instead(self.through_dequantize()),
            work => work,
        }
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        let depth = |step| Axis::Coupled { label: 2, step };
        match (operand, axis) {
            ("a", 1) => depth(self.format.block_len()),
            ("w", 1) => depth(self.format.block_bytes()),
            ("w" | "bias", _) => Axis::independent(1),
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        Some(self.through_dequantize())
    }
}
