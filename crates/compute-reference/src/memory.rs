//! Operands as sequences of elements in row-major order.

use compute_core::op::Operand;
use compute_core::{Call, DType, Result, Scalar};

use crate::error::exhausted;

pub(crate) type HostCall<'a> = Call<'a, Vec<u8>>;

/// Fails cleanly, since a small broadcast view can stand for more than memory holds.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(items.len())
        .map_err(|_| exhausted(items.len() * size_of::<T>()))?;
    all.extend(items);
    Ok(all)
}

/// The bytes of each element of `operand`.
pub(crate) fn elements<'a>(
    storage: &'a [u8],
    operand: &Operand,
) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
    elements_from(storage, operand, 0)
}

pub(crate) fn elements_from<'a>(
    storage: &'a [u8],
    operand: &Operand,
    first: usize,
) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
    let size = operand.dtype().size();
    let positions = operand.layout().offsets().skip(first);
    positions.map(move |position| &storage[position * size..][..size])
}

pub(crate) fn scalars<'a>(
    storage: &'a [u8],
    operand: &Operand,
) -> impl ExactSizeIterator<Item = Scalar> + use<'a> {
    let dtype = operand.dtype();
    elements(storage, operand).map(move |bytes| scalar(dtype, bytes))
}

fn scalar(dtype: DType, bytes: &[u8]) -> Scalar {
    Scalar::from_bytes(dtype, bytes).expect("an element is whole")
}

pub(crate) fn floats<'a>(
    call: &HostCall<'a>,
    input: &Operand,
) -> impl ExactSizeIterator<Item = f64> + use<'a> {
    floats_from(call, input, 0)
}

pub(crate) fn floats_from<'a>(
    call: &HostCall<'a>,
    input: &Operand,
    first: usize,
) -> impl ExactSizeIterator<Item = f64> + use<'a> {
    let dtype = input.dtype();
    elements_from(call.input(input), input, first).map(move |bytes| scalar(dtype, bytes).to_f64())
}

pub(crate) fn integers<'a>(
    call: &HostCall<'a>,
    input: &Operand,
) -> impl ExactSizeIterator<Item = i64> + use<'a> {
    scalars(call.input(input), input).map(Scalar::to_i64)
}

/// A weight or bias, or `absent` for each of `width` columns.
pub(crate) fn parameter(
    call: &HostCall<'_>,
    input: Option<&Operand>,
    width: usize,
    absent: f64,
) -> Result<Vec<f64>> {
    match input {
        Some(input) => collect(floats(call, input)),
        None => collect(std::iter::repeat_n(absent, width)),
    }
}

/// Stores the leading bytes of each item as an element of `output`.
pub(crate) fn store_elements(
    call: &mut HostCall<'_>,
    output: &Operand,
    items: impl IntoIterator<Item = impl AsRef<[u8]>>,
) {
    store_elements_from(call, output, 0, items);
}

pub(crate) fn store_elements_from(
    call: &mut HostCall<'_>,
    output: &Operand,
    first: usize,
    items: impl IntoIterator<Item = impl AsRef<[u8]>>,
) {
    let (storage, size) = (call.output(output), output.dtype().size());
    for (position, item) in output.layout().offsets().skip(first).zip(items) {
        storage[position * size..][..size].copy_from_slice(&item.as_ref()[..size]);
    }
}

/// Stores the low bits of each value.
pub(crate) fn store_wrapped(
    call: &mut HostCall<'_>,
    output: &Operand,
    values: impl IntoIterator<Item = i64>,
) {
    store_elements(call, output, values.into_iter().map(i64::to_le_bytes));
}

/// Rounds each value to the dtype of `output`, and stores it.
pub(crate) fn store(
    call: &mut HostCall<'_>,
    output: &Operand,
    values: impl IntoIterator<Item = impl Into<Scalar>>,
) {
    store_from(call, output, 0, values);
}

pub(crate) fn store_from(
    call: &mut HostCall<'_>,
    output: &Operand,
    first: usize,
    values: impl IntoIterator<Item = impl Into<Scalar>>,
) {
    let rounded = values.into_iter();
    let rounded = rounded.map(|value| value.into().to_bytes(output.dtype()));
    store_elements_from(call, output, first, rounded);
}
