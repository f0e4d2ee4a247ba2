//! Faults of the ops that place tokens: RoPE and the cache write.

use compute_core::DType::{BF16, F32, I32};
use compute_core::op::{CacheWrite, Rope};
use compute_core::{BadIndex, DType, Device, Error, Result};

use crate::{assert_close, run, spec};

/// Turns one head of one token, with f32 tables of base 10,000.
fn rope(
    device: &Device,
    dtype: DType,
    x: &[f64],
    position: usize,
    interleaved: bool,
) -> Result<Vec<f64>> {
    let (rows, pairs) = (position + 1, x.len() / 2);
    let angle = |at: usize| (at / pairs) as f64 / 1e4f64.powf((at % pairs) as f64 / pairs as f64);
    let (sin, cos): (Vec<_>, Vec<_>) = (0..rows * pairs).map(|at| angle(at).sin_cos()).unzip();
    let (head, table) = (spec(dtype, &[1, 1, 1, x.len()]), spec(F32, &[rows, pairs]));
    let op = Rope::new(head, table, table, spec(I32, &[1]), head)?.with_interleaved(interleaved);
    run(device, op, &[&cos, &sin, &[position as f64], x])
}

pub fn rope_angle_in_the_tensors_dtype(device: &Device) -> Result<()> {
    assert_eq!(
        rope(device, BF16, &[1.0, 0.0], 257, false)?,
        [0.820_312_5, -0.574_218_75]
    );
    Ok(())
}

pub fn rope_pairs_the_wrong_elements(device: &Device) -> Result<()> {
    let x = [1.0, 2.0, 3.0, 4.0];
    let halves = [-1.984_111, 1.959_901, 2.462_378, 4.019_800];
    assert_close(&rope(device, F32, &x, 1, false)?, &halves, 2e-6);
    let neighbours = [-1.142_640, 1.922_076, 2.959_851, 4.029_800];
    assert_close(&rope(device, F32, &x, 1, true)?, &neighbours, 2e-6);
    Ok(())
}

pub fn rope_position_past_the_tables(device: &Device) -> Result<()> {
    let table = spec(F32, &[1, 1]);
    let op = Rope::in_place(table, table, spec(I32, &[2, 2]), spec(F32, &[2, 1, 2, 3]))?;
    let (cos, sin) = (device.upload(&[0f32])?, device.upload(&[1f32])?);
    let (positions, y) = (
        device.upload(&[0, 5, -1, 0i32])?,
        device.upload(&[1f32, 2.0, 3.0].repeat(4))?,
    );
    let outcome = device.run(&op.into(), &[&cos, &sin, &positions], &[&y]);
    assert_eq!(
        outcome.and(device.synchronize()),
        Err(Error::IndexOutOfRange)
    );
    assert_eq!(BadIndex::last(), Some(BadIndex::new(5, 1)));
    let (turned, bad) = ([-2.0, 1.0, 3.0], [0.0, 0.0, 3.0]);
    assert_eq!(y.to_vec::<f32>()?, [turned, bad, bad, turned].concat());
    Ok(())
}

pub fn padding_slot_wraps(device: &Device) -> Result<()> {
    let op = CacheWrite::new(
        spec(F32, &[1, 1, 2, 1]),
        spec(I32, &[2]),
        spec(F32, &[1, 1, 4, 1]),
    )?
    .into();
    let (x, cache) = (
        device.upload(&[9f32, 7.0])?,
        device.upload(&[1f32, 2.0, 3.0, 4.0])?,
    );
    device.run(&op, &[&x, &device.upload(&[1, -1i32])?], &[&cache])?;
    assert_eq!(cache.to_vec::<f32>()?, [1.0, 9.0, 3.0, 4.0]);

    // Padding before a bad slot must not hide it.
    let outcome = device.run(&op, &[&x, &device.upload(&[-1, -2i32])?], &[&cache]);
    assert_eq!(
        outcome.and(device.synchronize()),
        Err(Error::IndexOutOfRange)
    );
    assert_eq!(BadIndex::last(), Some(BadIndex::new(-2, 4)));
    assert_eq!(cache.to_vec::<f32>()?, [1.0, 9.0, 3.0, 4.0]);
    Ok(())
}
