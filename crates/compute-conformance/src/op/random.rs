use compute_core::op::{Distribution, Random};
use compute_core::{Result, TensorSpec};
use proptest::prelude::*;

use crate::contract::{Allowed, Arithmetic};
use crate::generate::Source;
use crate::options::Options;
use crate::tensor::scalar;
use crate::{Case, oracle};

/// The error of a normal value in f32, in standard deviations.
const NORMAL_ERROR: f64 = 1e-5;

pub(super) fn generate(source: &mut Source<'_>, uniform: bool) -> Result<Options> {
    let distribution = if uniform {
        let ranges = [
            (0.0, 1.0),
            (-1.0, 1.0),
            (-0.3, 0.7),
            (100.0, 101.0),
            (-3e4, 1e-3),
        ];
        let (low, high) = source.pick(&ranges);
        Distribution::Uniform { low, high }
    } else {
        let curves = [(0.0, 1.0), (0.0, 0.02), (-3.5, 7.0), (1e3, 0.1), (2.0, 0.0)];
        let (mean, deviation) = source.pick(&curves);
        Distribution::Normal { mean, deviation }
    };
    let seed = source.draw(prop_oneof![0..4u64, any::<u64>()]);
    // The counter carries into its second word, and wraps.
    let first_block = source.pick(&[0, 0, 12345, u64::from(u32::MAX) - 2, u64::MAX - 2]);
    let (dtype, shape) = (source.dtype, source.any_shape());
    source.output("y", dtype, &shape, None)?;
    let y = TensorSpec::contiguous(dtype, &shape)?;
    Options::of(&Random::new(distribution, seed, first_block, y)?.into())
}

pub(super) fn allowed(case: &Case, op: &Random) -> Result<Vec<Allowed>> {
    let mut allowed = oracle::same_bits(case)?;
    let Distribution::Normal { deviation, .. } = op.distribution() else {
        return Ok(allowed);
    };
    let arithmetic = Arithmetic(op.y().dtype());
    for element in &mut allowed {
        if let Allowed::Bits(bits) = *element {
            let value = scalar(op.y().dtype(), &bits).to_f64();
            let bound = arithmetic.scaled(NORMAL_ERROR) * deviation + 2.0 * arithmetic.ulp(value);
            *element = arithmetic.within(value, bound);
        }
    }
    Ok(allowed)
}
