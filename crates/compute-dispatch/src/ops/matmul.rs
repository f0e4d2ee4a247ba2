use compute_core::op::{Activation, Matmul, Precision};
use compute_core::{DType, Result, TensorSpec};

use super::operands::Inputs;
use crate::Tensor;

/// The rest of `out = activation(alpha * a b + beta * out + bias)`. The default is the plain
/// product, at full precision.
///
/// `P` is `&Tensor` for a tensor's methods, and [`HostView`](crate::HostView) for
/// [`dispatch_matmul_with`](crate::dispatch_matmul_with).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct MatmulOptions<P> {
    pub(crate) settings: MatmulSettings,
    pub(crate) bias: Option<P>,
}

/// The options that are not operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MatmulSettings {
    alpha: f64,
    beta: f64,
    activation: Option<Activation>,
    pub(crate) precision: Precision,
    f32_output: bool,
}

impl<P> MatmulOptions<P> {
    /// The plain product.
    pub fn new() -> Self {
        let settings = MatmulSettings {
            alpha: 1.0,
            beta: 0.0,
            activation: None,
            precision: Precision::Full,
            f32_output: false,
        };
        Self {
            settings,
            bias: None,
        }
    }

    /// Multiplies the product by `alpha`.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.settings.alpha = alpha;
        self
    }

    /// Adds `beta` times what the output held; a new output holds zeros. With a beta of 0, the
    /// output is never read.
    pub fn beta(mut self, beta: f64) -> Self {
        self.settings.beta = beta;
        self
    }

    /// Adds `bias`, of shape `[n]`, to every row. A tensor may be f32 beside f16 or bf16.
    pub fn bias(mut self, bias: impl Into<P>) -> Self {
        self.bias = Some(bias.into());
        self
    }

    /// Applies `activation` last, before the result is rounded.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.settings.activation = Some(activation);
        self
    }

    /// Lets this one f32 product use a GPU's matrix units.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.settings.precision = precision;
        self
    }
}

impl MatmulOptions<&Tensor> {
    /// Makes the output f32, so that a product of f16 or bf16 is not rounded to 16 bits. For f32
    /// operands it changes nothing, and f64 ones are refused.
    ///
    /// ```
    /// use compute_dispatch::{MatmulOptions, Tensor, bf16};
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let x = Tensor::from_slice(&device, &[16.0, 1.0].map(bf16::from_f32), &[2])?;
    /// let square = x.matmul_with(&x, MatmulOptions::new().f32_output(true))?;
    /// assert_eq!(square.to_vec::<f32>()?, [257.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    pub fn f32_output(mut self, f32_output: bool) -> Self {
        self.settings.f32_output = f32_output;
        self
    }
}

impl<P> Default for MatmulOptions<P> {
    fn default() -> Self {
        Self::new()
    }
}

impl MatmulSettings {
    pub(crate) fn op(
        &self,
        a: TensorSpec,
        b: TensorSpec,
        bias: Option<TensorSpec>,
        y: TensorSpec,
    ) -> Result<Matmul> {
        let op = if self.f32_output && a.dtype() != DType::F32 {
            Matmul::widening(a, b, y)?
        } else {
            Matmul::new(a, b, y)?
        };
        let op = op.with_precision(self.precision);
        let op = op.with_alpha(self.alpha)?.with_beta(self.beta)?;
        let op = self
            .activation
            .into_iter()
            .fold(op, Matmul::with_activation);
        bias.into_iter().try_fold(op, Matmul::with_bias)
    }
}

/// Matrix products, by NumPy's rules for rank 1 and batches. Transposed, sliced and broadcast
/// operands are used as they are.
impl Tensor {
    /// The plain product `self b`.
    pub fn matmul(&self, b: &Self) -> Result<Self> {
        self.matmul_with(b, MatmulOptions::new())
    }

    /// The product with a fused bias and activation. For a linear layer whose weight is stored as
    /// `[out, in]`, as PyTorch's is, pass [`weight.t()`](Tensor::t).
    ///
    /// ```
    /// use compute_dispatch::{Activation, MatmulOptions, Tensor};
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let x = Tensor::from_slice(&device, &[1.0f32, 2.0], &[1, 2])?;
    /// let weight = Tensor::from_slice(&device, &[1.0f32, 1.0, 1.0, -1.0], &[2, 2])?;
    /// let bias = Tensor::from_slice(&device, &[0.5f32, 0.5], &[2])?;
    /// let options = MatmulOptions::new().bias(&bias).activation(Activation::Relu);
    /// assert_eq!(x.matmul_with(&weight.t()?, options)?.to_vec::<f32>()?, [3.5, 0.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "linear", alias = "gemm")]
    pub fn matmul_with(&self, b: &Self, options: MatmulOptions<&Self>) -> Result<Self> {
        let shape = Matmul::output_shape(self.shape(), b.shape())?;
        let dtype = if options.settings.f32_output {
            DType::F32
        } else {
            self.dtype()
        };
        let y = TensorSpec::contiguous(dtype, &shape)?;
        let (op, inputs) = self.product(b, options, y)?;
        self.output_of(op, &inputs, y)
    }

    /// Writes [`Tensor::matmul_with`] into `out`.
    pub fn matmul_into(&self, b: &Self, options: MatmulOptions<&Self>, out: &Self) -> Result<()> {
        let (op, inputs) = self.product(b, options, out.spec())?;
        out.receive(op, &inputs)
    }

    fn product<'a>(
        &'a self,
        b: &'a Self,
        MatmulOptions { settings, bias }: MatmulOptions<&'a Self>,
        y: TensorSpec,
    ) -> Result<(Matmul, Inputs<'a, 3>)> {
        let op = settings.op(self.spec(), b.spec(), bias.map(Self::spec), y)?;
        Ok((op, Inputs::new([Some(self), Some(b), bias])))
    }
}
