use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec, index_error};

/// `y[i, j, k] = table[i, indices[i, j, k], k]`, here for axis 1, in any dtype. The inputs are
/// `table`, `indices`. Indices that are broadcast along the other axes choose whole slices.
///
/// An index out of range gives zero, and is reported as in [`Gather`](super::Gather).
#[derive(Clone, Debug, PartialEq)]
pub struct GatherAlong {
    pub(super) operands: Operands,
    axis: usize,
    padding: Option<i64>,
}

impl GatherAlong {
    /// `table` and `y` differ in shape only along `axis`. `indices` is broadcast to the shape of
    /// `y`, and has one of [`DType::INDICES`].
    pub fn new(axis: usize, table: TensorSpec, indices: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("gather_along").input("table", &table, DType::ALL)?;
        let operands = add_indices(operands, axis, &indices, ("table", &table), ("y", &y))?;
        Ok(Self {
            operands: operands.output("y", &y, &[table.dtype()])?,
            axis,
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

    /// The axis of `table` that the indices point along.
    pub fn axis(&self) -> usize {
        self.axis
    }

    accessors! {
        /// The values to choose from.
        table = inputs[0];
        /// The place to take each element from, in the shape of `y`.
        indices = inputs[1];
        /// The chosen values.
        y = outputs[0];
    }
}

impl Describe for GatherAlong {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match operand {
            "table" if axis == self.axis => Axis::Fixed,
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}

/// Adds the indices that pair each of `values` with an element of `table`, and checks the shapes.
pub(super) fn add_indices(
    operands: Operands,
    axis: usize,
    indices: &TensorSpec,
    (table_name, table): (&str, &TensorSpec),
    (values_name, values): (&str, &TensorSpec),
) -> Result<Operands> {
    table.layout().check_axis(operands.op(), axis)?;
    let (mut shape, count) = (table.shape().to_vec(), values.shape().get(axis));
    shape[axis] = count.copied().unwrap_or(0);
    let (fits, of_table) = (count.is_some() && values.shape() == shape, table.shape());
    let wanted = format_args!("that of `{table_name}`, {of_table:?}, except along axis {axis}");
    operands.check_rank(values_name, values, fits, wanted)?;
    let indices = operands.broadcast("indices", indices, &shape)?;
    let operands = operands.input("indices", &indices, DType::INDICES)?;
    if table.shape()[axis] == 0 && !values.layout().is_empty() {
        return Err(index_error::empty_table());
    }
    Ok(operands)
}
