use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction};

use crate::contract::{Allowed, Arithmetic};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::tensor::Tensor;

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Integers(4),
    Values::Exponents(-16.0, 16.0),
    Values::Bits,
    Values::SPECIAL,
];

pub(super) fn generate(source: &mut Source<'_>, function: BinaryFunction) -> Result<Options> {
    let (dtype, shape, in_place) = (source.dtype, source.any_shape(), source.one_in(4));
    for (name, rarity) in [("b", 2), ("a", 6)]
        .into_iter()
        .take(if in_place { 1 } else { 2 })
    {
        let own = if source.one_in(rarity) {
            source.collapse(&shape)
        } else {
            shape.clone()
        };
        source.input(name, dtype, &own, VALUES)?;
    }
    source.output("y", dtype, &shape, in_place.then_some(VALUES))?;
    Ok(Options::of_binary(function, in_place).expect("every family's function has options"))
}

/// Correctly rounded. For these four functions, rounding to f32 and then to f16 or bf16 is too.
pub(super) fn allowed(function: BinaryFunction, a: &Tensor, b: &Tensor) -> Result<Vec<Allowed>> {
    let (arithmetic, spec) = (Arithmetic(a.spec.dtype()), wide(a.spec.shape())?);
    let y = evaluate(
        Binary::new(function, spec, spec, spec)?,
        &[&a.values(), &b.values()],
    )?;
    Ok(y.into_iter().map(|y| arithmetic.rounded(y)).collect())
}
