pub(super) use compute_core::op::Fill;
use compute_core::{DType, Error, Op, Result, Scalar, TensorSpec};

use super::cast;
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::Options;
use crate::problem::Problem;
use crate::tensor::scalar;

/// A value is written as text, since JSON's numbers have no NaN or infinity.
fn text(value: Scalar) -> String {
    match value {
        Scalar::Int(value) => value.to_string(),
        other => format!("{:?}", other.to_f64()),
    }
}

fn parse(text: &str) -> Result<Scalar> {
    let parsed = text.parse().map(Scalar::Int);
    let parsed = parsed.or_else(|_| text.parse().map(Scalar::Float));
    parsed.map_err(|_| Error::InvalidArgument {
        op: "fill",
        detail: format!("the value `{text}` is not a number"),
    })
}

impl Family for Fill {
    fn members() -> Vec<Member> {
        vec![Member::new("fill", DType::ALL, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, shape) = (source.dtype, source.any_shape());
        let value = source.tensor(dtype, &[], cast::VALUES)?;
        source.output("y", dtype, &shape, None)?;
        Ok(Options::new(name).with("value", text(scalar(dtype, &value.bytes))))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["value", "dtype", "shape"],
            ..Form::plain(&[], &["y"])
        })
    }

    fn results(options: &Options, _: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let shape: Vec<usize> = options.get("shape")?;
        Ok(vec![TensorSpec::contiguous(
            options.dtype("dtype")?,
            &shape,
        )?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(parse(&options.get::<String>("value")?)?, on.get("y")?)?.into())
    }

    of_variant!(Fill);

    fn options(&self) -> Option<Options> {
        let options = Options::new("fill").with("value", text(self.value()));
        Some(
            options
                .with("dtype", self.y().dtype().name())
                .with("shape", self.y().shape()),
        )
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        cast::same_values(self, problem)
    }
}
