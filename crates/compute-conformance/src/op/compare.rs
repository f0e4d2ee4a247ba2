pub(super) use compute_core::op::Compare;
use compute_core::op::Comparison;
use compute_core::{DType, Op, Result, TensorSpec};

use super::binary;
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;

impl Family for Compare {
    fn members() -> Vec<Member> {
        Comparison::ALL
            .map(|comparison| Member::new(comparison.name(), DType::NUMBERS, 1))
            .into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let shape = source.any_shape();
        binary::arguments(source, &shape, false)?;
        source.output("y", DType::U8, &shape, None)?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form::plain(&["a", "b"], &["y"]))
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![TensorSpec::contiguous(
            DType::U8,
            &binary::shape_of_pair(tensors)?,
        )?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let named = Comparison::ALL
            .into_iter()
            .find(|comparison| comparison.name() == options.name);
        let comparison = named.expect("the name is a member's");
        Ok(Self::new(comparison, on.get("a")?, on.get("b")?, on.get("y")?)?.into())
    }

    of_variant!(Compare);

    fn options(&self) -> Option<Options> {
        Some(Options::new(self.comparison().name()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }
}
