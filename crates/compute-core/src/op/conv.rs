use super::describe::{Axis, Describe, Work};
use super::matmul::Activation;
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use super::window::{Window, both, check_windows};
use crate::{DType, Error, Result, TensorSpec};

/// `y = activation(x * weight + bias)`: a convolution of floats along one or two axes, or its
/// transpose, as PyTorch defines them. The inputs are `x`, `weight`, then `bias` if there is one.
///
/// `x` and `y` are `[batch, channels, ...]`. The channels of both are cut into equal *groups*, and
/// each group of `y` comes from that group of `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    pub(super) operands: Operands,
    windows: [Window; 2],
    groups: usize,
    is_transposed: bool,
    activation: Option<Activation>,
}

impl Conv {
    /// `weight` is `[channels of y, channels of x in a group, ...]`, then the size of each window.
    pub fn new(
        windows: &[Window],
        groups: usize,
        x: TensorSpec,
        weight: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let shape = Self::output_shape(windows, groups, &x, &weight)?;
        Self::checked(false, windows, groups, [x, weight, y], &shape)
    }

    /// The gradient of a convolution with these options, from its result to its input. `weight` is
    /// `[channels of x, channels of y in a group, ...]`. The shape of `y` gives the output padding.
    pub fn transposed(
        windows: &[Window],
        groups: usize,
        x: TensorSpec,
        weight: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        check_operands(true, windows, groups, &x, &weight)?;
        let extra = |(axis, &window): (usize, &Window)| {
            let given = y.shape().get(2 + axis).map_or(0, |&len| len as i128);
            usize::try_from(given - covered(window, x.shape()[2 + axis])).unwrap_or(0)
        };
        let output_padding: Vec<usize> = windows.iter().enumerate().map(extra).collect();
        let shape = Self::transposed_shape(windows, &output_padding, groups, &x, &weight)?;
        Self::checked(true, windows, groups, [x, weight, y], &shape)
    }

    /// The shape of `y` for [`Conv::new`].
    pub fn output_shape(
        windows: &[Window],
        groups: usize,
        x: &TensorSpec,
        weight: &TensorSpec,
    ) -> Result<Vec<usize>> {
        let channels = check_operands(false, windows, groups, x, weight)?;
        let mut shape = vec![x.shape()[0], channels];
        for (window, &len) in windows.iter().zip(&x.shape()[2..]) {
            shape.push(window.places(name(false), len, false)?);
        }
        Ok(shape)
    }

    /// The shape of `y` for [`Conv::transposed`]. `output_padding` lengthens each spatial axis, by
    /// less than the greater of its stride and its dilation.
    pub fn transposed_shape(
        windows: &[Window],
        output_padding: &[usize],
        groups: usize,
        x: &TensorSpec,
        weight: &TensorSpec,
    ) -> Result<Vec<usize>> {
        let channels = check_operands(true, windows, groups, x, weight)?;
        let mut shape = vec![x.shape()[0], channels];
        let is_small =
            |(&extra, window): (&usize, &Window)| extra < window.stride.max(window.dilation);
        if output_padding.len() != windows.len()
            || !output_padding.iter().zip(windows).all(is_small)
        {
            let detail = format!(
                "the output padding {output_padding:?} must be less than the stride or dilation of each of {windows:?}"
            );
            return Err(Error::argument(name(true), detail));
        }
        for ((&window, &len), &extra) in windows.iter().zip(&x.shape()[2..]).zip(output_padding) {
            let size = covered(window, len) + extra as i128;
            let detail = || format!("{window:?} would make {size} elements of {len}");
            let size = usize::try_from(size).ok().filter(|&size| size > 0);
            shape.push(size.ok_or_else(|| Error::shape(name(true), detail()))?);
        }
        Ok(shape)
    }

