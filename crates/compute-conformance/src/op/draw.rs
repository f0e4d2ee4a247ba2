pub(super) use compute_core::op::Draw;
use compute_core::{DType, Op, Result, TensorSpec};

use super::random;
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::tensor::Tensor;

const NAMES: [&str; 2] = ["draw_uniform", "draw_normal"];

fn state() -> Result<TensorSpec> {
    TensorSpec::contiguous(DType::I64, &[2])
}

impl Family for Draw {
    fn members() -> Vec<Member> {
        NAMES.map(|name| Member::new(name, DType::FLOATS, 1)).into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (options, start) = random::generate(name, source)?;
        let data = Tensor::new(state()?, bytemuck::bytes_of(&start).into());
        source.broadcast_input("state", &data, &[2])?;
        source.output("next_state", DType::I64, &[2], None)?;
        Ok(options)
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: if random::is_uniform(&options.name) {
                &["low", "high", "dtype", "shape"]
            } else {
                &["mean", "deviation", "dtype", "shape"]
            },
            ..Form::plain(&["state"], &["y", "next_state"])
        })
    }

    fn results(options: &Options, _: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![random::result(options)?, state()?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (state, y, next_state) = (on.get("state")?, on.get("y")?, on.get("next_state")?);
        Ok(Self::new(random::distribution(options)?, state, y, next_state)?.into())
    }

    of_variant!(Draw);

    fn options(&self) -> Option<Options> {
        random::options(NAMES, self.distribution(), self.y())
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let mut bounds = oracle::same_bits(self, problem)?;
        random::loosen(self.distribution(), self.y().dtype(), &mut bounds[0]);
        Ok(bounds)
    }
}
