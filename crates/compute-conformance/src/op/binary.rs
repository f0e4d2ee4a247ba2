use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, BinaryKind, IntegerBinary};
use compute_core::{DType, Op, Result, TensorSpec, broadcast_shapes};

use crate::contract::{Allowed, Arithmetic};
use crate::family::{Bounds, Family, Form, Member, Specs};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{self, evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;
use crate::tensor::Tensor;

pub(super) const POW_ULPS: f64 = 8.0;

/// One row for each function: what its result may be, if the exact one is `y`.
fn bound(kind: BinaryKind, arithmetic: Arithmetic, y: f64) -> Allowed {
    match kind {
        // For these, rounding to f32 and then to f16 or bf16 is the same as rounding once.
        BinaryKind::Add | BinaryKind::Sub | BinaryKind::Mul | BinaryKind::Div => {
            arithmetic.rounded(y)
        }
        BinaryKind::Minimum | BinaryKind::Maximum => arithmetic.signed(y),
        BinaryKind::Pow => arithmetic.within(y, POW_ULPS * arithmetic.ulp(y)),
    }
}

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Integers(4),
    Values::Exponents(-16.0, 16.0),
    Values::Bits,
    Values::SPECIAL,
];
pub(super) const INTEGERS: &[Values] = &[
    Values::Integers(4),
    Values::Integers(100),
    Values::Bits,
    // The ends of the range, and the divisors that trap.
    Values::OneOf(&[f64::MIN, f64::MAX, -1.0, 0.0, 1.0]),
];

/// Adds `b`, and `a` unless it is the output. Either may be smaller than `shape`, and broadcast.
pub(super) fn arguments(source: &mut Source<'_>, shape: &[usize], in_place: bool) -> Result<()> {
    let values = if source.dtype.is_integer() {
        INTEGERS
    } else {
        VALUES
    };
    for (name, rarity) in [("b", 2), ("a", 6)]
        .into_iter()
        .take(if in_place { 1 } else { 2 })
    {
        let own = if source.one_in(rarity) {
            source.collapse(shape)
        } else {
            shape.to_vec()
        };
        source.input(name, source.dtype, &own, values)?;
    }
    Ok(())
}

/// The shape that `a` and `b` are broadcast to.
pub(super) fn shape_of_pair(tensors: &Specs<'_>) -> Result<Vec<usize>> {
    broadcast_shapes(tensors.get("a")?.shape(), tensors.get("b")?.shape())
}

pub(super) struct Function {
    function: BinaryFunction,
    in_place: bool,
}

impl Family for Function {
    fn members() -> Vec<Member> {
        let member = |&function: &BinaryFunction| {
            let weight = if function == BinaryFunction::Add {
                2
            } else {
                1
            };
            Member::new(function.name(), DType::NUMBERS, weight)
        };
        BinaryFunction::ALL.iter().map(member).collect()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape) = (source.dtype, source.any_shape());
        let in_place = source.one_in(4) && !dtype.is_integer();
        arguments(source, &shape, in_place)?;
        source.output("y", dtype, &shape, in_place.then_some(VALUES))?;
        Ok(Options::new(name).with("in_place", in_place))
    }

    fn form(options: &Options) -> Result<Form> {
        let in_place = options.get_or("in_place", false)?;
        Ok(Form {
            options: &["in_place"],
            previous: if in_place { &[("y", "a")] } else { &[] },
            ..Form::plain(&["a", "b"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let dtype = tensors.get("a")?.dtype();
        Ok(vec![TensorSpec::contiguous(
            dtype,
            &shape_of_pair(tensors)?,
        )?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let mut functions = BinaryFunction::ALL.iter().copied();
        let function = functions.find(|function| function.name() == options.name);
        let function = function.expect("the name is a member's");
        let (b, y) = (on.get("b")?, on.get("y")?);
        if options.get_or("in_place", false)? {
            return Ok(BinaryInPlace::new(function, b, y)?.into());
        }
        Ok(match on.get("a")? {
            a if a.dtype().is_integer() => IntegerBinary::new(function, a, b, y)?.into(),
            a => Binary::new(function, a, b, y)?.into(),
        })
    }

    fn of(op: &Op) -> Option<Self> {
        let (function, in_place) = match op {
            Op::Binary(op) => (op.function(), false),
            Op::IntegerBinary(op) => (op.function(), false),
            Op::BinaryInPlace(op) => (op.function(), true),
            _ => return None,
        };
        Some(Self { function, in_place })
    }

    fn options(&self) -> Option<Options> {
        Some(Options::new(self.function.name()).with_if(self.in_place, "in_place", true))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if let Op::IntegerBinary(_) = problem.op {
            return oracle::same_bits(self, problem);
        }
        let read = |name| problem.find(name).expect("both arguments are read");
        let a = read(if self.in_place { "y" } else { "a" });
        Ok(vec![allowed(self.function, a, read("b"))?])
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        Ok(Suspect::reduced_precision(problem.op.outputs()[0].dtype()))
    }
}

pub(super) fn allowed(function: BinaryFunction, a: &Tensor, b: &Tensor) -> Result<Vec<Allowed>> {
    let (arithmetic, spec) = (Arithmetic(a.spec.dtype()), wide(a.spec.shape())?);
    let y = evaluate(
        Binary::new(function, spec, spec, spec)?,
        &[&a.values(), &b.values()],
    )?;
    Ok(y.into_iter()
        .map(|y| bound(function.kind(), arithmetic, y))
        .collect())
}
