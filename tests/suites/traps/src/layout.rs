//! Faults in shapes, strides and offsets.

use compute_core::DType::{F16, F32};
use compute_core::op::{GeluForm, Unary, UnaryFunction};
use compute_core::{DType, Device, Layout, Result, TensorSpec};

use crate::{assert_close, layer_norm, matmul, run, spec, varied};

pub fn misaligned_vector_loads(device: &Device) -> Result<()> {
    let gelu = UnaryFunction::Gelu(GeluForm::Erf);
    for (dtype, tolerance) in [(F32, 1e-5), (F16, 2e-3)] {
        for width in [768, 769] {
            let (aligned, x) = (spec(dtype, &[3, width]), varied(3 * width + 1));
            let layout = Layout::new(1, aligned.shape(), aligned.layout().strides())?;
            let view = TensorSpec::new(dtype, layout);

            let expected = run(device, Unary::new(gelu, aligned, aligned)?, &[&x[1..]])?;
            let got = run(device, Unary::new(gelu, view, aligned)?, &[&x])?;
            assert_close(&got, &expected, tolerance);

            let expected = run(device, layer_norm(aligned)?, &[&x[1..]])?;
            assert_close(
                &run(device, layer_norm(view)?, &[&x])?,
                &expected,
                tolerance,
            );
        }
    }
    Ok(())
}

pub fn broadcast_batch(device: &Device) -> Result<()> {
    let (one, many) = (spec(F32, &[1, 32, 32]), spec(F32, &[32, 32, 32]));
    let ones = vec![1.0; 32 * 32 * 32];
    let y = run(device, matmul(one, many)?, &[&ones[..32 * 32], &ones])?;
    assert_close(&y, &vec![32.0; ones.len()], 0.0);
    Ok(())
}

pub fn row_stride_wider_than_the_row(device: &Device) -> Result<()> {
    let (tokens, width) = (20, 16);
    let (qkv, weight) = (varied(tokens * 3 * width), varied(width * width));
    let keys = Layout::contiguous(&[tokens, 3 * width])?.narrow(1, width, width)?;
    let copied: Vec<f64> = keys.offsets().map(|position| qkv[position]).collect();
    let square = spec(F32, &[width, width]);
    let expected = run(
        device,
        matmul(spec(F32, keys.shape()), square)?,
        &[&copied, &weight],
    )?;
    let got = run(
        device,
        matmul(TensorSpec::new(F32, keys), square)?,
        &[&qkv, &weight],
    )?;
    assert_close(&got, &expected, 1e-4);
    Ok(())
}

pub fn empty_inner_dimension(device: &Device) -> Result<()> {
    for &dtype in DType::FLOATS {
        let op = matmul(spec(dtype, &[4, 0]), spec(dtype, &[0, 4]))?;
        assert_eq!(run(device, op, &[&[], &[]])?, [0.0; 16]);
    }
    Ok(())
}

pub fn grid_limits_the_batch(device: &Device) -> Result<()> {
    let (batch, chunk) = (1 << 16, 1 << 14);
    let numbers: Vec<f64> = (0..2 * batch).map(|index| (index % 251) as f64).collect();
    let products = |numbers: &[f64]| {
        let count = numbers.len() / 2;
        let op = matmul(spec(F32, &[count, 1, 2]), spec(F32, &[count, 2, 1]))?;
        run(device, op, &[numbers, numbers])
    };
    let in_chunks = numbers.chunks(2 * chunk).map(products);
    let in_chunks = in_chunks.collect::<Result<Vec<_>>>()?.concat();
    assert_close(&products(&numbers)?, &in_chunks, 0.0);
    Ok(())
}
