pub(super) use compute_core::op::Cumsum;
use compute_core::{DType, Op, Result, TensorSpec};

use super::binary::INTEGERS;
use super::scatter_along::TERMS;
use crate::contract::{Arithmetic, Terms};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source};
use crate::options::Options;
use crate::oracle::{self, evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;

const NAME: &str = "cumsum";

impl Family for Cumsum {
    fn members() -> Vec<Member> {
        vec![Member::new(NAME, DType::NUMBERS, 2)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let mut shape = match source.size {
            Size::Deep => vec![source.pick(&[1, 3, 9]), source.depth()],
            _ => source.rows_shape(),
        };
        let (last, other) = (shape.len() - 1, source.draw(0..shape.len()));
        let axis = source.pick(&[last, other]);
        if source.one_in(2) {
            shape.swap(axis, last);
        }
        let kinds = if source.dtype.is_integer() {
            INTEGERS
        } else {
            TERMS
        };
        source.input("x", source.dtype, &shape, kinds)?;
        source.output("y", source.dtype, &shape, None)?;
        Ok(Options::new(name).with("axis", axis))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["axis"],
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("x")?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let x = on.get("x")?;
        Ok(Self::new(options.axis(NAME, x.shape())?, x, on.get("y")?)?.into())
    }

    of_variant!(Cumsum);

    fn options(&self) -> Option<Options> {
        Some(Options::new(NAME).with("axis", self.axis()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if self.y().dtype().is_integer() {
            return oracle::same_bits(self, problem);
        }
        let (x, spec) = (problem.input(self.x()).values(), wide(self.x().shape())?);
        let y = evaluate(Self::new(self.axis(), spec, spec)?, &[&x])?;
        let inner: usize = spec.shape()[self.axis() + 1..].iter().product();
        let mut running = vec![Terms::default(); inner];
        let allowed = |(place, (x, y)): (usize, (f64, f64))| {
            let terms = &mut running[place % inner];
            let is_first = (place / inner).is_multiple_of(spec.shape()[self.axis()]);
            *terms = if is_first { Terms::default() } else { *terms }.and(x);
            Arithmetic(self.y().dtype()).sum(y, *terms)
        };
        Ok(vec![
            x.into_iter().zip(y).enumerate().map(allowed).collect(),
        ])
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        Ok(Suspect::reduced_precision(self.y().dtype()))
    }
}
