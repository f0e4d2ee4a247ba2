use compute_core::op::{Activation, Conv, Window};
use compute_core::{Error, Result};

use super::operands::Inputs;
use super::window::{PerAxis, windows};
use crate::Tensor;

/// The rest of a convolution. The default has a stride and dilation of 1, one group, and no more.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ConvOptions<'a> {
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    output_padding: Option<PerAxis>,
    groups: usize,
    bias: Option<&'a Tensor>,
    activation: Option<Activation>,
}

impl Default for ConvOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> ConvOptions<'a> {
    /// The plain convolution.
    pub fn new() -> Self {
        Self {
            stride: 1.into(),
            padding: 0.into(),
            dilation: 1.into(),
            output_padding: None,
            groups: 1,
            bias: None,
            activation: None,
        }
    }

    /// How far the window moves from one place to the next.
    pub fn stride(self, stride: impl Into<PerAxis>) -> Self {
        Self {
            stride: stride.into(),
            ..self
        }
    }

    /// Zeros at each end of the input; if transposed, what is cut from each end of the result.
    pub fn padding(self, padding: impl Into<PerAxis>) -> Self {
        Self {
            padding: padding.into(),
            ..self
        }
    }

    /// The distance between the elements that the window takes.
    pub fn dilation(self, dilation: impl Into<PerAxis>) -> Self {
        Self {
            dilation: dilation.into(),
            ..self
        }
    }

    /// Lengthens the result of [`Tensor::conv_transpose`], by less than the stride or the dilation.
    pub fn output_padding(self, output_padding: impl Into<PerAxis>) -> Self {
        Self {
            output_padding: Some(output_padding.into()),
            ..self
        }
    }

    /// Cuts the channels into groups that do not mix. One for each channel is depthwise.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Adds one value to each channel of the result. It may be f32 beside f16 or bf16.
    pub fn bias(self, bias: &'a Tensor) -> Self {
        Self {
            bias: Some(bias),
            ..self
        }
    }

    /// Applies `activation` last, before the result is rounded.
    pub fn activation(self, activation: Activation) -> Self {
        Self {
            activation: Some(activation),
            ..self
        }
    }

    fn windows(&self, op: &'static str, x: &Tensor, weight: &Tensor) -> Result<Vec<Window>> {
        if weight.rank() != x.rank() {
            let detail = format!(
                "`weight`, {:?}, must have as many axes as `x`, {:?}",
                weight.shape(),
                x.shape()
            );
            return Err(Error::Shape { op, detail });
        }
        let sizes = weight.shape().get(2..).unwrap_or(&[]);
        windows(
            op,
            x.shape(),
            sizes,
            [self.stride, self.padding, self.dilation],
        )
    }
}

/// Convolution of `[batch, channels, length]` or `[batch, channels, height, width]`, as PyTorch
/// defines it.
impl Tensor {
    /// `weight` is `[channels of the result, channels of this tensor in a group]`, then the window.
    ///
    /// ```
    /// use compute_dispatch::{Activation, ConvOptions, DType, Tensor};
    ///
    /// let device = compute_dispatch::device("auto")?;
    /// let images = Tensor::normal(&device, DType::F32, &[2, 3, 32, 32], 0.0, 1.0)?;
    /// let weight = Tensor::normal(&device, DType::F32, &[16, 3, 3, 3], 0.0, 0.2)?;
    /// let options = ConvOptions::new().stride(2).padding(1).activation(Activation::Relu);
    /// assert_eq!(images.conv(&weight, options)?.shape(), [2, 16, 16, 16]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "conv1d", alias = "conv2d")]
    pub fn conv(&self, weight: &Self, options: ConvOptions<'_>) -> Result<Self> {
        self.convolve(self.plain_conv(weight, options, None)?, weight, options)
    }

    /// Writes [`Tensor::conv`] into `out`.
    pub fn conv_into(&self, weight: &Self, options: ConvOptions<'_>, out: &Self) -> Result<()> {
        let op = finished(self.plain_conv(weight, options, Some(out))?, options)?;
        out.receive(op, &Inputs::new([Some(self), Some(weight), options.bias]))
    }

    /// The gradient of [`Tensor::conv`] with these options, from its result to its input. `weight`
    /// is `[channels of this tensor, channels of the result in a group]`, then the window.
    #[doc(alias = "conv_transpose1d", alias = "conv_transpose2d")]
    pub fn conv_transpose(&self, weight: &Self, options: ConvOptions<'_>) -> Result<Self> {
        self.convolve(
            self.plain_transposed(weight, options, None)?,
            weight,
            options,
        )
    }

    /// Writes [`Tensor::conv_transpose`] into `out`.
    pub fn conv_transpose_into(
        &self,
        weight: &Self,
        options: ConvOptions<'_>,
        out: &Self,
    ) -> Result<()> {
        let op = finished(self.plain_transposed(weight, options, Some(out))?, options)?;
        out.receive(op, &Inputs::new([Some(self), Some(weight), options.bias]))
    }

    fn plain_conv(
        &self,
        weight: &Self,
        options: ConvOptions<'_>,
        out: Option<&Self>,
    ) -> Result<Conv> {
        if options.output_padding.is_some() {
            let detail = "`output_padding` is only for `conv_transpose`".into();
            return Err(Error::InvalidArgument { op: "conv", detail });
        }
        let (windows, x, filters) = (
            options.windows("conv", self, weight)?,
            self.spec(),
            weight.spec(),
        );
        let shape = Conv::output_shape(&windows, options.groups, &x, &filters)?;
        Conv::new(
            &windows,
            options.groups,
            x,
            filters,
            self.output_spec("conv", &shape, out)?,
        )
    }

    fn plain_transposed(
        &self,
        weight: &Self,
        options: ConvOptions<'_>,
        out: Option<&Self>,
    ) -> Result<Conv> {
        let op = "conv_transpose";
        let (windows, x, filters) = (
            options.windows(op, self, weight)?,
            self.spec(),
            weight.spec(),
        );
        let extra = options
            .output_padding
            .unwrap_or(0.into())
            .along(op, self.shape())?;
        let shape = Conv::transposed_shape(&windows, &extra, options.groups, &x, &filters)?;
        Conv::transposed(
            &windows,
            options.groups,
            x,
            filters,
            self.output_spec(op, &shape, out)?,
        )
    }

    fn convolve(&self, plain: Conv, weight: &Self, options: ConvOptions<'_>) -> Result<Self> {
        let (y, inputs) = (
            **plain.y(),
            Inputs::new([Some(self), Some(weight), options.bias]),
        );
        self.output_of(finished(plain, options)?, &inputs, y)
    }
}

fn finished(mut op: Conv, options: ConvOptions<'_>) -> Result<Conv> {
    if let Some(bias) = options.bias {
        op = op.with_bias(bias.spec())?;
    }
    Ok(options
        .activation
        .into_iter()
        .fold(op, Conv::with_activation))
}
