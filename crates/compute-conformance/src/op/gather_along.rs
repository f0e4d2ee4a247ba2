pub(super) use compute_core::op::GatherAlong;
use compute_core::{BadIndex, DType, Error, Op, Result, TensorSpec};

use super::gather::{first_outside, some_indices};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::tensor::Tensor;

const NAME: &str = "gather_along";

impl Family for GatherAlong {
    fn members() -> Vec<Member> {
        vec![Member::new(NAME, DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (options, table, values) = indices(name, source)?;
        source.input("table", source.dtype, &table, &[Values::Bits])?;
        source.output("y", source.dtype, &values, None)?;
        Ok(options)
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["axis", "padding"],
            ..Form::plain(&["table", "indices"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (table, indices) = (tensors.get("table")?, tensors.get("indices")?);
        let (axis, mut shape) = (options.axis(NAME, table.shape())?, table.shape().to_vec());
        if indices.shape().len() != shape.len() {
            let detail =
                format!("`indices`, {indices}, must have as many axes as `table`, {table}");
            return Err(Error::Shape { op: NAME, detail });
        }
        shape[axis] = indices.shape()[axis];
        Ok(vec![TensorSpec::contiguous(table.dtype(), &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let table = on.get("table")?;
        let op = Self::new(
            options.axis(NAME, table.shape())?,
            table,
            on.get("indices")?,
            on.get("y")?,
        )?;
        Ok(op.with_padding(options.get_or("padding", None)?).into())
    }

    of_variant!(GatherAlong);

    fn options(&self) -> Option<Options> {
        Some(options(NAME, self.axis(), self.padding()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        first_outside(
            problem.input(self.indices()),
            self.table().shape()[self.axis()],
            self.padding(),
        )
    }
}

pub(super) fn options(name: &str, axis: usize, padding: Option<i64>) -> Options {
    Options::new(name)
        .with("axis", axis)
        .with_if(padding.is_some(), "padding", padding)
}

/// Adds the indices. Gives the options, and the shapes of the table and of the values.
pub(super) fn indices(
    name: &str,
    source: &mut Source<'_>,
) -> Result<(Options, Vec<usize>, Vec<usize>)> {
    let mut values = source.rows_shape();
    let mut axis = source.draw(0..values.len());
    if source.size == Size::Deep {
        (values, axis) = (vec![source.depth(), source.pick(&[1, 3, 8])], 0);
    }
    let mut table = values.clone();
    // A short table gets many values in each place.
    let longest = if source.one_in(3) {
        3
    } else {
        values[axis].clamp(2, 200) * 2
    };
    table[axis] = source.draw(1..=longest);
    let mut own = match source.draw(0..3) {
        0 => values.clone(),
        1 => vec![1; values.len()],
        _ => values.iter().map(|&size| source.pick(&[1, size])).collect(),
    };
    own[axis] = values[axis];

    let spec = TensorSpec::contiguous(source.pick(DType::INDICES), &own)?;
    let mut indices = some_indices(source, spec.layout().len(), table[axis]);
    let padding = source.one_in(4).then(|| {
        if spec.dtype() == DType::U32 {
            u32::MAX.into()
        } else {
            -1
        }
    });
    if let Some(padding) = padding {
        let gap = source.draw(1..5usize);
        indices
            .iter_mut()
            .skip(1)
            .step_by(gap)
            .for_each(|index| *index = padding as f64);
    }
    source.broadcast_input("indices", &Tensor::of_values(spec, &indices), &own)?;
    Ok((options(name, axis, padding), table, values))
}
