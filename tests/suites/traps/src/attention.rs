//! Faults of attention. Where `q` and `k` are zero, a result is the mean of the visible values.

use compute_core::DType::{BF16, F16, F32, I32};
use compute_core::op::Attention;
use compute_core::{BadIndex, DType, Device, Error, Result};

use crate::{assert_close, run, spec};

const DTYPES: [DType; 3] = [F16, BF16, F32];

/// One sequence, with heads of size 1.
fn plain(
    dtype: DType,
    [heads, kv_heads]: [usize; 2],
    [queries, keys]: [usize; 2],
) -> Result<Attention> {
    let (q, kv) = (
        spec(dtype, &[1, heads, queries, 1]),
        spec(dtype, &[1, kv_heads, keys, 1]),
    );
    Attention::new(q, kv, kv, q)
}

fn means(device: &Device, op: Attention, v: &[f64], length: Option<usize>) -> Result<Vec<f64>> {
    let (q, k) = (vec![0.0; op.q().layout().len()], vec![0.0; v.len()]);
    match length {
        None => run(device, op, &[&q, &k, v]),
        Some(length) => run(
            device,
            op.with_lengths(spec(I32, &[1]))?,
            &[&q, &k, v, &[length as f64]],
        ),
    }
}

pub fn kv_heads_tiled_not_grouped(device: &Device) -> Result<()> {
    for dtype in DTYPES {
        let y = means(device, plain(dtype, [4, 2], [1, 1])?, &[10.0, 20.0], None)?;
        assert_close(&y, &[10.0, 10.0, 20.0, 20.0], 1e-5);
    }
    Ok(())
}

pub fn causal_mask_at_the_wrong_corner(device: &Device) -> Result<()> {
    for dtype in DTYPES {
        let op = plain(dtype, [1, 1], [2, 8])?.with_causal(true);
        let y = means(
            device,
            op,
            &[1.0, 2.0, 3.0, 4.0, 99.0, 99.0, 99.0, 99.0],
            Some(4),
        )?;
        assert_close(&y, &[2.0, 2.5], 1e-5);
    }
    Ok(())
}

pub fn window_off_by_one(device: &Device) -> Result<()> {
    for dtype in DTYPES {
        let op = plain(dtype, [1, 1], [4, 4])?
            .with_causal(true)
            .with_window(2)?;
        let y = means(device, op, &[1.0, 2.0, 4.0, 8.0], None)?;
        assert_close(&y, &[1.0, 1.5, 3.0, 6.0], 1e-5);
    }
    Ok(())
}

pub fn unused_slots_leak(device: &Device) -> Result<()> {
    let (mut k, mut v) = ([f64::NAN; 64], [f64::NAN; 64]);
    k[..3].fill(0.0);
    v[..3].copy_from_slice(&[3.0, 6.0, 9.0]);
    for dtype in DTYPES {
        let op = plain(dtype, [1, 1], [1, 64])?.with_lengths(spec(I32, &[1]))?;
        assert_close(&run(device, op, &[&[0.0], &k, &v, &[3.0]])?, &[6.0], 1e-5);
    }
    Ok(())
}

pub fn finite_stand_in_for_negative_infinity(device: &Device) -> Result<()> {
    for dtype in DTYPES {
        let y = run(
            device,
            plain(dtype, [1, 1], [1, 2])?,
            &[&[300.0], &[-300.0; 2], &[2.0, 4.0]],
        )?;
        assert_close(&y, &[3.0], 1e-5);
    }
    Ok(())
}

pub fn masked_tile_poisons_the_merge(device: &Device) -> Result<()> {
    let v: Vec<f64> = (0..4096).map(f64::from).collect();
    let op = plain(F32, [1, 1], [1, 4096])?;
    assert_close(
        &means(device, op.clone().with_window(4)?, &v, None)?,
        &[4093.5],
        1e-3,
    );

    // A kernel can skip what a window hides, but not what a mask does.
    let (k, mut mask) = (vec![0.0; 4096], vec![f64::NEG_INFINITY; 4096]);
    mask[4092..].fill(0.0);
    let y = run(
        device,
        op.with_mask(spec(F32, &[4096]))?,
        &[&[0.0], &k, &v, &mask],
    )?;
    assert_close(&y, &[4093.5], 1e-3);
    Ok(())
}

pub fn running_sum_overflows_f16(device: &Device) -> Result<()> {
    let y = means(device, plain(F16, [1, 1], [1, 4096])?, &[100.0; 4096], None)?;
    assert_eq!(y, [100.0]);
    Ok(())
}

pub fn query_that_sees_no_key(device: &Device) -> Result<()> {
    for dtype in DTYPES {
        let op = plain(dtype, [1, 1], [3, 2])?.with_causal(true);
        assert_close(
            &means(device, op.clone(), &[2.0, 4.0], None)?,
            &[0.0, 2.0, 3.0],
            1e-5,
        );
        assert_eq!(means(device, op, &[f64::NAN; 2], Some(0))?, [0.0; 3]);
        assert_eq!(
            means(device, plain(dtype, [1, 1], [2, 0])?, &[], None)?,
            [0.0; 2]
        );
    }
    Ok(())
}

pub fn length_past_the_cache(device: &Device) -> Result<()> {
    let (q, kv) = (spec(F32, &[4, 1, 1, 1]), spec(F32, &[4, 1, 2, 1]));
    let op = Attention::new(q, kv, kv, q)?.with_lengths(spec(I32, &[4]))?;
    let (zeros, v) = (
        device.upload(&[0f32; 8])?,
        device.upload(&[2f32, 4.0].repeat(4))?,
    );
    let (lengths, y) = (
        device.upload(&[2, 3, -1, 1i32])?,
        device.upload(&[f32::NAN; 4])?,
    );
    let outcome = device.run(&op.into(), &[&zeros, &zeros, &v, &lengths], &[&y]);
    assert_eq!(
        outcome.and(device.synchronize()),
        Err(Error::IndexOutOfRange)
    );
    assert_eq!(BadIndex::last(), Some(BadIndex::new(3, 2)));
    assert_eq!(y.to_vec::<f32>()?, [3.0, 0.0, 0.0, 2.0]);
    Ok(())
}
