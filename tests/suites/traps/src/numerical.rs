//! Faults in the arithmetic.

use compute_core::DType::{F16, F32};
use compute_core::op::{GeluForm, Norm, NormKind, Softmax, Unary, UnaryFunction};
use compute_core::{DType, Device, Result};

use crate::{assert_close, layer_norm, matmul, run, spec, varied};

fn gelu(device: &Device, form: GeluForm, dtype: DType, x: &[f64]) -> Result<Vec<f64>> {
    let row = spec(dtype, &[x.len()]);
    run(
        device,
        Unary::new(UnaryFunction::Gelu(form), row, row)?,
        &[x],
    )
}

pub fn tanh_built_from_exp_overflows(device: &Device) -> Result<()> {
    let y = gelu(device, GeluForm::Tanh, F32, &[-13.24, 11.0, 62.6])?;
    assert_close(&y, &[0.0, 11.0, 62.6], 4e-5);
    Ok(())
}

pub fn the_two_gelus_mixed_up(device: &Device) -> Result<()> {
    assert_close(
        &gelu(device, GeluForm::Erf, F32, &[-2.7])?,
        &[-0.009_360_83],
        2e-8,
    );
    assert_close(
        &gelu(device, GeluForm::Tanh, F32, &[-2.7])?,
        &[-0.008_887_59],
        2e-8,
    );
    Ok(())
}

pub fn infinity_turns_to_nan(device: &Device) -> Result<()> {
    for &dtype in DType::FLOATS {
        for form in [GeluForm::Erf, GeluForm::Tanh] {
            let y = gelu(device, form, dtype, &[f64::INFINITY, f64::NEG_INFINITY])?;
            assert_eq!(y, [f64::INFINITY, 0.0]);
        }
    }
    Ok(())
}

pub fn one_pass_variance_cancels(device: &Device) -> Result<()> {
    let x = [40000.0, 40001.0, 40002.0, 40003.0];
    let y = run(device, layer_norm(spec(F32, &[4]))?, &[&x])?;
    assert_close(&y, &[-1.341_635, -0.447_212, 0.447_212, 1.341_635], 6e-6);
    Ok(())
}

pub fn f16_sum_of_squares_overflows(device: &Device) -> Result<()> {
    let (row, x) = (spec(F16, &[1, 768]), [8000.0, -8000.0].repeat(384));
    for kind in [NormKind::Layer, NormKind::Rms] {
        let y = run(device, Norm::new(kind, 1e-5, row, row)?, &[&x])?;
        assert_eq!(y, [1.0, -1.0].repeat(384));
    }
    Ok(())
}

pub fn eps_rounded_to_the_dtype(device: &Device) -> Result<()> {
    let row = spec(F16, &[96]);
    let norm = Norm::new(NormKind::Layer, 1e-12, row, row)?;
    let bias = [0.25, -3.0, 7.5].repeat(32);
    let inputs: [&[f64]; 3] = [&[0.1; 96], &varied(96), &bias];
    assert_eq!(
        run(device, norm.with_weight(row)?.with_bias(row)?, &inputs)?,
        bias
    );
    Ok(())
}

pub fn fully_masked_row(device: &Device) -> Result<()> {
    let (row, hidden) = (spec(F32, &[4]), [f64::NEG_INFINITY; 4]);
    assert_eq!(run(device, Softmax::new(row, row)?, &[&hidden])?, [0.0; 4]);
    let masked = Softmax::new(row, row)?.with_mask(row)?;
    assert_eq!(run(device, masked, &[&varied(4), &hidden])?, [0.0; 4]);
    Ok(())
}

pub fn wave_size_assumed(device: &Device) -> Result<()> {
    let row = spec(F32, &[1, 1000]);
    let y = run(device, Softmax::new(row, row)?, &[&varied(1000)])?;
    assert_close(&[y.iter().sum()], &[1.0], 2e-6);
    Ok(())
}

pub fn beta_zero_reads_the_output(device: &Device) -> Result<()> {
    for &dtype in DType::FLOATS {
        let square = spec(dtype, &[2, 2]);
        assert_eq!(
            run(device, matmul(square, square)?, &[&[1.0; 4], &[1.0; 4]])?,
            [2.0; 4]
        );
    }
    Ok(())
}

pub fn tf32_unasked(device: &Device) -> Result<()> {
    // A narrow product may never reach the vendor's BLAS, so a wide one follows it.
    for width in [3, 64] {
        let a: Vec<f64> = varied(128 * width)
            .iter()
            .map(|&a| f64::from(a as f32))
            .collect();
        let diagonal = (0..width * width).map(|index| f64::from(index % (width + 1) == 0));
        let op = matmul(spec(F32, &[128, width]), spec(F32, &[width, width]))?;
        assert_eq!(run(device, op, &[&a, &diagonal.collect::<Vec<_>>()])?, a);
    }
    Ok(())
}
