pub(super) use compute_core::op::Cast;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::contract::Allowed;
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::tensor::scalar;

pub(super) const VALUES: &[Values] = &[
    Values::Bits,
    Values::CastEdges,
    Values::CastEdges,
    Values::SPECIAL,
    Values::Bell(200.0),
    Values::Exponents(-30.0, 70.0),
];

impl Family for Cast {
    fn members() -> Vec<Member> {
        vec![Member::new("cast", DType::ALL, 2)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (shape, target) = (source.any_shape(), source.pick(DType::ALL));
        source.input("x", source.dtype, &shape, VALUES)?;
        source.output("y", target, &shape, None)?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["dtype"],
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![TensorSpec::contiguous(
            options.dtype("dtype")?,
            tensors.get("x")?.shape(),
        )?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(on.get("x")?, on.get("y")?)?.into())
    }

    of_variant!(Cast);

    fn options(&self) -> Option<Options> {
        Some(Options::new("cast").with("dtype", self.y().dtype().name()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        same_values(self, problem)
    }
}

/// The reference's bits, except that one NaN is as good as another.
pub(super) fn same_values(family: &impl Family, problem: &Problem) -> Result<Bounds> {
    let dtype = problem.op.outputs()[0].dtype();
    let mut allowed = oracle::same_bits(family, problem)?;
    for element in &mut allowed[0] {
        if matches!(element, Allowed::Bits(bits) if scalar(dtype, bits).to_f64().is_nan()) {
            *element = Allowed::Near {
                value: f64::NAN,
                bound: 0.0,
            };
        }
    }
    Ok(allowed)
}
