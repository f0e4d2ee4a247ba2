pub(super) use compute_core::op::Gather;
use compute_core::{BadIndex, DType, Error, Op, Result, TensorSpec};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::tensor::{Tensor, scalar};

impl Family for Gather {
    fn members() -> Vec<Member> {
        vec![Member::new("gather", DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (table, rows) = indices(source)?;
        source.input("table", source.dtype, &table, &[Values::Bits])?;
        source.output("y", source.dtype, &rows, None)?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form::plain(&["table", "indices"], &["y"]))
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (table, indices) = (tensors.get("table")?, tensors.get("indices")?);
        let shape = [indices.shape(), &[table.layout().split_last_axis().1]].concat();
        Ok(vec![TensorSpec::contiguous(table.dtype(), &shape)?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        let (indices, y) = flatten("gather", on.get("indices")?, on.get("y")?)?;
        Ok(Self::new(on.get("table")?, indices, y)?.into())
    }

    of_variant!(Gather);

    fn options(&self) -> Option<Options> {
        Some(Options::new("gather"))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        bad_index(problem.input(self.indices()), self.table())
    }
}

/// Indices of any shape and the `rows` that go with them, as the one list that the ops take.
pub(super) fn flatten(
    op: &'static str,
    indices: TensorSpec,
    rows: TensorSpec,
) -> Result<(TensorSpec, TensorSpec)> {
    let width = match rows.shape().split_last() {
        Some((&width, leading)) if leading == indices.shape() => width,
        // The descriptor says what is wrong.
        _ if indices.shape().len() == 1 => return Ok((indices, rows)),
        _ => {
            let detail = format!(
                "the rows, {rows}, must have the shape of `indices`, {indices}, and one axis more"
            );
            return Err(Error::Shape { op, detail });
        }
    };
    let flat = |spec: TensorSpec, shape: &[usize]| match spec.layout().reshape(shape)? {
        Some(layout) => Ok(TensorSpec::new(spec.dtype(), layout)),
        None => Err(Error::Shape {
            op,
            detail: format!("the view {spec} cannot be read as {shape:?}"),
        }),
    };
    let count = indices.layout().len();
    Ok((flat(indices, &[count])?, flat(rows, &[count, width])?))
}

/// Adds the indices, and gives the shapes of the table and of the rows that they pair with it.
pub(super) fn indices(source: &mut Source<'_>) -> Result<([usize; 2], [usize; 2])> {
    let shape = source.rows_shape();
    let (width, leading) = shape
        .split_last()
        .map_or((1, &[][..]), |(w, rest)| (*w, rest));
    let count: usize = leading.iter().product();
    let rows = source.draw(1..=count.clamp(2, 200) * 2);
    let (dtype, indices) = (
        source.pick(DType::INDICES),
        some_indices(source, count, rows),
    );
    let data = Tensor::of_values(TensorSpec::contiguous(dtype, &[count])?, &indices);
    source.broadcast_input("indices", &data, &[count])?;
    Ok(([rows, width], [count, width]))
}

/// Indices into `rows` rows. Now and then a few are out of range.
pub(super) fn some_indices(source: &mut Source<'_>, count: usize, rows: usize) -> Vec<f64> {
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
        for _ in 0..source.draw(1..=3) {
            indices[stream.below(count)] = source.pick(&bad);
        }
    }
    indices
}

/// Rows of no elements are never looked up.
pub(super) fn bad_index(indices: &Tensor, table: &TensorSpec) -> Option<BadIndex> {
    first_outside(indices, table.shape()[0], None).filter(|_| table.shape()[1] > 0)
}

pub(super) fn first_outside(
    indices: &Tensor,
    len: usize,
    padding: Option<i64>,
) -> Option<BadIndex> {
    let mut values = indices
        .elements()
        .map(|it| scalar(indices.spec.dtype(), it).to_i64());
    let first =
        values.find(|&index| !(0..len as i64).contains(&index) && Some(index) != padding)?;
    Some(BadIndex::new(first, len))
}
