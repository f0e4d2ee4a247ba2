use compute_core::{DType, Result};

use crate::contract::Allowed;
use crate::generate::{Source, Values};
use crate::options::{DTypeName, Options};
use crate::tensor::scalar;
use crate::{Case, oracle};

pub(super) const VALUES: &[Values] = &[
    Values::Bits,
    Values::CastEdges,
    Values::CastEdges,
    Values::SPECIAL,
    Values::Bell(200.0),
    Values::Exponents(-30.0, 70.0),
];

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (shape, target) = (source.any_shape(), source.pick(DType::ALL));
    source.input("x", source.dtype, &shape, VALUES)?;
    source.output("y", target, &shape, None)?;
    let dtype = DTypeName(target);
    Ok(Options::Cast { dtype })
}

/// The reference's bits, except that one NaN is as good as another.
pub(super) fn allowed(case: &Case) -> Result<Vec<Allowed>> {
    let dtype = case.op().outputs()[0].dtype();
    let mut allowed = oracle::same_bits(case)?;
    for element in &mut allowed {
        if matches!(element, Allowed::Bits(bits) if scalar(dtype, bits).to_f64().is_nan()) {
            *element = Allowed::Near {
                value: f64::NAN,
                bound: 0.0,
            };
        }
    }
    Ok(allowed)
}
