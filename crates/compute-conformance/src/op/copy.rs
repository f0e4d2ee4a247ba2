pub(super) use compute_core::op::StridedCopy;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;

impl Family for StridedCopy {
    fn members() -> Vec<Member> {
        vec![Member::new("copy", DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape) = (source.dtype, source.any_shape());
        source.input("x", dtype, &shape, &[Values::Bits])?;
        source.output("y", dtype, &shape, None)?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form::plain(&["x"], &["y"]))
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("x")?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(on.get("x")?, on.get("y")?)?.into())
    }

    of_variant!(Copy);

    fn options(&self) -> Option<Options> {
        Some(Options::new("copy"))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }
}
