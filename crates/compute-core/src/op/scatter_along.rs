use super::describe::{Axis, Describe, Work};
use super::gather_along::add_indices;
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// `y[i, indices[i, j, k], k] = x[i, j, k]`, here for axis 1; or the same with `+=`. The inputs are
/// `x`, `indices`. Indices that are broadcast along the other axes name whole slices.
///
/// The other elements of `y` keep their bits. An index out of range writes nothing, and is reported
/// as in [`Gather`](super::Gather).
#[derive(Clone, Debug, PartialEq)]
pub struct ScatterAlong {
    pub(super) operands: Operands,
    axis: usize,
    adds: bool,
    padding: Option<i64>,
}

impl ScatterAlong {
    /// Writes, in any dtype. Of equal indices, the last wins.
    ///
    /// `x` and `y` differ in shape only along `axis`. `indices` is broadcast to the shape of `x`,
    /// and has one of [`DType::INDICES`].
    pub fn new(axis: usize, x: TensorSpec, indices: TensorSpec, y: TensorSpec) -> Result<Self> {
        Self::checked(false, axis, [x, indices, y])
    }

    /// Adds, in a float or integer dtype. Each element's sum is rounded once, or wraps, and has the
    /// same bits every time.
    pub fn adding(axis: usize, x: TensorSpec, indices: TensorSpec, y: TensorSpec) -> Result<Self> {
        Self::checked(true, axis, [x, indices, y])
    }

    fn checked(adds: bool, axis: usize, [x, indices, y]: [TensorSpec; 3]) -> Result<Self> {
        let operands = match adds {
            true => Operands::new("scatter_add").input("x", &x, DType::NUMBERS)?,
            false => Operands::new("scatter_along").input("x", &x, DType::ALL)?,
        };
        let operands = add_indices(operands, axis, &indices, ("y", &y), ("x", &x))?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            axis,
            adds,
            padding: None,
        })
    }

    /// Names an index, such as -1, that is no error where it is out of range.
    #[must_use]
    pub fn with_padding(self, padding: Option<i64>) -> Self {
        Self { padding, ..self }
    }

    /// The index that is no error where it is out of range.
    pub fn padding(&self) -> Option<i64> {
        self.padding
    }

    /// The axis of `y` that the indices point along.
    pub fn axis(&self) -> usize {
        self.axis
    }

    /// Whether it was made by [`ScatterAlong::adding`].
    pub fn adds(&self) -> bool {
        self.adds
    }

    accessors! {
        /// The new values, or the addends.
        x = inputs[0];
        /// The place that each of them goes to, in the shape of `x`.
        indices = inputs[1];
        /// The table.
        y = outputs[0];
    }
}

impl Describe for ScatterAlong {
    fn reads_output(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.x())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match (axis == self.axis, operand) {
            (true, "y") => Axis::Fixed,
            (true, _) => Axis::coupled(axis),
            (false, _) => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
