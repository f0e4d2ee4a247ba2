//! Measures a device's rates, in a few milliseconds whatever its speed. Times are in seconds.

use std::time::Instant;

use compute_core::{DType, Device, Error, Result};

use super::model::{Link, Rates, steps};
use crate::host::Kind;
use crate::ops::MatmulOptions;
use crate::tensor::{Tensor, host_vec};

/// A probe grows until it takes this long, so that starting threads or a kernel is a small part.
const LONG_ENOUGH: f64 = 200e-6;
/// The sides of the square operands that a probe goes through.
const SIDES: [usize; 6] = [64, 128, 256, 512, 1024, 2048];

/// The compute rates of `kind` on `device`, with no link.
pub(super) fn rates(device: &Device, kind: Kind, dtype: DType) -> Result<Rates> {
    let kind = match kind {
        // One call's alpha of 0 must not make its whole class look free.
        Kind::Matmul(settings) => {
            let plain = MatmulOptions::<()>::new().precision(settings.precision);
            Kind::Matmul(plain.settings)
        }
        other => other,
    };
    let square = |side| Tensor::full(device, dtype, &[side, side], 1.0);
    let per_step = per_unit(|side| {
        let (x, y) = (square(side)?, square(side)?);
        let b = matches!(kind, Kind::Matmul(_)).then(|| x.spec());
        let op = kind.op([Some(x.spec()), b, None], y.spec())?;
        let inputs = &[x.buffer(); 2][..op.inputs().len()];
        let time = best_on(device, || device.run(&op, inputs, &[y.buffer()]))?;
        Ok((time, steps(&op)))
    })?;
    let per_byte = per_unit(|side| {
        let (x, y) = (square(side)?, square(side)?);
        let bytes = 2 * x.buffer().size();
        Ok((best_on(device, || x.copy_into(&y))?, bytes as f64))
    })?;
    Ok(Rates {
        per_step,
        per_byte,
        link: Link::default(),
    })
}

/// The costs of reaching `device` from ordinary host memory.
pub(super) fn link(device: &Device) -> Result<Link> {
    let round_trip = best(|| {
        let x = Tensor::from_slice(device, &[1.0f32; 16], &[16])?;
        x.copy()?.to_bytes().map(drop)
    })?;
    let per_byte = |is_upload: bool| {
        per_unit(|side| {
            let mut bytes = host_vec::<u8>(side * side * size_of::<f32>())?;
            bytes.fill(1);
            let buffer = device.alloc(bytes.len())?;
            let time = best(|| match is_upload {
                true => buffer.write(0, &bytes).and_then(|()| device.synchronize()),
                false => buffer.read(0, &mut bytes),
            })?;
            Ok((time, bytes.len() as f64))
        })
    };
    Ok(Link {
        round_trip,
        per_byte_up: per_byte(true)?,
        per_byte_down: per_byte(false)?,
    })
}

/// The least time for a unit of work, where `measure` gives the time and the units at one side.
fn per_unit(mut measure: impl FnMut(usize) -> Result<(f64, f64)>) -> Result<f64> {
    let mut least = f64::INFINITY;
    for side in SIDES {
        let (time, units) = match measure(side) {
            Err(Error::OutOfMemory { .. }) if least.is_finite() => break,
            measured => measured?,
        };
        // A clock too coarse to see the work must not make it free.
        least = least.min(time.max(1e-7) / units);
        if time >= LONG_ENOUGH {
            break;
        }
    }
    Ok(least)
}

fn best_on(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    best(|| work().and_then(|()| device.synchronize()))
}

/// The best of three, of which the first also warms up.
fn best(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}
