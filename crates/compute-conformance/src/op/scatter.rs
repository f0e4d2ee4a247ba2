pub(super) use compute_core::op::Scatter;
use compute_core::{BadIndex, DType, Op, Result, TensorSpec};

use super::gather;
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;

impl Family for Scatter {
    fn members() -> Vec<Member> {
        vec![Member::new("scatter", DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (table, rows) = gather::indices(source)?;
        source.input("x", source.dtype, &rows, &[Values::Bits])?;
        source.output("y", source.dtype, &table, Some(&[Values::Bits]))?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            previous: &[("y", "table")],
            ..Form::plain(&["table", "x", "indices"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("table")?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        let (indices, x) = gather::flatten("scatter", on.get("indices")?, on.get("x")?)?;
        Ok(Self::new(x, indices, on.get("y")?)?.into())
    }

    of_variant!(Scatter);

    fn options(&self) -> Option<Options> {
        Some(Options::new("scatter"))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        gather::bad_index(problem.input(self.indices()), self.y())
    }
}
