//! The elementary functions of f64, which are far closer to the reference than the contract asks.

use compute_core::op::{Binary, BinaryFunction, GeluForm, UnaryFunction, philox};
use compute_core::{DType, Device, Result, TensorSpec};

use crate::support::devices;
use crate::sweep::apply;

const SPECIAL: [f64; 14] = [
    0.0,
    5e-324,
    f64::MIN_POSITIVE,
    0.5,
    1.0,
    2.0,
    3.0,
    45.553_093_477_052,
    709.78,
    745.1,
    1e300,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn fraction(seed: u64, index: u64) -> f64 {
    let [high, low, ..] = philox(seed, index);
    (f64::from(high) + f64::from(low) / 2f64.powi(32)) / 2f64.powi(32)
}

/// Even over several ranges, then any bits, then the special values, with both signs.
fn arguments() -> Vec<f64> {
    let within = |end: f64| (0..4000).map(move |index| end * fraction(end.to_bits(), index));
    let any = (0..4000).map(|index| f64::from_bits((fraction(0, index) * 2f64.powi(63)) as u64));
    let sizes = [1e-3, 1.0, 2.0, 8.0, 40.0, 750.0, 2e6]
        .into_iter()
        .flat_map(within);
    sizes
        .chain(any)
        .chain(SPECIAL)
        .flat_map(|x| [x, -x])
        .collect()
}

fn ulps(got: f64, expected: f64) -> f64 {
    if got == expected || (got.is_nan() && expected.is_nan()) {
        return 0.0;
    }
    // A gate that is subnormal has lost bits before it is multiplied, in the reference too.
    let size = expected.abs().max(1024.0 * f64::MIN_POSITIVE);
    let error = (got - expected).abs() / (size.next_up() - size);
    if error.is_nan() { f64::INFINITY } else { error }
}

#[test]
fn functions_are_within_a_few_ulp() -> Result<()> {
    use UnaryFunction::{Cos, Elu, Erf, Exp, Gelu, Log, Sigmoid, Silu, Sin, Tanh};
    let x = arguments();
    let bounds = [
        (Exp, 1.0),
        (Log, 1.0),
        (Sin, 2.0),
        (Cos, 2.0),
        (Tanh, 4.0),
        (Erf, 3.0),
        (Sigmoid, 4.0),
        (Silu, 4.0),
        (Elu { alpha: 1.5 }, 3.0),
        (Gelu(GeluForm::Erf), 8.0),
        (Gelu(GeluForm::Tanh), 8.0),
    ];
    for (function, bound) in bounds {
        let expected = apply(&compute_reference::device(), function, &x)?;
        for device in devices() {
            for ((&x, got), &expected) in x.iter().zip(apply(&device, function, &x)?).zip(&expected)
            {
                // In GELU's tail the reference rounds the argument of an exponential.
                let drift = match function {
                    Gelu(_) if x < 0.0 && expected != 0.0 => 6.0 * expected.abs().ln().abs(),
                    _ => 0.0,
                };
                let (error, name) = (ulps(got, expected), &device.info().name);
                assert!(
                    error <= bound + drift,
                    "{function:?} of {x:e} on {name}: {error} ULP"
                );
            }
        }
    }
    Ok(())
}

fn powers(device: &Device, pairs: &[[f64; 2]]) -> Result<Vec<f64>> {
    let spec = TensorSpec::contiguous(DType::F64, &[pairs.len()])?;
    let [bases, exponents] = [0, 1].map(|at| Vec::from_iter(pairs.iter().map(|pair| pair[at])));
    let op = Binary::new(BinaryFunction::Pow, spec, spec, spec)?.into();
    device.run_new(&op, &[&device.upload(&bases)?, &device.upload(&exponents)?])?[0].to_vec()
}

#[test]
fn powers_lose_an_ulp_for_each_twenty_doublings() -> Result<()> {
    let signed = || SPECIAL.into_iter().flat_map(|x| [x, -x]);
    let special = signed().flat_map(|base| signed().map(move |exponent| [base, exponent]));
    let spread = (0..).zip(arguments()).map(|(index, base)| {
        let exponent =
            (1460.0 * fraction(1, index) - 740.0) * fraction(2, index).powi(3) / base.abs().ln();
        [
            base,
            if base < 0.0 {
                exponent.round()
            } else {
                exponent
            },
        ]
    });
    let pairs: Vec<_> = special.chain(spread).collect();
    let expected = powers(&compute_reference::device(), &pairs)?;
    for device in devices() {
        for ((pair, got), &expected) in pairs.iter().zip(powers(&device, &pairs)?).zip(&expected) {
            let bound = 2.0 + expected.abs().log2().abs().min(1100.0) / 20.0;
            let is_signed_alike =
                got.is_nan() || got.is_sign_negative() == expected.is_sign_negative();
            assert!(
                ulps(got, expected) <= bound && is_signed_alike,
                "{pair:?}: {got:e}, not {expected:e}"
            );
        }
        let whole = powers(
            &device,
            &[
                [2.0, 10.0],
                [3.0, 2.0],
                [10.0, 15.0],
                [-7.0, 3.0],
                [81.0, 0.5],
            ],
        )?;
        assert_eq!(whole, [1024.0, 9.0, 1e15, -343.0, 9.0]);
    }
    Ok(())
}
