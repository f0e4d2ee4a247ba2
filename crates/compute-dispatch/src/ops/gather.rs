use compute_core::op::Gather;
use compute_core::{Error, Result, TensorSpec};

use crate::Tensor;

/// Rows read from a table, in any dtype. Indices are u32, i32 or i64.
///
/// An index out of range touches no memory. It gives a row of zeros and
/// [`Error::IndexOutOfRange`], which a GPU reports at this thread's next read or synchronize.
/// [`BadIndex::last`](crate::BadIndex::last) then gives the index and the table's size.
impl Tensor {
    /// Looks up each of `indices` in this `[rows, width]` table, as an embedding layer does. The
    /// result has the shape of `indices`, then `width`.
    #[doc(alias = "embedding")]
    pub fn gather_rows(&self, indices: &Self) -> Result<Self> {
        let shape = self.gathered_shape("gather", indices)?;
        let indices = indices.flattened(&[indices.len()])?;
        let rows = [indices.len(), self.shape()[1]];
        let y = TensorSpec::contiguous(self.dtype(), &rows)?;
        let op = Gather::new(self.spec(), indices.spec(), y)?;
        self.output_of(op, &[self.buffer(), indices.buffer()], y)?
            .reshape(&shape)
    }

    /// Writes [`Tensor::gather_rows`] into `out`.
    pub fn gather_rows_into(&self, indices: &Self, out: &Self) -> Result<()> {
        let rows = self.check_rows("gather", indices, ("out", out))?;
        let indices = indices.flattened(&rows[..1])?;
        let inputs = [self.buffer(), indices.buffer()];
        if let Ok(y) = out.reshape(&rows) {
            return y.receive(Gather::new(self.spec(), indices.spec(), y.spec())?, &inputs);
        }
        let dense = TensorSpec::contiguous(out.dtype(), &rows)?;
        let op = Gather::new(self.spec(), indices.spec(), dense)?;
        let device = out.device().handle_for(&inputs, &[out.buffer()])?;
        let y = Self::unwritten(device, dense)?;
        match y.receive(op, &inputs) {
            // The valid rows reach `out` in spite of a bad index.
            outcome @ (Ok(()) | Err(Error::IndexOutOfRange)) => {
                y.reshape(out.shape())?.copy_into(out).and(outcome)
            }
            failed => failed,
        }
    }

    /// Checks that `rows` has a row of this table for each index, and gives its shape as a matrix.
    pub(super) fn check_rows(
        &self,
        op: &'static str,
        indices: &Self,
        (name, rows): (&str, &Self),
    ) -> Result<[usize; 2]> {
        let (found, shape) = (rows.shape(), self.gathered_shape(op, indices)?);
        if found != shape {
            let detail = format!("`{name}` has shape {found:?}, but must have {shape:?}");
            return Err(Error::Shape { op, detail });
        }
        Ok([indices.len(), self.shape()[1]])
    }

    /// Merges axes, through a copy if no view can.
    pub(super) fn flattened(&self, shape: &[usize]) -> Result<Self> {
        self.reshape(shape).or_else(|_| self.copy()?.reshape(shape))
    }

    fn gathered_shape(&self, op: &'static str, indices: &Self) -> Result<Vec<usize>> {
        match self.shape() {
            [_, width] => Ok([indices.shape(), &[*width]].concat()),
            shape => Err(Error::Shape {
                op,
                detail: format!("the table has shape {shape:?}, but must have rank 2"),
            }),
        }
    }
}
