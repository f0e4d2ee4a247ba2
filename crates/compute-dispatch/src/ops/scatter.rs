use compute_core::Result;
use compute_core::op::Scatter;

use crate::Tensor;

/// Rows written into a table, in any dtype.
impl Tensor {
    /// Writes each row of this tensor over the row of `table` that `indices` names.
    /// The shapes are those of [`Tensor::gather_rows`], the other way round.
    ///
    /// The other rows keep their values. Of equal indices, the last wins. An index out of range
    /// writes nothing, and is reported as by `gather_rows`.
    pub fn scatter_rows_into(&self, indices: &Self, table: &Self) -> Result<()> {
        let shape = table.check_rows("scatter", indices, ("x", self))?;
        let (rows, indices) = (self.flattened(&shape)?, indices.flattened(&shape[..1])?);
        let op = Scatter::new(rows.spec(), indices.spec(), table.spec())?;
        table.receive(op, &[rows.buffer(), indices.buffer()])
    }
}
