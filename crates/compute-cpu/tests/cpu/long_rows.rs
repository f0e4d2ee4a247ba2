//! Rows that are worked on in pieces: those too long to copy whole, and those taken side by side.

use compute_conformance::Case;
use compute_core::op::{Norm, NormKind, Operand, Softmax};
use compute_core::{DType, Op, Result, Scalar};

use crate::support::Order::{Columns, Rows, Scattered};
use crate::support::{devices, spec};

const WIDTH: usize = (1 << 18) + 77;

/// Checks `op` against the contract, where `value` gives each position of each input.
fn check(op: impl Into<Op>, value: impl Fn(&str, usize) -> f64) -> Result<()> {
    let op = op.into();
    let encode = |input: &Operand| {
        let (dtype, mut bytes) = (input.dtype(), vec![0; input.buffer_size()]);
        for (position, element) in bytes.chunks_mut(dtype.size()).enumerate() {
            let value = Scalar::Float(value(input.name(), position));
            element.copy_from_slice(&value.to_bytes(dtype)[..dtype.size()]);
        }
        bytes
    };
    let inputs: Vec<_> = op.inputs().iter().map(encode).collect();
    let case = Case::new(op, inputs)?;
    for device in devices() {
        if let Err(failure) = case.check(&device) {
            panic!("{failure}");
        }
    }
    Ok(())
}

fn wave(position: usize) -> f64 {
    4.0 * (position as f64 * 0.7).sin()
}

#[test]
fn softmax_keeps_the_contract() -> Result<()> {
    for (dtype, order) in [
        (DType::BF16, Rows),
        (DType::F32, Scattered),
        (DType::F64, Scattered),
    ] {
        let x = spec(dtype, &[2, WIDTH], order);
        let op = Softmax::new(x, x)?.with_mask(spec(dtype, &[WIDTH], Rows))?;
        check(
            op.with_scale(0.5)?.with_causal(true),
            |name, at| match name {
                "mask" if at < 20_000 => f64::NEG_INFINITY,
                _ => wave(at),
            },
        )?;
    }
    let x = spec(DType::BF16, &[2, WIDTH], Rows);
    let causal = Softmax::new(x, x)?.with_causal(true);
    for special in [f64::NAN, f64::INFINITY] {
        check(causal.clone(), |_, at| {
            if at == 100_001 { special } else { wave(at) }
        })?;
    }
    check(causal, |_, _| f64::NEG_INFINITY)
}

#[test]
fn norms_keep_the_contract() -> Result<()> {
    for (dtype, order) in [
        (DType::F16, Rows),
        (DType::F32, Scattered),
        (DType::F64, Scattered),
    ] {
        let (x, row) = (
            spec(dtype, &[2, WIDTH], order),
            spec(dtype, &[WIDTH], order),
        );
        let op = Norm::new(NormKind::Layer, 1e-5, x, x)?.with_residual(x, x)?;
        // The first values mislead about the mean.
        check(
            op.with_weight(row)?.with_bias(row)?,
            |name, at| match name {
                "x" if at % WIDTH > 200 => 1000.0 + wave(at),
                _ => wave(at + name.len()),
            },
        )?;
    }
    let x = spec(DType::BF16, &[2, WIDTH], Rows);
    let rms = Norm::new(NormKind::Rms, 1e-5, x, x)?;
    check(rms.clone(), |_, at| 1e29 * wave(at))?;
    check(rms, |_, at| {
        if at == 100_001 {
            f64::INFINITY
        } else {
            wave(at)
        }
    })
}

#[test]
fn rows_side_by_side_keep_the_contract() -> Result<()> {
    for (dtype, shape) in [
        (DType::F32, [3, 40_000]),
        (DType::F64, [600, 70]),
        (DType::BF16, [70, 300]),
        (DType::F32, [900, 5]),
    ] {
        let x = spec(dtype, &shape, Columns);
        let softmax = Softmax::new(x, x)?.with_mask(x)?;
        check(softmax.clone(), |name, at| match name {
            "mask" if at % 7 == 3 => f64::NEG_INFINITY,
            _ => 20.0 * wave(at),
        })?;
        check(softmax.clone(), |name, at| match name {
            "mask" if at % shape[0] == 1 => f64::NEG_INFINITY,
            _ => wave(at),
        })?;
        for kind in [NormKind::Layer, NormKind::Rms] {
            let norm = Norm::new(kind, 1e-5, x, x)?;
            // A far mean, a first value that misleads about it, a constant row, and huge values.
            check(norm.clone(), |_, at| 1e6 + wave(at))?;
            check(norm.clone(), |_, at| if at < 2 { 1e9 } else { wave(at) })?;
            check(norm.clone(), |_, at| 0.1 * (at % shape[0]) as f64)?;
            check(norm.clone(), |_, at| 1e29 * wave(at))?;
            check(
                norm,
                |_, at| if at == 1001 { f64::INFINITY } else { wave(at) },
            )?;
        }
        check(
            softmax,
            |_, at| if at == 1001 { f64::NAN } else { wave(at) },
        )?;
    }
    Ok(())
}
