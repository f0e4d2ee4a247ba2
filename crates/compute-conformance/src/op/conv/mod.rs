mod bound;
mod generate;

pub(super) use compute_core::op::Conv;
use compute_core::op::Window;
use compute_core::{DType, Op, Result, TensorSpec};

use super::matmul::ACTIVATIONS;
use super::window;
use crate::family::{Bounds, Family, Form, Limit, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::{Options, word};
use crate::problem::Problem;
use crate::suspect::Suspect;

const CONV: &str = "conv";
const TRANSPOSED: &str = "conv_transpose";

fn read(options: &Options, weight: &TensorSpec) -> Result<(Vec<Window>, usize)> {
    let sizes = window::spatial(weight);
    Ok((
        window::read(options, sizes, vec![1; sizes.len()])?,
        options.get_or("groups", 1)?,
    ))
}

fn write(name: &str, windows: &[Window], output_padding: Vec<usize>, groups: usize) -> Options {
    window::write(Options::new(name), windows)
        .with("dilation", window::each(windows, |it| it.dilation))
        .with_if(name == TRANSPOSED, "output_padding", output_padding)
        .with("groups", groups)
}

fn output_shape(options: &Options, x: &TensorSpec, weight: &TensorSpec) -> Result<Vec<usize>> {
    let (windows, groups) = read(options, weight)?;
    if options.name == CONV {
        return Conv::output_shape(&windows, groups, x, weight);
    }
    let output_padding = window::list(options, "output_padding", vec![0; windows.len()])?;
    Conv::transposed_shape(&windows, &output_padding, groups, x, weight)
}

/// The terms of a result, at most.
fn depth(op: &Conv) -> usize {
    let taps: usize = window::spatial(op.weight()).iter().product();
    op.x().shape()[1] / op.groups() * taps
}

impl Family for Conv {
    fn members() -> Vec<Member> {
        vec![
            Member::new(CONV, DType::FLOATS, 4),
            Member::new(TRANSPOSED, DType::FLOATS, 2),
        ]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        generate::generate(name, source)
    }

    fn form(options: &Options) -> Result<Form> {
        let all = &[
            "stride",
            "padding",
            "dilation",
            "groups",
            "activation",
            "output_padding",
        ];
        Ok(Form {
            options: if options.name == CONV { &all[..5] } else { all },
            optional: &["bias"],
            ..Form::plain(&["x", "weight"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let x = tensors.get("x")?;
        let shape = output_shape(options, &x, &tensors.get("weight")?)?;
        Ok(vec![TensorSpec::contiguous(x.dtype(), &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (x, weight, y) = (on.get("x")?, on.get("weight")?, on.get("y")?);
        let (windows, groups) = read(options, &weight)?;
        let new = if options.name == CONV {
            Self::new
        } else {
            Self::transposed
        };
        let conv = on.optional(
            new(&windows, groups, x, weight, y)?,
            "bias",
            Self::with_bias,
        )?;
        Ok(match options.choice("activation", ACTIVATIONS)? {
            Some(activation) => conv.with_activation(activation).into(),
            None => conv.into(),
        })
    }

    of_variant!(Conv);

    fn options(&self) -> Option<Options> {
        let name = if self.is_transposed() {
            TRANSPOSED
        } else {
            CONV
        };
        let options = write(name, self.windows(), self.output_padding(), self.groups());
        let activation = word(ACTIVATIONS, self.activation())?;
        Some(options.with_if(self.activation().is_some(), "activation", activation))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        Ok(vec![bound::allowed(problem, self)?])
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        Ok(bound::limit(problem, self))
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        Ok(Suspect::reduced_precision(self.y().dtype()))
    }

    fn products(&self) -> u64 {
        let narrow = if self.is_transposed() {
            self.x()
        } else {
            self.y()
        };
        let per_element: usize = self.weight().shape()[1..].iter().product();
        (narrow.layout().len() as u64).saturating_mul(per_element as u64)
    }
}
