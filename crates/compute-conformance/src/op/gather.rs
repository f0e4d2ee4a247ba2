use compute_core::{DType, Op, Result, TensorSpec};

use crate::Case;
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::tensor::Tensor;

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (table, rows) = indices(source)?;
    source.input("table", source.dtype, &table, &[Values::Bits])?;
    source.output("y", source.dtype, &rows, None)?;
    Ok(Options::Gather {})
}

/// Adds the indices, and gives the shapes of the table and of the rows that they pair with it.
pub(super) fn indices(source: &mut Source<'_>) -> Result<([usize; 2], [usize; 2])> {
    let shape = source.rows_shape();
    let (width, leading) = shape
        .split_last()
        .map_or((1, &[][..]), |(w, rest)| (*w, rest));
    let count: usize = leading.iter().product();
    let rows = source.draw(1..=count.clamp(2, 200) * 2);
    let dtype = source.pick(DType::INDICES);
    let mut stream = source.stream();
    let mut indices: Vec<f64> = (0..count).map(|_| stream.below(rows) as f64).collect();
    if count > 0 && source.size == Size::Small && source.one_in(12) {
        // The last two are in range again once they are cut to 32 bits, or turned into bytes.
        let bad = [
            rows as f64,
            -1.0,
            f64::MAX,
            f64::MIN,
            2f64.powi(32),
            2f64.powi(30),
        ];
        indices[stream.below(count)] = source.pick(&bad);
    }
    let data = Tensor::of_values(TensorSpec::contiguous(dtype, &[count])?, &indices);
    source.broadcast_input("indices", &data, &[count])?;
    Ok(([rows, width], [count, width]))
}

/// Whether the device must report an index out of range. Rows of no elements are never looked up.
pub(crate) fn has_index_out_of_range(case: &Case) -> bool {
    let (indices, table) = match case.op() {
        Op::Gather(op) => (op.indices(), op.table()),
        Op::Scatter(op) => (op.indices(), op.y()),
        _ => return false,
    };
    let rows = 0.0..table.shape()[0] as f64;
    let is_bad = |index: &f64| !rows.contains(index);
    table.shape()[1] > 0 && case.input(indices).values().iter().any(is_bad)
}
