//! Makes sure that what was timed was the right computation. The contract itself is `check`'s job.

use compute_core::op::{ActivationRounding, Precision, StridedCopy};
use compute_core::{Buffer, Op, Result, Scalar, TensorSpec};

use super::timing::Operands;
use super::workload::{Request, Workload};

/// The relative error of the last slice of the results, if it is too large to be rounding.
pub fn excess_error(
    workload: &Workload,
    request: &Request<'_>,
    op: &Op,
    operands: &Operands,
) -> Result<Option<f64>> {
    let slice = workload.one_slice(request)?;
    let reference = compute_reference::device();
    let inputs = (op.inputs().iter().zip(slice.inputs()).zip(&operands.inputs))
        .map(|((whole, part), buffer)| reference.upload(&last_slice(whole, part, buffer)?))
        .collect::<Result<Vec<_>>>()?;
    let expected = reference.run_new(&slice, &inputs.iter().collect::<Vec<_>>())?;

    let y = &slice.outputs()[0];
    let (mut error, mut size) = (0.0, 0.0);
    let got = last_slice(&op.outputs()[0], y, &operands.outputs[0])?;
    for (got, expected) in values(y, &got).zip(values(y, &expected[0].to_vec()?)) {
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

/// The bytes of a buffer in which `part` is the last corner of `whole`.
fn last_slice(whole: &TensorSpec, part: &TensorSpec, buffer: &Buffer) -> Result<Vec<u8>> {
    let (mut from, mut to) = (*whole.layout(), *part.layout());
    for (axis, &size) in part.shape().iter().enumerate() {
        let len = if to.strides()[axis] == 0 { 1 } else { size };
        (from, to) = (
            from.narrow(axis, whole.shape()[axis] - len, len)?,
            to.narrow(axis, 0, len)?,
        );
    }
    let [from, to] = [from, to].map(|layout| TensorSpec::new(whole.dtype(), layout));
    let copy = buffer.device().alloc(part.buffer_size())?;
    buffer
        .device()
        .run(&StridedCopy::new(from, to)?.into(), &[buffer], &[&copy])?;
    copy.to_vec()
}

fn values(spec: &TensorSpec, bytes: &[u8]) -> impl Iterator<Item = f64> {
    let elements = bytes.chunks(spec.dtype().size());
    elements
        .filter_map(|bytes| Scalar::from_bytes(spec.dtype(), bytes))
        .map(Scalar::to_f64)
}
