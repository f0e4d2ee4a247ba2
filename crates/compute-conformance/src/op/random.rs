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

const NAMES: [&str; 2] = ["uniform", "normal"];

/// The error of a normal value in f32, in standard deviations.
const NORMAL_ERROR: f64 = 1e-5;

impl Family for Random {
    fn members() -> Vec<Member> {
        NAMES.map(|name| Member::new(name, DType::FLOATS, 1)).into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (options, [seed, first_block]) = generate(name, source)?;
        Ok(options.with("seed", seed).with("first_block", first_block))
    }

    fn form(options: &Options) -> Result<Form> {
        Ok(Form {
            options: if is_uniform(&options.name) {
                &["low", "high", "seed", "first_block", "dtype", "shape"]
            } else {
                &["mean", "deviation", "seed", "first_block", "dtype", "shape"]
            },
            ..Form::plain(&[], &["y"])
        })
    }

    fn results(options: &Options, _: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![result(options)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let distribution = distribution(options)?;
        let (seed, first_block) = (options.get("seed")?, options.get_or("first_block", 0)?);
        Ok(Self::new(distribution, seed, first_block, on.get("y")?)?.into())
    }

    of_variant!(Random);

    fn options(&self) -> Option<Options> {
        let options = options(NAMES, self.distribution(), self.y())?;
        let options = options.with("seed", self.seed());
        Some(options.with("first_block", self.first_block()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let mut bounds = oracle::same_bits(self, problem)?;
        loosen(self.distribution(), self.y().dtype(), &mut bounds[0]);
        Ok(bounds)
    }
}

pub(super) fn is_uniform(name: &str) -> bool {
    name.ends_with("uniform")
}

/// Adds `y`, and gives a distribution's options with a seed and a first block.
pub(super) fn generate(name: &'static str, source: &mut Source<'_>) -> Result<(Options, [u64; 2])> {
    let options = Options::new(name);
    let options = if is_uniform(name) {
        let ranges = [
            (0.0, 1.0),
            (-1.0, 1.0),
            (-0.3, 0.7),
            (100.0, 101.0),
            (-3e4, 1e-3),
        ];
        let (low, high) = source.pick(&ranges);
        options.with("low", low).with("high", high)
    } else {
        let curves = [(0.0, 1.0), (0.0, 0.02), (-3.5, 7.0), (1e3, 0.1), (2.0, 0.0)];
        let (mean, deviation) = source.pick(&curves);
        options.with("mean", mean).with("deviation", deviation)
    };
    let seed = source.draw(prop_oneof![0..4u64, any::<u64>()]);
    // The counter carries into its second word, and wraps.
    let first_block = source.pick(&[0, 0, 12345, u64::from(u32::MAX) - 2, u64::MAX - 2]);
    let (dtype, shape) = (source.dtype, source.any_shape());
    source.output("y", dtype, &shape, None)?;
    Ok((options, [seed, first_block]))
}

pub(super) fn result(options: &Options) -> Result<TensorSpec> {
    let shape: Vec<usize> = options.get("shape")?;
    TensorSpec::contiguous(options.dtype("dtype")?, &shape)
}

pub(super) fn distribution(options: &Options) -> Result<Distribution> {
    Ok(if is_uniform(&options.name) {
        let (low, high) = (options.get("low")?, options.get("high")?);
        Distribution::Uniform { low, high }
    } else {
        let (mean, deviation) = (options.get("mean")?, options.get("deviation")?);
        Distribution::Normal { mean, deviation }
    })
}

/// The options of `distribution` and `y`, under a family's name for uniform or for normal values.
pub(super) fn options(
    [uniform, normal]: [&str; 2],
    distribution: Distribution,
    y: &TensorSpec,
) -> Option<Options> {
    let options = match distribution {
        Distribution::Uniform { low, high } => {
            Options::new(uniform).with("low", low).with("high", high)
        }
        Distribution::Normal { mean, deviation } => Options::new(normal)
            .with("mean", mean)
            .with("deviation", deviation),
        _ => return None,
    };
    Some(
        options
            .with("dtype", y.dtype().name())
            .with("shape", y.shape()),
    )
}

/// Turns the reference's bits into a bound, where the values are normal ones.
pub(super) fn loosen(distribution: Distribution, dtype: DType, allowed: &mut [Allowed]) {
    let Distribution::Normal { deviation, .. } = distribution else {
        return;
    };
    let arithmetic = Arithmetic(dtype);
    for element in allowed {
        if let Allowed::Bits(bits) = *element {
            let value = scalar(dtype, &bits).to_f64();
            let bound = arithmetic.scaled(NORMAL_ERROR) * deviation + 2.0 * arithmetic.ulp(value);
            *element = arithmetic.within(value, bound);
        }
    }
}
