//! What the backend adds to candle, and where it could differ from candle's CPU.

use candle_core::compute::{AttentionOptions, attention};
use candle_core::{DType, Device, Result, Tensor, Var};
use candle_models::{assert_agrees, seeded};
use candle_nn::{ops, rotary_emb};

#[test]
fn the_slot_is_filled_by_one_device() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    assert!(device.is_cuda() && device.same_device(&Device::new_cuda(0)?));
    assert!(Device::new_cuda(99).unwrap_err().to_string().contains("99"));
    Ok(())
}

#[test]
fn the_fused_ops_agree() {
    assert_agrees(1e-5, |device| {
        let (x, gain, table) = (
            seeded("x", (2, 3, 5, 8), device)?,
            seeded("gain", 8, device)?,
            seeded("table", (2, 5, 4), device)?,
        );
        let x = ops::rms_norm(&ops::layer_norm(&x, &gain, &gain, 1e-5)?, &gain, 0.0)?;
        let x = rotary_emb::rope(&x, &table, &table.sin()?)?;
        let x = rotary_emb::rope_i(&x, &table.get(1)?, &table.get(0)?)?;
        let x = rotary_emb::rope_thd(&x, &table.get(1)?, &table.get(0)?)?;
        ops::sigmoid(&ops::softmax_last_dim(&x)?)
    });
}

#[test]
fn integers_are_cast_as_candle_casts_them() {
    assert_agrees(0.0, |device| {
        let x = Tensor::new(&[9i64, -1, 300, 70_000, -5], device)?.narrow(0, 1, 4)?;
        let indices = x.narrow(0, 0, 1)?.to_dtype(DType::U32)?;
        let casts = [DType::U8, DType::I16].map(|dtype| x.to_dtype(dtype)?.to_dtype(DType::I64));
        let [bytes, shorts] = casts;
        Tensor::cat(
            &[
                bytes?,
                shorts?,
                x.index_select(&indices, 0)?,
                x.abs()?,
                x.affine(2.0, -1.0)?,
            ],
            0,
        )
    });
}

#[test]
fn fused_attention_is_the_plain_one() -> Result<()> {
    for device in [&Device::Cpu, &Device::new_cuda(0)?] {
        let (q, kv) = (
            seeded("q", (1, 5, 2, 16), device)?.transpose(1, 2)?,
            seeded("kv", (1, 1, 5, 16), device)?,
        );
        let hidden = Tensor::tril2(5, DType::F32, device)?.log()?;
        let scores = (q.contiguous()?.broadcast_matmul(&kv.t()?)? / 4.0)?.broadcast_add(&hidden)?;
        let plain = ops::softmax_last_dim(&scores)?.broadcast_matmul(&kv)?;
        let default = AttentionOptions::new();
        for options in [default.causal(true), default.mask(&hidden)] {
            let difference = (attention(&q, &kv, &kv, options)? - &plain)?;
            assert!(difference.abs()?.max_all()?.to_scalar::<f32>()? < 1e-5);
        }
        let tracked = Var::from_tensor(&q)?;
        assert!(
            attention(&tracked, &kv, &kv, default)
                .unwrap_err()
                .to_string()
                .contains("no gradient")
        );
    }
    Ok(())
}

#[test]
fn what_is_unsupported_is_named() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let integers = Tensor::ones((2, 2), DType::I64, &device)?;
    let bad_index = || {
        integers
            .index_select(&Tensor::new(&[7u32], &device)?, 0)?
            .to_vec2::<i64>()
    };
    for (error, cause) in [
        (
            Tensor::zeros(2, DType::F4, &device).err(),
            "does not support the dtype F4",
        ),
        (integers.matmul(&integers).err(), "matmul: `a` is i64"),
        (bad_index().err(), "index"),
    ] {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
