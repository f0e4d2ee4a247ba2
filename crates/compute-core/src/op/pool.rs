use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe};
use super::reduce::Reduction;
use super::reduce_axes::ReduceAxes;
use super::window::{Sweep, Window, both, check_windows, planar};
use crate::{DType, Error, Layout, Result, TensorSpec};

/// How a window becomes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pooling {
    /// The largest element; NaN if there is one. Padding never wins.
    Max,
    /// The mean, with padding as zeros. What overhangs the padding is not counted.
    Average,
    /// The mean of the elements alone.
    AverageWithoutPadding,
}

impl Pooling {
    /// `max_pool` or `avg_pool`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Max => "max_pool",
            Self::Average | Self::AverageWithoutPadding => "avg_pool",
        }
    }
}

/// One value for each place of a window over each channel of floats, by PyTorch's rules. `x` and
/// `y` are `[batch, channels, ...]`, with one or two spatial axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub(super) operands: Operands,
    pooling: Pooling,
    windows: [Window; 2],
    ceil: bool,
}

impl Pool {
    /// A window has no dilation, and padding of half its size at most. With `ceil`, there is a last
    /// one that overhangs the end, unless it would hold only padding.
    pub fn new(
        pooling: Pooling,
        windows: &[Window],
        ceil: bool,
        x: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands = Operands::new(pooling.name()).input("x", &x, DType::FLOATS)?;
        operands.check_shape("y", &y, &Self::output_shape(pooling, windows, ceil, &x)?)?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            pooling,
            windows: both(Window::new(1), windows),
            ceil,
        })
    }

    /// The shape of `y`.
    pub fn output_shape(
        pooling: Pooling,
        windows: &[Window],
        ceil: bool,
        x: &TensorSpec,
    ) -> Result<Vec<usize>> {
        check_windows(pooling.name(), x, windows)?;
        let mut shape = x.shape().to_vec();
        for (len, window) in shape[2..].iter_mut().zip(windows) {
            if window.dilation != 1 || window.padding > window.size / 2 {
                let detail = format!(
                    "{window:?} must have a dilation of 1, and padding of half its size at most"
                );
                return Err(Error::argument(pooling.name(), detail));
            }
            *len = window.places(pooling.name(), *len, ceil)?;
        }
        Ok(shape)
    }

    /// How a window becomes one value.
    pub fn pooling(&self) -> Pooling {
        self.pooling
    }

    /// One for each spatial axis.
    pub fn windows(&self) -> &[Window] {
        &self.windows[4 - self.x().shape().len()..]
    }

    /// Whether a last window may overhang the end.
    pub fn ceil(&self) -> bool {
        self.ceil
    }

    accessors! {
        /// The images or signals.
        x = inputs[0];
        /// The results.
        y = outputs[0];
    }

    /// Down and across.
    #[doc(hidden)]
    pub fn sweeps(&self) -> [Sweep; 2] {
        let (x, y) = (planar(self.x().layout()), planar(self.y().layout()));
        [0, 1].map(|axis| self.windows[axis].sweep(x.shape()[2 + axis], y.shape()[2 + axis]))
    }

    fn is_global(&self) -> bool {
        let covers = |sweep: &Sweep| (sweep.origin, sweep.taps) == (0, sweep.len);
        self.sweeps().iter().all(covers)
    }

    /// A reduction shares one large window among many threads.
    fn as_reduction(&self) -> Result<Recipe> {
        let reduction = if self.pooling == Pooling::Max {
            Reduction::Max
        } else {
            Reduction::Mean
        };
        let (axes, y) = (&[2, 3][..self.windows().len()], self.y().layout());
        let y = Layout::new(y.offset(), &y.shape()[..2], &y.strides()[..2])?;
        let op = ReduceAxes::new(
            reduction,
            axes,
            **self.x(),
            TensorSpec::new(self.y().dtype(), y),
        )?;
        Ok(Recipe::default().then(op, [Place::Input(0), Place::Output(0)]))
    }
}

impl Describe for Pool {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    fn work(&self) -> Work {
        match Work::unless_empty(self.y()) {
            Work::Ordinary if self.is_global() => Work::Instead(self.as_reduction()),
            work => work,
        }
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        if axis < 2 {
            Axis::independent(axis)
        } else {
            Axis::Fixed
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
