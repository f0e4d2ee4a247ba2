//! Makes sure that what was timed was the right computation. The contract itself is `check`'s job.

use compute_core::op::{ActivationRounding, Operand, Precision};
use compute_core::{Buffer, Op, Result, Scalar};

use super::timing::Operands;
use super::workload::{Request, Workload};

/// The relative error of the last slice of the results, if it is too large to be rounding.
pub fn excess_error(
    workload: &Workload,
    request: &Request<'_>,
    operands: &Operands,
) -> Result<Option<f64>> {
    let slice = workload.one_slice(request)?;
    let reference = compute_reference::device();
    let inputs = (slice.inputs().iter().zip(&operands.inputs))
        .map(|(input, buffer)| reference.upload(&last_bytes(input, buffer)?))
        .collect::<Result<Vec<_>>>()?;
    let expected = reference.run_new(&slice, &inputs.iter().collect::<Vec<_>>())?;

    let y = &slice.outputs()[0];
    let (mut error, mut size) = (0.0, 0.0);
    for (got, expected) in values(y, &operands.outputs[0])?
        .into_iter()
        .zip(values(y, &expected[0])?)
    {
        // Some functions are undefined for half of the random inputs.
        if !expected.is_finite() && (got == expected || got.is_nan() && expected.is_nan()) {
            continue;
        }
        error += (got - expected).powi(2);
        size += expected.powi(2);
    }
    let relative = (error / size.max(f64::MIN_POSITIVE)).sqrt();
    let coarse = y.dtype().is_half()
        || matches!(&slice, Op::QuantizedMatmul(op) if op.rounding() != ActivationRounding::None)
        || matches!(&slice, Op::Matmul(op) if op.precision() == Precision::Tf32);
    let within = relative <= if coarse { 2e-2 } else { 1e-3 };
    Ok((!within).then_some(relative))
}

fn last_bytes(operand: &Operand, buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = vec![0; operand.buffer_size()];
    buffer.read(buffer.size() - bytes.len(), &mut bytes)?;
    Ok(bytes)
}

fn values(operand: &Operand, buffer: &Buffer) -> Result<Vec<f64>> {
    let dtype = operand.dtype();
    let bytes = last_bytes(operand, buffer)?;
    let elements = bytes
        .chunks(dtype.size())
        .filter_map(|bytes| Scalar::from_bytes(dtype, bytes));
    Ok(elements.map(Scalar::to_f64).collect())
}