    fn checked(
        is_transposed: bool,
        windows: &[Window],
        groups: usize,
        [x, weight, y]: [TensorSpec; 3],
        shape: &[usize],
    ) -> Result<Self> {
        let operands = Operands::new(name(is_transposed)).input("x", &x, DType::FLOATS)?;
        let operands = operands.input("weight", &weight, &[x.dtype()])?;
        operands.check_shape("y", &y, shape)?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            windows: both(Window::new(1), windows),
            groups,
            is_transposed,
            activation: None,
        })
    }

    /// Adds one value for each channel of `y`. It may be f32 beside f16 or bf16.
    pub fn with_bias(mut self, bias: TensorSpec) -> Result<Self> {
        self.operands
            .check_shape("bias", &bias, &[self.y().shape()[1]])?;
        let data = self.x().dtype();
        self.operands.parameter_at(2, "bias", &bias, data)?;
        Ok(self)
    }

    /// Applies `activation` last.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        Self {
            activation: Some(activation),
            ..self
        }
    }

    /// One for each spatial axis.
    pub fn windows(&self) -> &[Window] {
        &self.windows[4 - self.x().shape().len()..]
    }

    pub(super) fn both_windows(&self) -> [Window; 2] {
        self.windows
    }

    /// What [`Conv::transposed_shape`] takes to give the shape of `y`; zeros if not transposed.
    #[doc(hidden)]
    pub fn output_padding(&self) -> Vec<usize> {
        let sizes = self.x().shape()[2..].iter().zip(&self.y().shape()[2..]);
        let extra = |(&window, (&x, &y)): (&Window, (&usize, &usize))| match self.is_transposed {
            true => (y as i128 - covered(window, x)) as usize,
            false => 0,
        };
        self.windows().iter().zip(sizes).map(extra).collect()
    }

    /// How many groups the channels are in.
    pub fn groups(&self) -> usize {
        self.groups
    }

    /// Whether it was made by [`Conv::transposed`].
    pub fn is_transposed(&self) -> bool {
        self.is_transposed
    }

    /// What is applied last.
    pub fn activation(&self) -> Option<Activation> {
        self.activation
    }

    accessors! {
        /// The images or signals.
        x = inputs[0];
        /// The filters.
        weight = inputs[1];
        /// The results.
        y = outputs[0];
    }

    /// What is added to each channel.
    pub fn bias(&self) -> Option<&Operand> {
        self.operands.inputs().get(2)
    }
}

impl Describe for Conv {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        let of_outputs = usize::from(self.is_transposed);
        match (operand, axis) {
            ("x" | "y", 0) => Axis::independent(0),
            _ if self.groups > 1 || axis > 1 => Axis::Fixed,
            ("y" | "bias", _) => Axis::independent(1),
            ("weight", _) if axis == of_outputs => Axis::independent(1),
            _ => Axis::coupled(2),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}

fn name(is_transposed: bool) -> &'static str {
    if is_transposed {
        "conv_transpose"
    } else {
        "conv"
    }
}

/// The elements that `places` places of a window cover, without the padding.
fn covered(window: Window, places: usize) -> i128 {
    (places as i128 - 1) * window.stride as i128 + window.span() - 2 * window.padding as i128
}

/// Gives the channels of `y`.
fn check_operands(
    is_transposed: bool,
    windows: &[Window],
    groups: usize,
    x: &TensorSpec,
    weight: &TensorSpec,
) -> Result<usize> {
    let op = name(is_transposed);
    check_windows(op, x, windows)?;
    let (channels, shape) = (x.shape()[1], weight.shape());
    let sizes: Vec<usize> = windows.iter().map(|window| window.size).collect();
    let wanted = format_args!("two axes of channels, then {sizes:?}");
    Operands::new(op).check_rank("weight", weight, shape.get(2..) == Some(&sizes), wanted)?;
    if channels == 0 || groups == 0 || channels % groups != 0 || shape[0] % groups != 0 {
        let detail = format!(
            "the channels of `x`, {:?}, and axis 0 of `weight`, {shape:?}, do not make {groups} equal groups",
            x.shape()
        );
        return Err(Error::shape(op, detail));
    }
    let (axis, size, outputs) = match is_transposed {
        true => (0, channels, shape[1].saturating_mul(groups)),
        false => (1, channels / groups, shape[0]),
    };
    let wanted =
        format_args!("{size} along axis {axis}, for {channels} channels in {groups} groups");
    Operands::new(op).check_rank("weight", weight, shape[axis] == size, wanted)?;
    Ok(outputs)
}
