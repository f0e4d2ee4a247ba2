use compute_core::op::{Reduce, ReduceAxes, Reduction};
use compute_core::{DType, Op, Result, TensorSpec};

use super::binary::INTEGERS;
use crate::contract::{Allowed, Arithmetic, Terms};
use crate::family::{Bounds, Family, Form, Limit, Member, Specs};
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
    (Reduction::Min, 1),
    (Reduction::ArgMin, 1),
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

pub(super) struct Reducer {
    reduction: Reduction,
    /// How many of the last axes of `x` are reduced, if the op is a [`ReduceAxes`].
    axes: Option<usize>,
    x: TensorSpec,
    y: TensorSpec,
}

impl Reducer {
    fn terms(&self) -> usize {
        self.x.shape()[self.y.shape().len()..].iter().product()
    }
}

fn without(axes: &[usize], shape: &[usize]) -> Vec<usize> {
    let kept = (0..shape.len()).filter(|axis| !axes.contains(axis));
    kept.map(|axis| shape[axis]).collect()
}

impl Family for Reducer {
    fn members() -> Vec<Member> {
        let member = |&(reduction, weight): &(Reduction, _)| {
            let dtypes = if reduction == Reduction::Mean {
                DType::FLOATS
            } else {
                DType::NUMBERS
            };
            Member::new(reduction.name(), dtypes, weight)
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
        if !reduction.adds() {
            shape[axis] = shape[axis].max(1);
        }
        let mut values = VALUES;
        if source.size == Size::Deep {
            shape = vec![source.draw(1..5usize); last.min(1) + 1];
            axis = axis.min(shape.len() - 1);
            (shape[axis], values) = (source.depth(), &VALUES[..3]);
        }
        if source.dtype.is_integer() {
            values = INTEGERS;
        }
        source.input("x", source.dtype, &shape, values)?;
        let (mut options, mut axes) = (Options::new(name).with("axis", axis), vec![axis]);
        if !reduction.gives_index() && source.one_in(3) {
            let mut is_reduced = |&other: &usize| match other == axis {
                true => !source.one_in(8),
                false => source.one_in(2) && (reduction.adds() || shape[other] > 0),
            };
            axes = (0..shape.len()).rev().filter(&mut is_reduced).collect();
            options = Options::new(name).with("axes", &axes[..]);
        }
        let dtype = match source.dtype {
            _ if reduction.gives_index() => source.pick(DType::INDICES),
            own if own.is_integer() && reduction.adds() => source.pick(&[own, DType::I64]),
            own => own,
        };
        source.output("y", dtype, &without(&axes, &shape), None)?;
        Ok(options)
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: match reduction(&options.name) {
                Reduction::ArgMax | Reduction::ArgMin | Reduction::Sum => {
                    &["axis", "axes", "dtype"]
                }
                _ => &["axis", "axes"],
            },
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let x = tensors.get("x")?;
        let shape = without(&options.axes("reduce", x.shape())?, x.shape());
        let dtype = match reduction(&options.name) {
            _ if options.has("dtype") => options.dtype("dtype")?,
            Reduction::ArgMax | Reduction::ArgMin => DType::I64,
            Reduction::Sum if x.dtype().is_integer() => DType::I64,
            _ => x.dtype(),
        };
        Ok(vec![TensorSpec::contiguous(dtype, &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (reduction, x, y) = (reduction(&options.name), on.get("x")?, on.get("y")?);
        let axes = options.axes("reduce", x.shape())?;
        if options.has("axes") || x.dtype().is_integer() {
            return Ok(ReduceAxes::new(reduction, &axes, x, y)?.into());
        }
        Ok(Reduce::new(reduction, axes[0], x, y)?.into())
    }

    fn of(op: &Op) -> Option<Self> {
        let (reduction, x, y) = match op {
            Op::Reduce(op) => (op.reduction(), **op.x(), **op.y()),
            Op::ReduceAxes(op) => (op.reduction(), **op.x(), **op.y()),
            _ => return None,
        };
        let axes = matches!(op, Op::ReduceAxes(_)).then(|| x.shape().len() - y.shape().len());
        Some(Self {
            reduction,
            axes,
            x,
            y,
        })
    }

    fn options(&self) -> Option<Options> {
        let options = Options::new(named(self.reduction.name())?.name());
        let options = match self.axes {
            Some(count) => options.with("axes", Vec::from_iter(-(count as isize)..0)),
            None => options.with("axis", -1),
        };
        let has_choice =
            self.reduction.gives_index() || (self.reduction.adds() && self.x.dtype().is_integer());
        Some(options.with_if(has_choice, "dtype", self.y.dtype().name()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if self.y.dtype().is_integer() {
            return oracle::same_bits(self, problem);
        }
        let x = problem.input(&problem.op.inputs()[0]).values();
        let (rows, width) = (self.y.layout().len(), self.terms());
        let reduce = Reduce::new(self.reduction, 1, wide(&[rows, width])?, wide(&[rows])?)?;
        let arithmetic = Arithmetic(self.x.dtype());
        let allowed = |(index, y): (usize, f64)| {
            if !self.reduction.adds() {
                return arithmetic.rounded(y);
            }
            let terms = x[index * width..][..width]
                .iter()
                .copied()
                .fold(Terms::default(), Terms::and);
            let u = arithmetic.roundoff();
            match self.reduction {
                Reduction::Sum => arithmetic.sum(y, terms),
                _ if arithmetic.overflows(terms.magnitude) => Allowed::Anything,
                _ if terms.is_exact() => arithmetic.within(y, 3.0 * u * y.abs()),
                _ => arithmetic.within(y, u * terms.magnitude + 3.0 * u * y.abs()),
            }
        };
        let y = evaluate(reduce, &[&x])?;
        Ok(vec![y.into_iter().enumerate().map(allowed).collect()])
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        let (x, width) = (problem.input(&problem.op.inputs()[0]), self.terms());
        let scale = match self.reduction {
            _ if width < LEAST_TERMS || self.x.dtype().is_integer() => return Ok(None),
            Reduction::Sum => 1.0,
            Reduction::Mean => (width as f64).recip(),
            _ => return Ok(None),
        };
        Ok(Some(Box::new(move |index, _| {
            let terms = (index * width..(index + 1) * width).map(|place| x.value(place));
            rounding::limit(terms.collect(), scale, &[], Adder::Rounding, x.spec.dtype())
        })))
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        Ok(Suspect::reduced_precision(self.y.dtype()))
    }
}
