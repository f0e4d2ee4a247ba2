use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use super::window::{both, check_planes, planar};
use crate::{DType, Error, Result, TensorSpec};

/// Where result `i` of `m` comes from, along an axis of `n` elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// Element `i n / m`, rounded down.
    Nearest,
    /// From the two elements around `(i + 0.5) n / m - 0.5`. With two axes this is bilinear.
    Linear,
    /// From the two around `i (n - 1) / (m - 1)`: PyTorch's `align_corners`.
    LinearAligned,
}

/// Each channel of `x` at the size of `y`, which may also be smaller. Both are
/// `[batch, channels, ...]`, with one or two spatial axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Upsample {
    pub(super) operands: Operands,
    interpolation: Interpolation,
    factors: Option<[f64; 2]>,
}

impl Upsample {
    /// The longest spatial axis.
    pub const MAX_LEN: usize = i32::MAX as usize;

    /// [`Interpolation::Nearest`] takes any dtype, and the others floats.
    pub fn new(interpolation: Interpolation, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let (name, dtypes) = match interpolation {
            Interpolation::Nearest => ("upsample_nearest", DType::ALL),
            _ => ("upsample_linear", DType::FLOATS),
        };
        let sizes = y.shape().get(2..).unwrap_or(&[]);
        check_planes(name, &x, sizes.len())?;
        let operands = Operands::new(name).input("x", &x, dtypes)?;
        operands.check_shape("y", &y, &[&x.shape()[..2], sizes].concat())?;
        if let Some(len) = x.shape()[2..]
            .iter()
            .chain(sizes)
            .find(|&&len| len > Self::MAX_LEN)
        {
            return Err(Error::TooLarge {
                what: format!("{name} with a spatial axis of {len}"),
                limit: Self::MAX_LEN as u64,
            });
        }
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            interpolation,
            factors: None,
        })
    }

    /// For [`Interpolation::Linear`], takes one factor for each spatial axis in place of `m / n`, as
    /// PyTorch does when the size was rounded from a `scale_factor`. They are kept in f64.
    pub fn with_factors(self, factors: &[f64]) -> Result<Self> {
        let fits = |factor: &f64| factor.is_normal() && *factor > 0.0;
        if self.interpolation != Interpolation::Linear
            || factors.len() != self.x().shape().len() - 2
            || !factors.iter().all(fits)
        {
            let detail = format!(
                "the factors {factors:?} must be positive, one for each spatial axis, with corners that are not aligned"
            );
            return Err(Error::argument(self.operands.op(), detail));
        }
        Ok(Self {
            factors: Some(both(1.0, factors)),
            ..self
        })
    }

    /// Where the results come from.
    pub fn interpolation(&self) -> Interpolation {
        self.interpolation
    }

    /// What [`Upsample::with_factors`] was given.
    pub fn factors(&self) -> Option<&[f64]> {
        Some(&self.factors.as_ref()?[4 - self.x().shape().len()..])
    }

    accessors! {
        /// The images or signals.
        x = inputs[0];
        /// The results.
        y = outputs[0];
    }

    /// Down and across.
    #[doc(hidden)]
    pub fn stretches(&self) -> [Stretch; 2] {
        let (x, y) = (planar(self.x().layout()), planar(self.y().layout()));
        [0, 1].map(|axis| {
            let (len, outputs) = (x.shape()[2 + axis], y.shape()[2 + axis]);
            let step = self
                .factors
                .map_or(len as f64 / outputs as f64, |factors| factors[axis].recip());
            let (step, first) = match self.interpolation {
                Interpolation::LinearAligned => {
                    ((len - 1) as f64 / (outputs.max(2) - 1) as f64, 0.0)
                }
                _ => (step, 0.5 * step - 0.5),
            };
            Stretch {
                len,
                outputs,
                step,
                first,
            }
        })
    }
}

/// One axis of an [`Upsample`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub len: usize,
    pub outputs: usize,
    pub step: f64,
    pub first: f64,
}

impl Stretch {
    pub fn nearest(&self, output: usize) -> usize {
        (output as u64 * self.len as u64 / self.outputs as u64) as usize
    }

    /// The two elements around a result, each with its weight. The product is fused, so that every
    /// backend finds the same two.
    pub fn neighbours(&self, output: usize) -> [(usize, f64); 2] {
        let place = self
            .step
            .mul_add(output as f64, self.first)
            .clamp(0.0, (self.len - 1) as f64);
        let (before, share) = (place as usize, place.fract());
        [(before, 1.0 - share), (place.ceil() as usize, share)]
    }
}

impl Describe for Upsample {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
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
