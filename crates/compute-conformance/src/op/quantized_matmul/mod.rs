mod bound;
mod generate;
mod limit;

use compute_core::op::ActivationRounding;
pub(super) use compute_core::op::QuantizedMatmul;
use compute_core::{Op, Result, TensorSpec};

use super::dequantize::{DTYPES, format, result_dtype};
use crate::family::{Bounds, Family, Form, Limit, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::{Options, word};
use crate::problem::Problem;

const NAME: &str = "quantized_matmul";
const ROUNDINGS: &[(&str, ActivationRounding)] = &[
    ("none", ActivationRounding::None),
    ("bits16", ActivationRounding::Bits16),
    ("bits8", ActivationRounding::Bits8),
];

impl Family for QuantizedMatmul {
    fn members() -> Vec<Member> {
        vec![Member::new(NAME, DTYPES, 2)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        generate::generate(name, source)
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["type", "dtype", "rounding"],
            optional: &["bias"],
            ..Form::plain(&["a", "w"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let a = tensors.get("a")?;
        let [n, _] = format(options)?.shape_of(NAME, &tensors.get("w")?)?;
        // The descriptor refuses an `a` of another rank.
        let m = a.shape().first().copied().unwrap_or(1);
        let dtype = result_dtype(options, a.dtype())?;
        Ok(vec![TensorSpec::contiguous(dtype, &[m, n])?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let op = Self::new(format(options)?, on.get("a")?, on.get("w")?, on.get("y")?)?
            .with_rounding(options.choice("rounding", ROUNDINGS)?);
        Ok(on.optional(op, "bias", Self::with_bias)?.into())
    }

    of_variant!(QuantizedMatmul);

    fn options(&self) -> Option<Options> {
        let (result, rounding) = (self.y().dtype(), self.rounding());
        let rounds = rounding != ActivationRounding::None;
        let options = Options::new(NAME)
            .with("type", self.format().name())
            .with_if(result != self.a().dtype(), "dtype", result.name())
            .with_if(rounds, "rounding", word(ROUNDINGS, rounding)?);
        Some(options)
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        Ok(vec![bound::allowed(problem, self)?])
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        limit::limit(problem, self)
    }

    fn products(&self) -> u64 {
        (self.y().layout().len() as u64).saturating_mul(self.k() as u64)
    }
}
