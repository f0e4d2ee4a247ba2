use compute_dispatch::{DType, Device, Result, Tensor};

use crate::harness::{assert_same, open};

on_every_gpu! {
    fn seed_zero_gives_the_published_philox_block(device) {
        device.set_seed(0);
        let scaled = Tensor::uniform(device, DType::F32, &[4], 0.0..16_777_216.0)?;
        let block = [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        assert_eq!(scaled.to_vec::<f32>()?, block.map(|word| (word >> 8) as f32));
        Ok(())
    }

    fn one_seed_gives_the_same_uniform_bits_on_every_backend(device) {
        let draw = |device: &Device| -> Result<Vec<u8>> {
            device.set_seed(0xfeed_0000_beef);
            let mut bytes = Vec::new();
            for &dtype in DType::FLOATS {
                for len in [1, 0, 7, 1001] {
                    bytes.extend(Tensor::uniform(device, dtype, &[len], -0.3..7.0)?.to_bytes()?);
                }
            }
            assert_eq!(device.seed(), 0xfeed_0000_beef);
            Ok(bytes)
        };
        // The other tests do not draw from these two devices.
        for other in ["reference", "cpu"] {
            assert_same(&draw(device)?, &draw(&open(other))?);
        }
        Ok(())
    }

    fn normal_values_have_their_mean_and_deviation(device) {
        device.set_seed(1);
        let draw = || Tensor::normal(device, DType::F32, &[40_001], 3.0, 2.0)?.to_vec::<f32>();
        let values = draw()?;
        let mean_of = |f: fn(f64) -> f64| values.iter().map(|&x| f(x.into())).sum::<f64>() / 40_001.0;
        // Each bound is five standard errors.
        assert!((mean_of(|x| x) - 3.0).abs() < 0.05);
        assert!((mean_of(|x| (x - 3.0).powi(2)) - 4.0).abs() < 0.15);
        assert!(draw()? != values, "the stream moves on");
        Ok(())
    }
}
