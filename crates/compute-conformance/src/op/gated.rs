pub(super) use compute_core::op::Gated;
use compute_core::op::{Activation, GeluForm};
use compute_core::{DType, Layout, Op, Result, TensorSpec, broadcast_shapes};

use super::unary;
use crate::contract::{Allowed, Arithmetic, SMALLEST_NORMAL};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Style, Values};
use crate::options::{Options, word};
use crate::problem::Problem;
use crate::suspect::Suspect;

const ACTIVATIONS: &[(&str, Activation)] = &[
    ("silu", Activation::Silu),
    ("gelu_erf", Activation::Gelu(GeluForm::Erf)),
    ("gelu_tanh", Activation::Gelu(GeluForm::Tanh)),
    ("relu", Activation::Relu),
];

const FACTORS: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    // A large factor shows a tail that was rounded to 16 bits before the product.
    Values::Exponents(-16.0, 16.0),
    Values::SPECIAL,
];

impl Family for Gated {
    fn members() -> Vec<Member> {
        vec![Member::new("gated", DType::FLOATS, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape) = (source.dtype, source.any_shape());
        source.input("a", dtype, &shape, unary::VALUES)?;
        source.input("b", dtype, &shape, FACTORS)?;
        if let (Style::Plain, Some((&width, rows))) = (source.style, shape.split_last()) {
            // The two halves of each row of one projection.
            let both = Layout::contiguous(&[rows, &[2 * width]].concat())?;
            for (half, part) in source.parts.iter_mut().enumerate() {
                let layout = both.narrow(rows.len(), half * width, width)?;
                part.placement = TensorSpec::new(dtype, layout);
            }
        }
        source.output("y", dtype, &shape, None)?;
        Ok(Options::new(name).with("activation", source.pick(ACTIVATIONS).0))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["activation"],
            ..Form::plain(&["a", "b"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (a, b) = (tensors.get("a")?, tensors.get("b")?);
        let shape = broadcast_shapes(a.shape(), b.shape())?;
        Ok(vec![TensorSpec::contiguous(a.dtype(), &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let activation = options.choice("activation", ACTIVATIONS)?;
        Ok(Self::new(activation, on.get("a")?, on.get("b")?, on.get("y")?)?.into())
    }

    of_variant!(Gated);

    fn options(&self) -> Option<Options> {
        Some(Options::new("gated").with("activation", word(ACTIVATIONS, self.activation())?))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let (arithmetic, function) = (Arithmetic(self.y().dtype()), self.activation().into());
        let gates = unary::apply(function, &problem.input(self.a()).values())?;
        let allowed = |(gate, b): (f64, f64)| {
            let may_flush = gate.abs() < SMALLEST_NORMAL;
            if may_flush && b.is_infinite() {
                return Allowed::Anything;
            }
            let flushed = if may_flush { gate.abs() } else { 0.0 };
            let error = unary::ulps(function) * arithmetic.ulp(gate) + flushed;
            let y = gate * b;
            arithmetic.within(y, error * b.abs() + arithmetic.ulp(y))
        };
        let pairs = gates.into_iter().zip(problem.input(self.b()).values());
        Ok(vec![pairs.map(allowed).collect()])
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(self.y().dtype());
        let others = ACTIVATIONS
            .iter()
            .filter(|(_, it)| *it != self.activation());
        let other =
            |&(word, _): &(&str, _)| Suspect::option("another activation", "activation", word);
        suspects.extend(others.map(other));
        Ok(suspects)
    }
}
