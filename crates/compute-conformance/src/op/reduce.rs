pub(super) use compute_core::op::Reduce;
use compute_core::op::Reduction;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::contract::{Allowed, Arithmetic, is_small_integer, magnitude, sums_exactly};
use crate::family::{Bounds, Family, Form, Limit, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::oracle::{self, evaluate, wide};
use crate::problem::Problem;
use crate::rounding::{self, Adder, LEAST_TERMS};
use crate::suspect::Suspect;

/// Each reduction, with its weight in a suite.
const REDUCTIONS: &[(Reduction, usize)] = &[
    (Reduction::Sum, 2),
    (Reduction::Mean, 1),
    (Reduction::Max, 1),
    (Reduction::ArgMax, 2),
];

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(0.0, 1.0),
    Values::Between(-9.0, -1.0),
    // These give exact sums, and ties for argmax.
    Values::Integers(3),
    Values::Integers(100),
    Values::Constant(5.0),
    Values::Alternating(30000.0),
    Values::Outlier(1e3),
    Values::Exponents(-20.0, 20.0),
    Values::NonFinite,
    Values::Holes(f64::NEG_INFINITY),
    Values::OneOf(&[f64::NEG_INFINITY]),
    Values::OneOf(&[0.0, -0.0, -1.0]),
];

fn named(name: &str) -> Option<Reduction> {
    let mut reductions = REDUCTIONS.iter().map(|&(reduction, _)| reduction);
    reductions.find(|reduction| reduction.name() == name)
}

fn reduction(name: &str) -> Reduction {
    named(name).expect("the name is a member's")
}

impl Family for Reduce {
    fn members() -> Vec<Member> {
        let member = |&(reduction, weight): &(Reduction, _)| {
            Member::new(reduction.name(), DType::FLOATS, weight)
        };
        REDUCTIONS.iter().map(member).collect()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let reduction = reduction(name);
        let mut shape = source.rows_shape();
        let last = shape.len() - 1;
        let mut axis = if source.one_in(2) {
            last
        } else {
            source.draw(0..=last)
        };
        if source.one_in(2) {
            shape.swap(axis, last);
        }
        if matches!(reduction, Reduction::Max | Reduction::ArgMax) {
            shape[axis] = shape[axis].max(1);
        }
        let mut values = VALUES;
        if source.size == Size::Deep {
            shape = vec![source.draw(1..5usize); last.min(1) + 1];
            axis = axis.min(shape.len() - 1);
            (shape[axis], values) = (source.depth(), &VALUES[..3]);
        }
        source.input("x", source.dtype, &shape, values)?;
        shape.remove(axis);
        let index = source.pick(DType::INDICES);
        let dtype = if reduction == Reduction::ArgMax {
            index
        } else {
            source.dtype
        };
        source.output("y", dtype, &shape, None)?;
        Ok(Options::new(name).with("axis", axis))
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: match reduction(&options.name) {
                Reduction::ArgMax => &["axis", "dtype"],
                _ => &["axis"],
            },
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let x = tensors.get("x")?;
        let mut shape = x.shape().to_vec();
        shape.remove(options.axis("reduce", x.shape())?);
        let dtype = match reduction(&options.name) {
            Reduction::ArgMax if options.has("dtype") => options.dtype("dtype")?,
            Reduction::ArgMax => DType::I64,
            _ => x.dtype(),
        };
        Ok(vec![TensorSpec::contiguous(dtype, &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let x = on.get("x")?;
        let axis = options.axis("reduce", x.shape())?;
        Ok(Self::new(reduction(&options.name), axis, x, on.get("y")?)?.into())
    }

    of_variant!(Reduce);

    fn options(&self) -> Option<Options> {
        let reduction = named(self.reduction().name())?;
        let options = Options::new(reduction.name()).with("axis", -1);
        Some(options.with_if(
            reduction == Reduction::ArgMax,
            "dtype",
            self.y().dtype().name(),
        ))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if self.reduction() == Reduction::ArgMax {
            return oracle::same_bits(self, problem);
        }
        let (x, rows) = (problem.input(self.x()).values(), self.y().layout().len());
        let width = x.len() / rows;
        let reduce = Reduce::new(self.reduction(), 1, wide(&[rows, width])?, wide(&[rows])?)?;
        let arithmetic = Arithmetic(self.x().dtype());
        let allowed = |(index, y): (usize, f64)| {
            if self.reduction() == Reduction::Max {
                return arithmetic.rounded(y);
            }
            let row = &x[index * width..][..width];
            let total: f64 = row.iter().map(|&x| magnitude(x)).sum();
            let is_exact = sums_exactly(total) && row.iter().all(|&x| is_small_integer(x));
            let u = arithmetic.roundoff();
            match (self.reduction(), is_exact) {
                _ if arithmetic.overflows(total) => Allowed::Anything,
                (Reduction::Sum, true) => arithmetic.exact_sum(y),
                (Reduction::Sum, false) => arithmetic.within(y, width as f64 * u * total),
                (_, true) => arithmetic.within(y, 3.0 * u * y.abs()),
                (_, false) => arithmetic.within(y, u * total + 3.0 * u * y.abs()),
            }
        };
        let y = evaluate(reduce, &[&x])?;
        Ok(vec![y.into_iter().enumerate().map(allowed).collect()])
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        let (x, (_, width, _)) = (problem.input(self.x()), self.x().layout().split_last_axis());
        let scale = match self.reduction() {
            Reduction::Sum if width >= LEAST_TERMS => 1.0,
            Reduction::Mean if width >= LEAST_TERMS => (width as f64).recip(),
            _ => return Ok(None),
        };
        Ok(Some(Box::new(move |index, _| {
            rounding::limit(x.row(index), scale, &[], Adder::Rounding, x.spec.dtype())
        })))
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        Ok(Suspect::reduced_precision(self.y().dtype()))
    }
}
