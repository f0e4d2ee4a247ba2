use compute_core::op::{ActivationRounding, QuantizedMatmul};
use compute_core::{DType, Error, Result, TensorSpec};

use super::dequantize::QuantizedTensor;
use super::operands::Inputs;
use crate::Tensor;

const OP: &str = "quantized_matmul";

/// The rest of `out = x w^T + bias`. The default is the plain product, of the activations as they are.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct QuantizedMatmulOptions<'a> {
    bias: Option<&'a Tensor>,
    rounding: ActivationRounding,
    f32_output: bool,
}

impl<'a> QuantizedMatmulOptions<'a> {
    /// The plain product.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias`, of shape `[n]`, to every row. It may be f32 beside f16 or bf16.
    pub fn bias(mut self, bias: &'a Tensor) -> Self {
        self.bias = Some(bias);
        self
    }

    /// Lets this one product round its activations.
    pub fn rounding(mut self, rounding: ActivationRounding) -> Self {
        self.rounding = rounding;
        self
    }

    /// Makes a new result f32 whatever the activations are. An `out` needs only to be f32.
    pub fn f32_output(mut self, f32_output: bool) -> Self {
        self.f32_output = f32_output;
        self
    }
}

/// Products of f16, bf16 or f32 activations with quantised weights.
impl Tensor {
    /// `self w^T`, a linear layer: `[.., k]` times `[n, k]` weights gives `[.., n]`.
    pub fn quantized_matmul(
        &self,
        w: &QuantizedTensor,
        options: QuantizedMatmulOptions<'_>,
    ) -> Result<Self> {
        let (a, shape) = self.as_activations(w)?;
        let dtype = match options.f32_output {
            true => DType::F32,
            false => self.dtype(),
        };
        let y = TensorSpec::contiguous(dtype, &[a.shape()[0], w.shape()[0]])?;
        let (op, inputs) = a.quantized_product(w, options, y)?;
        a.output_of(op, &inputs, TensorSpec::contiguous(dtype, &shape)?)
    }

    /// Writes [`Tensor::quantized_matmul`] into `out`.
    pub fn quantized_matmul_into(
        &self,
        w: &QuantizedTensor,
        options: QuantizedMatmulOptions<'_>,
        out: &Self,
    ) -> Result<()> {
        let (a, shape) = self.as_activations(w)?;
        out.check_result_shape(OP, &shape)?;
        if options.f32_output && out.dtype() != DType::F32 {
            return Err(Error::DType {
                op: OP,
                operand: "y",
                found: out.dtype(),
                expected: DType::F32.to_string(),
            });
        }
        out.write_as_matrix([a.shape()[0], w.shape()[0]], |y| {
            let (op, inputs) = a.quantized_product(w, options, y.spec())?;
            y.receive(op, &inputs)
        })
    }

    /// This tensor as a matrix, and the shape of its product with `w`.
    fn as_activations(&self, w: &QuantizedTensor) -> Result<(Self, Vec<usize>)> {
        let (n, k) = (w.shape()[0], w.shape()[1]);
        let Some(rows) = self.shape().strip_suffix(&[k]) else {
            let found = self.shape();
            let detail = format!("`a` has shape {found:?}, but must end in {k}, as `w` does");
            return Err(Error::Shape { op: OP, detail });
        };
        let matrix = self.flattened(&[rows.iter().product(), k])?;
        Ok((matrix, [rows, &[n]].concat()))
    }

    fn quantized_product<'a>(
        &'a self,
        w: &'a QuantizedTensor,
        QuantizedMatmulOptions { bias, rounding, .. }: QuantizedMatmulOptions<'a>,
        y: TensorSpec,
    ) -> Result<(QuantizedMatmul, Inputs<'a, 3>)> {
        let op = QuantizedMatmul::new(w.format(), self.spec(), w.blocks().spec(), y)?;
        let mut biases = bias.map(Self::spec).into_iter();
        let op = biases.try_fold(op.with_rounding(rounding), QuantizedMatmul::with_bias)?;
        Ok((op, Inputs::new([Some(self), Some(w.blocks()), bias])))
    }
}
