//! Faults that need large tensors. The data is made on the device, so a GPU takes little time.

use compute_core::DType::{BF16, F16, F32};
use compute_core::op::{Fill, Norm, NormKind, StridedCopy};
use compute_core::{Buffer, DType, Device, Layout, Result, TensorSpec};

use crate::{assert_close, decode, encode, layer_norm, matmul, run, spec, varied};

/// A buffer that holds `pattern`, `times` over.
fn repeated(device: &Device, dtype: DType, pattern: &[f64], times: usize) -> Result<Buffer> {
    let op = StridedCopy::new(
        spec(dtype, &[pattern.len()]),
        spec(dtype, &[times, pattern.len()]),
    )?;
    let pattern = device.upload(&encode(dtype, pattern))?;
    Ok(device.run_new(&op.into(), &[&pattern])?.remove(0))
}

fn read(buffer: &Buffer, dtype: DType, start: usize, len: usize) -> Result<Vec<f64>> {
    let mut bytes = vec![0u8; len * dtype.size()];
    buffer.read(start * dtype.size(), &mut bytes)?;
    Ok(decode(dtype, &bytes))
}

/// Gives some rows of `x` values of their own, and compares them with those rows run alone.
fn check_rows(device: &Device, x: &Buffer, rows: TensorSpec, chosen: [usize; 3]) -> Result<()> {
    let (width, stride) = (rows.shape()[1], rows.layout().strides()[0].unsigned_abs());
    let values = varied(3 * width);
    for (row, values) in chosen.iter().zip(values.chunks(width)) {
        x.write(row * stride * F16.size(), &encode(F16, values))?;
    }
    let y = device.alloc(x.size())?;
    device.run(
        &Norm::new(NormKind::Layer, 1e-5, rows, rows)?.into(),
        &[x],
        &[&y],
    )?;
    for (row, values) in chosen.iter().zip(values.chunks(width)) {
        let alone = run(device, layer_norm(spec(F16, &[width]))?, &[values])?;
        assert_close(&read(&y, F16, row * stride, width)?, &alone, 2e-3);
    }
    Ok(())
}

/// It needs 16 GiB.
pub fn offsets_wrap_at_2_to_the_31_or_32(device: &Device) -> Result<()> {
    let rows = (1 << 20) + 1;
    let x = repeated(device, F16, &[1.0, -1.0].repeat(2048), rows)?;
    check_rows(device, &x, spec(F16, &[rows, 4096]), [0, 1 << 19, 1 << 20])
}

/// Three rows that reach past element 2^31 and byte 2^32. A host backs only the pages in use.
pub fn offsets_wrap_between_distant_rows(device: &Device) -> Result<()> {
    let rows = TensorSpec::new(F16, Layout::new(0, &[3, 4096], &[1 << 30, 1])?);
    check_rows(device, &device.alloc(rows.buffer_size())?, rows, [0, 1, 2])
}

pub fn grid_limits_the_rows(device: &Device) -> Result<()> {
    // 2^23 + 1 is 3 times an odd number, so no power of two of rows repeats the pattern.
    let (rows, pattern) = ((1 << 23) + 1, varied(9));
    let x = repeated(device, BF16, &pattern, rows / 3)?;
    let y = device.run_new(&layer_norm(spec(BF16, &[rows, 3]))?.into(), &[&x])?;
    let chunk = run(device, layer_norm(spec(BF16, &[3, 3]))?, &[&pattern])?;
    let expected = repeated(device, BF16, &chunk, rows / 3)?;
    assert!(y[0].to_vec::<u8>()? == expected.to_vec::<u8>()?);
    Ok(())
}

fn tall_product(device: &Device, width: usize) -> Result<()> {
    let (a, b) = (spec(F32, &[600_000, width]), spec(F32, &[width, width]));
    let filled = |value: usize, y| device.run_new(&Fill::new(value as f64, y)?.into(), &[]);
    let y = device.run_new(
        &matmul(a, b)?.into(),
        &[&filled(1, a)?[0], &filled(1, b)?[0]],
    )?;
    assert!(y[0].to_vec::<u8>()? == filled(width, a)?[0].to_vec::<u8>()?);
    Ok(())
}

pub fn vendor_gemm_wrong_on_tall_matrices(device: &Device) -> Result<()> {
    tall_product(device, 64)
}

pub fn vendor_gemm_wrong_on_tall_narrow_matrices(device: &Device) -> Result<()> {
    tall_product(device, 12)
}
