//! The error of the elementary functions over the whole range of f32.

use compute_core::op::{GeluForm, Unary, UnaryFunction};
use compute_core::{Device, Element, Result, TensorSpec};
use rayon::prelude::*;

use crate::support::devices;

const BOUNDS: [(UnaryFunction, f64); 13] = [
    (UnaryFunction::Gelu(GeluForm::Erf), 8.0),
    (UnaryFunction::Gelu(GeluForm::Tanh), 8.0),
    (UnaryFunction::Exp, 4.0),
    (UnaryFunction::Tanh, 4.0),
    (UnaryFunction::Silu, 8.0),
    (UnaryFunction::Log, 4.0),
    (UnaryFunction::Sin, 4.0),
    (UnaryFunction::Cos, 4.0),
    (UnaryFunction::Erf, 4.0),
    (UnaryFunction::Sigmoid, 8.0),
    (UnaryFunction::Elu { alpha: 1.5 }, 8.0),
    (UnaryFunction::Powf { exponent: -3.0 }, 8.0),
    (UnaryFunction::Powf { exponent: 70.25 }, 8.0),
];

pub fn apply<T: Element>(device: &Device, function: UnaryFunction, x: &[T]) -> Result<Vec<T>> {
    let spec = TensorSpec::contiguous(T::DTYPE, &[x.len()])?;
    let op = Unary::new(function, spec, spec)?.into();
    device.run_new(&op, &[&device.upload(x)?])?[0].to_vec()
}

fn ulps(got: f32, exact: f64) -> f64 {
    let least_normal = f64::from(f32::MIN_POSITIVE);
    let flushed = got == 0.0 && exact.abs() < least_normal;
    let special = got.is_nan() && exact.is_nan() || got.is_infinite() && got == exact as f32;
    if flushed || special {
        return 0.0;
    }
    let binade = f64::from_bits(exact.abs().max(least_normal).to_bits() >> 52 << 52);
    let error = (f64::from(got) - exact).abs() / (binade * f64::from(f32::EPSILON));
    if error.is_nan() { f64::INFINITY } else { error }
}

/// The worst error of each device, and the argument that gave it, over every `step`th f32.
fn worst(devices: &[Device], function: UnaryFunction, step: usize) -> Vec<(f64, f32)> {
    const CHUNK: u64 = 1 << 13;
    let worse = |a: (f64, f32), b: (f64, f32)| if b.0 > a.0 { b } else { a };
    let span = CHUNK * step as u64;
    let in_chunk = |chunk: u64| -> Vec<_> {
        let bits = (chunk * span..((chunk + 1) * span).min(1 << 32)).step_by(step);
        let x: Vec<f32> = bits.map(|bits| f32::from_bits(bits as u32)).collect();
        let wide: Vec<f64> = x.iter().map(|&x| x.into()).collect();
        let exact = apply(&compute_reference::device(), function, &wide).unwrap();
        let on_device = |device| {
            let y = apply(device, function, &x).unwrap();
            let errors = y.iter().zip(&exact).map(|(&y, &exact)| ulps(y, exact));
            errors.zip(x.iter().copied()).fold((0.0, 0.0), worse)
        };
        devices.iter().map(on_device).collect()
    };
    let chunks = (0..(1u64 << 32).div_ceil(span)).into_par_iter();
    let merge = |a: Vec<_>, b: Vec<_>| a.into_iter().zip(b).map(|(a, b)| worse(a, b)).collect();
    chunks.map(in_chunk).reduce_with(merge).unwrap()
}

fn sweep(bounds: &[(UnaryFunction, f64)], step: usize) {
    let devices = devices();
    for &(function, bound) in bounds {
        for (device, (error, x)) in devices.iter().zip(worst(&devices, function, step)) {
            let report = format!(
                "{} on {}: {error:.2} ULP at {x:e}",
                function.name(),
                device.info().name
            );
            println!("{report}");
            assert!(error <= bound, "{report}");
        }
    }
}

#[test]
fn a_sample_of_f32_is_within_the_bounds() {
    sweep(&BOUNDS, 2039);
}

#[test]
#[ignore = "takes minutes; use --release"]
fn gelu_erf_of_every_f32_is_within_the_bound() {
    sweep(&BOUNDS[..1], 1);
}

#[test]
#[ignore = "takes minutes; use --release"]
fn gelu_tanh_of_every_f32_is_within_the_bound() {
    sweep(&BOUNDS[1..2], 1);
}

#[test]
#[ignore = "takes minutes; use --release"]
fn the_other_functions_of_every_f32_are_within_the_bounds() {
    sweep(&BOUNDS[2..], 1);
}

#[test]
fn gated_functions_have_their_limits_at_infinity() -> Result<()> {
    let gated = [BOUNDS[0].0, BOUNDS[1].0, UnaryFunction::Silu];
    for (device, function) in devices()
        .iter()
        .flat_map(|device| gated.map(|f| (device, f)))
    {
        let y = apply(
            device,
            function,
            &[f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0],
        )?;
        let bits: Vec<u32> = y.into_iter().map(f32::to_bits).collect();
        assert_eq!(
            bits,
            [f32::INFINITY, -0.0, 0.0, -0.0].map(f32::to_bits),
            "{function:?}"
        );
    }
    Ok(())
}
