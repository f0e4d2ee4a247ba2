use compute_core::op::Interpolation;
pub(super) use compute_core::op::Upsample;
use compute_core::{DType, Op, Result, TensorSpec};

use super::{pool, window};
use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::{Options, wrong};
use crate::oracle::{self, evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;

const NEAREST: &str = "upsample_nearest";
const LINEAR: &str = "upsample_linear";

impl Family for Upsample {
    fn members() -> Vec<Member> {
        vec![
            Member::new(NEAREST, DType::ALL, 1),
            Member::new(LINEAR, DType::FLOATS, 2),
        ]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let mut shape = source.planes_shape();
        source.input(
            "x",
            source.dtype,
            &shape,
            if name == NEAREST {
                &[Values::Bits]
            } else {
                pool::VALUES
            },
        )?;
        let factors: Vec<f64> = shape[2..]
            .iter()
            .map(|_| source.pick(&[2.0, 2.0, 1.0, 3.0, 1.7, 0.5, 0.3]))
            .collect();
        for (len, factor) in shape[2..].iter_mut().zip(&factors) {
            *len = ((*len as f64 * factor) as usize).max(1);
        }
        source.output("y", source.dtype, &shape, None)?;
        let options = Options::new(name).with("size", &shape[2..]);
        Ok(match source.draw(0..3) {
            1 if name == LINEAR => options.with("align_corners", true),
            2 if name == LINEAR => options.with("factors", factors),
            _ => options,
        })
    }

    fn form(options: &Options) -> Result<Form> {
        let options: &[_] = if options.name == NEAREST {
            &["size"]
        } else {
            &["size", "align_corners", "factors"]
        };
        Ok(Form {
            options,
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (x, size) = (tensors.get("x")?, options.get::<Vec<usize>>("size")?);
        let Some(leading) = x.shape().get(..2) else {
            return Err(wrong(format!(
                "`x`, {x}, has no spatial axis for the option `size`"
            )));
        };
        Ok(vec![TensorSpec::contiguous(
            x.dtype(),
            &[leading, &size].concat(),
        )?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let interpolation = match options.get_or("align_corners", false)? {
            _ if options.name == NEAREST => Interpolation::Nearest,
            false => Interpolation::Linear,
            true => Interpolation::LinearAligned,
        };
        let op = Self::new(interpolation, on.get("x")?, on.get("y")?)?;
        Ok(match options.get_or::<Option<Vec<f64>>>("factors", None)? {
            Some(factors) => op.with_factors(&factors)?.into(),
            None => op.into(),
        })
    }

    of_variant!(Upsample);

    fn options(&self) -> Option<Options> {
        let options = match self.interpolation() {
            Interpolation::Nearest => Options::new(NEAREST),
            Interpolation::Linear => Options::new(LINEAR),
            Interpolation::LinearAligned => Options::new(LINEAR).with("align_corners", true),
            _ => return None,
        };
        let options = options.with("size", window::spatial(self.y()));
        Some(options.with_if(self.factors().is_some(), "factors", self.factors()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if self.interpolation() == Interpolation::Nearest {
            return oracle::same_bits(self, problem);
        }
        let mut exact = Self::new(
            self.interpolation(),
            wide(self.x().shape())?,
            wide(self.y().shape())?,
        )?;
        if let Some(factors) = self.factors() {
            exact = exact.with_factors(factors)?;
        }
        let (x, arithmetic) = (
            problem.input(self.x()).values(),
            Arithmetic(self.x().dtype()),
        );
        let y = evaluate(exact.clone(), &[&x])?;
        let sizes = evaluate(exact, &[&x.into_iter().map(magnitude).collect::<Vec<_>>()])?;
        let allowed = |(y, size): (f64, f64)| match y.is_finite() {
            true => arithmetic.within(y, 8.0 * arithmetic.roundoff() * size),
            // An infinity that has a weight of 0 makes NaN, unless a kernel leaves it out.
            false => Allowed::NotFinite,
        };
        Ok(vec![y.into_iter().zip(sizes).map(allowed).collect()])
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(self.y().dtype());
        if self.interpolation() != Interpolation::Nearest && self.factors().is_none() {
            let other = self.interpolation() == Interpolation::Linear;
            suspects.push(Suspect::option(
                "the other rule for the corners",
                "align_corners",
                other,
            ));
        }
        Ok(suspects)
    }
}
