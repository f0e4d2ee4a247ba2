pub(super) use compute_core::op::Sort;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::suspect::Suspect;

const VALUES: &[Values] = &[
    Values::Bell(30.0),
    Values::Bell(30.0),
    Values::Bits,
    // Ties show an unstable order, and a sorted row is the worst for a running threshold.
    Values::Integers(3),
    Values::Constant(5.0),
    Values::Ramp(-100.0),
    Values::Holes(f64::NEG_INFINITY),
    Values::Padded(f64::NEG_INFINITY),
    Values::SPECIAL,
];

/// The option that turns the order of `name` round, and whether it is set by default.
fn direction(name: &str) -> (&'static str, bool) {
    match name {
        "top_k" => ("largest", true),
        _ => ("descending", false),
    }
}

fn output_shape(options: &Options, x: &TensorSpec) -> Result<Vec<usize>> {
    match options.name.as_str() {
        "top_k" => Sort::output_shape(options.get("k")?, options.axis("top_k", x.shape())?, x),
        _ => Ok(x.shape().to_vec()),
    }
}

impl Family for Sort {
    fn members() -> Vec<Member> {
        let member = |name| Member::new(name, DType::ALL, 1);
        vec![member("sort"), member("top_k")]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let mut shape = source.rows_shape();
        let last = shape.len() - 1;
        let axis = if source.one_in(3) {
            source.draw(0..=last)
        } else {
            last
        };
        shape.swap(axis, last);
        source.input("x", source.dtype, &shape, VALUES)?;
        let mut options = Options::new(name).with("axis", axis);
        if name == "top_k" {
            let any = source.draw(0..=shape[axis]);
            let k = source.pick(&[1, 2, 8, 50, 64, 256, 257, 2049, any, any]);
            shape[axis] = shape[axis].min(k);
            options = options.with("k", shape[axis]);
        }
        source.output("y", source.dtype, &shape, None)?;
        let index = source.pick(DType::INDICES);
        source.output("indices", index, &shape, None)?;
        Ok(options.with(direction(name).0, source.one_in(2)))
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: match options.name.as_str() {
                "top_k" => &["k", "axis", "largest", "dtype"],
                _ => &["axis", "descending", "dtype"],
            },
            ..Form::plain(&["x"], &["y", "indices"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let x = tensors.get("x")?;
        let shape = output_shape(options, &x)?;
        let index = match options.has("dtype") {
            true => options.dtype("dtype")?,
            false => DType::I64,
        };
        let spec = |dtype| TensorSpec::contiguous(dtype, &shape);
        Ok(vec![spec(x.dtype())?, spec(index)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (x, y, indices) = (on.get("x")?, on.get("y")?, on.get("indices")?);
        let op = match options.name.as_str() {
            "top_k" => {
                let axis = options.axis("top_k", x.shape())?;
                Self::top_k(options.get("k")?, axis, x, y, indices)?
            }
            _ => Self::new(options.axis("sort", x.shape())?, x, y, indices)?,
        };
        let (key, default) = direction(&options.name);
        Ok(op.with_descending(options.get_or(key, default)?).into())
    }

    of_variant!(Sort);

    fn options(&self) -> Option<Options> {
        let name = if self.is_top_k() { "top_k" } else { "sort" };
        let from_end = self.axis() as isize - self.x().shape().len() as isize;
        let index = self.indices().dtype();
        let options = Options::new(name).with_if(self.is_top_k(), "k", self.k());
        let options = options
            .with("axis", from_end)
            .with(direction(name).0, self.descending());
        Some(options.with_if(index != DType::I64, "dtype", index.name()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        let (key, _) = direction(problem.op.name());
        Ok(vec![Suspect::option(
            "the other direction",
            key,
            !self.descending(),
        )])
    }
}
