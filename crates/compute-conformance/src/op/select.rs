pub(super) use compute_core::op::Select;
use compute_core::{DType, Op, Result, TensorSpec, broadcast_shapes};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;

impl Family for Select {
    fn members() -> Vec<Member> {
        vec![Member::new("select", DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape) = (source.dtype, source.any_shape());
        let conditions = Values::OneOf(&[0.0, 0.0, 0.0, 1.0, 2.0, 128.0, 255.0]);
        let inputs = [
            ("condition", DType::U8, conditions),
            ("a", dtype, Values::Bits),
            ("b", dtype, Values::Bits),
        ];
        for (name, dtype, values) in inputs {
            let own = if source.one_in(4) {
                source.collapse(&shape)
            } else {
                shape.clone()
            };
            source.input(name, dtype, &own, &[values])?;
        }
        source.output("y", dtype, &shape, None)?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form::plain(&["condition", "a", "b"], &["y"]))
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (a, b) = (tensors.get("a")?, tensors.get("b")?);
        let values = broadcast_shapes(a.shape(), b.shape())?;
        let shape = broadcast_shapes(tensors.get("condition")?.shape(), &values)?;
        Ok(vec![TensorSpec::contiguous(a.dtype(), &shape)?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(
            on.get("condition")?,
            on.get("a")?,
            on.get("b")?,
            on.get("y")?,
        )?
        .into())
    }

    of_variant!(Select);

    fn options(&self) -> Option<Options> {
        Some(Options::new("select"))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }
}
