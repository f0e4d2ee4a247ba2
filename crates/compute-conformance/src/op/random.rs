use compute_core::op::Distribution;
pub(super) use compute_core::op::Random;
use compute_core::{DType, Op, Result, TensorSpec};
use proptest::prelude::*;

use crate::contract::{Allowed, Arithmetic};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::tensor::scalar;

/// The error of a normal value in f32, in standard deviations.
const NORMAL_ERROR: f64 = 1e-5;

impl Family for Random {
    fn members() -> Vec<Member> {
        ["uniform", "normal"]
            .map(|name| Member::new(name, DType::FLOATS, 1))
            .into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let options = if name == "uniform" {
            let ranges = [
                (0.0, 1.0),
                (-1.0, 1.0),
                (-0.3, 0.7),
                (100.0, 101.0),
                (-3e4, 1e-3),
            ];
            let (low, high) = source.pick(&ranges);
            Options::new(name).with("low", low).with("high", high)
        } else {
            let curves = [(0.0, 1.0), (0.0, 0.02), (-3.5, 7.0), (1e3, 0.1), (2.0, 0.0)];
            let (mean, deviation) = source.pick(&curves);
            Options::new(name)
                .with("mean", mean)
                .with("deviation", deviation)
        };
        let seed = source.draw(prop_oneof![0..4u64, any::<u64>()]);
        // The counter carries into its second word, and wraps.
        let first_block = source.pick(&[0, 0, 12345, u64::from(u32::MAX) - 2, u64::MAX - 2]);
        let (dtype, shape) = (source.dtype, source.any_shape());
        source.output("y", dtype, &shape, None)?;
        Ok(options.with("seed", seed).with("first_block", first_block))
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: match options.name.as_str() {
                "uniform" => &["low", "high", "seed", "first_block", "dtype", "shape"],
                _ => &["mean", "deviation", "seed", "first_block", "dtype", "shape"],
            },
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
        let distribution = match options.name.as_str() {
            "uniform" => Distribution::Uniform {
                low: options.get("low")?,
                high: options.get("high")?,
            },
            _ => Distribution::Normal {
                mean: options.get("mean")?,
                deviation: options.get("deviation")?,
            },
        };
        let (seed, first_block) = (options.get("seed")?, options.get_or("first_block", 0)?);
        Ok(Self::new(distribution, seed, first_block, on.get("y")?)?.into())
    }

    of_variant!(Random);

    fn options(&self) -> Option<Options> {
        let options = match self.distribution() {
            Distribution::Uniform { low, high } => {
                Options::new("uniform").with("low", low).with("high", high)
            }
            Distribution::Normal { mean, deviation } => Options::new("normal")
                .with("mean", mean)
                .with("deviation", deviation),
            _ => return None,
        };
        let options = options
            .with("seed", self.seed())
            .with("first_block", self.first_block());
        Some(
            options
                .with("dtype", self.y().dtype().name())
                .with("shape", self.y().shape()),
        )
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let mut allowed = oracle::same_bits(self, problem)?;
        let Distribution::Normal { deviation, .. } = self.distribution() else {
            return Ok(allowed);
        };
        let arithmetic = Arithmetic(self.y().dtype());
        for element in &mut allowed[0] {
            if let Allowed::Bits(bits) = *element {
                let value = scalar(self.y().dtype(), &bits).to_f64();
                let bound =
                    arithmetic.scaled(NORMAL_ERROR) * deviation + 2.0 * arithmetic.ulp(value);
                *element = arithmetic.within(value, bound);
            }
        }
        Ok(allowed)
    }
}
