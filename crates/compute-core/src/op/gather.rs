use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec, index_error};

/// `y[i] = table[indices[i]]`, row by row, in any dtype. The inputs are `table`, `indices`.
///
/// An index out of range gives a row of zeros and
/// [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange): from the op itself, or at the latest
/// from this thread's next read or synchronize. The other rows are written all the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Gather {
    pub(super) operands: Operands,
}

impl Gather {
    /// The shapes are `[rows, width]`, `[count]` and `[count, width]`.
    /// `indices` has one of [`DType::INDICES`].
    pub fn new(table: TensorSpec, indices: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("gather").input("table", &table, DType::ALL)?;
        let operands = add_indices(operands, indices, ("table", &table), ("y", &y))?;
        Ok(Self {
            operands: operands.output("y", &y, &[table.dtype()])?,
        })
    }

    accessors! {
        /// The rows to choose from.
        table = inputs[0];
        /// The row to take for each row of `y`.
        indices = inputs[1];
        /// The chosen rows.
        y = outputs[0];
    }
}

impl Describe for Gather {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match (operand, axis) {
            ("table", 0) => Axis::Fixed,
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}

/// Adds the indices that pair each of `rows` with a row of `table`, and checks all three shapes.
pub(super) fn add_indices(
    operands: Operands,
    indices: TensorSpec,
    (table_name, table): (&str, &TensorSpec),
    (rows_name, rows): (&str, &TensorSpec),
) -> Result<Operands> {
    operands.check_rank(table_name, table, table.shape().len() == 2, "rank 2")?;
    operands.check_rank("indices", &indices, indices.shape().len() == 1, "rank 1")?;
    let count = indices.shape()[0];
    operands.check_shape(rows_name, rows, &[count, table.shape()[1]])?;
    let operands = operands.input("indices", &indices, DType::INDICES)?;
    if table.shape()[0] == 0 && count > 0 {
        return Err(index_error::empty_table());
    }
    Ok(operands)
}
