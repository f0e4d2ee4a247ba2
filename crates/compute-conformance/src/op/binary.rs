use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, BinaryKind};
use compute_core::{DType, Op, Result, Scalar, TensorSpec, broadcast_shapes};

use crate::contract::{Allowed, Arithmetic};
use crate::family::{Bounds, Family, Form, Member, Specs};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;
use crate::tensor::Tensor;

/// One row for each function: what its result may be, if the exact one is `y`.
fn bound(kind: BinaryKind, arithmetic: Arithmetic, y: f64) -> Allowed {
    match kind {
        // For these, rounding to f32 and then to f16 or bf16 is the same as rounding once.
        BinaryKind::Add | BinaryKind::Sub | BinaryKind::Mul | BinaryKind::Div => {
            arithmetic.rounded(y)
        }
        BinaryKind::Minimum if y == 0.0 => Allowed::Bits(Scalar::Float(y).to_bytes(arithmetic.0)),
        BinaryKind::Minimum => arithmetic.rounded(y),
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
            Member::new(function.name(), DType::FLOATS, weight)
        };
        BinaryFunction::ALL.iter().map(member).collect()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape, in_place) = (source.dtype, source.any_shape(), source.one_in(4));
        for (name, rarity) in [("b", 2), ("a", 6)]
            .into_iter()
            .take(if in_place { 1 } else { 2 })
        {
            let own = if source.one_in(rarity) {
                source.collapse(&shape)
            } else {
                shape.clone()
            };
            source.input(name, dtype, &own, VALUES)?;
        }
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
        let (a, b) = (tensors.get("a")?, tensors.get("b")?);
        let shape = broadcast_shapes(a.shape(), b.shape())?;
        Ok(vec![TensorSpec::contiguous(a.dtype(), &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let mut functions = BinaryFunction::ALL.iter().copied();
        let function = functions.find(|function| function.name() == options.name);
        let function = function.expect("the name is a member's");
        let (b, y) = (on.get("b")?, on.get("y")?);
        if options.get_or("in_place", false)? {
            return Ok(BinaryInPlace::new(function, b, y)?.into());
        }
        Ok(Binary::new(function, on.get("a")?, b, y)?.into())
    }

    fn of(op: &Op) -> Option<Self> {
        let (function, in_place) = match op {
            Op::Binary(op) => (op.function(), false),
            Op::BinaryInPlace(op) => (op.function(), true),
            _ => return None,
        };
        Some(Self { function, in_place })
    }

    fn options(&self) -> Option<Options> {
        Some(Options::new(self.function.name()).with_if(self.in_place, "in_place", true))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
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
