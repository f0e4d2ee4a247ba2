//! What the tests and the benchmark share. Nothing here knows which backend candle has.

#[cfg(feature = "models")]
pub mod models;

use std::hash::{DefaultHasher, Hash, Hasher};

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

/// Values from -1 to 1 that depend only on `name`, and so are the same on every device.
pub fn seeded(name: &str, shape: impl Into<Shape>, device: &Device) -> Result<Tensor> {
    let (shape, mut hasher) = (shape.into(), DefaultHasher::new());
    name.hash(&mut hasher);
    let mut state = hasher.finish();
    let draw = |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_vec((0..shape.elem_count()).map(draw).collect(), shape, device)
}

/// `[batch, count]` tokens below 100.
pub fn tokens(batch: usize, count: usize, device: &Device) -> Result<Tensor> {
    let values = (0..batch * count).map(|place| (place * 37 % 97 + 3) as u32);
    Tensor::from_vec(values.collect(), (batch, count), device)
}

/// A weight that keeps the size of what passes through it.
pub fn weight(name: &str, shape: &Shape, device: &Device) -> Result<Tensor> {
    let values = seeded(name, shape, device)?;
    match shape.dims() {
        [_] if name.ends_with("weight") || name.ends_with("var") => values.affine(0.1, 1.0),
        [_] => values * 0.1,
        dims => values * (2.0 * dims[0] as f64 / shape.elem_count() as f64).sqrt(),
    }
}

struct Seeded;

impl SimpleBackend for Seeded {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: Init,
        dtype: DType,
        device: &Device,
    ) -> Result<Tensor> {
        weight(name, &shape, device)?.to_dtype(dtype)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        candle_core::bail!("the shape of {name} is unknown")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        true
    }
}

/// Any weight that a model asks for.
pub fn seeded_weights(dtype: DType, device: &Device) -> VarBuilder<'static> {
    VarBuilder::from_backend(Box::new(Seeded), dtype, device.clone())
}

/// Runs `compute` on candle's CPU and on the device in its CUDA slot, which must be there. The
/// largest difference must be within `tolerance` of the largest value.
#[track_caller]
pub fn assert_agrees(tolerance: f32, compute: impl Fn(&Device) -> Result<Tensor>) {
    let [expected, found] = [Device::Cpu, Device::new_cuda(0).unwrap()].map(|device| {
        let y = compute(&device).unwrap();
        assert!(y.device().same_device(&device));
        let values = y
            .to_device(&Device::Cpu)
            .and_then(|y| y.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>());
        (y.dims().to_vec(), values.unwrap())
    });
    assert_eq!(found.0, expected.0);
    let largest = |values: &mut dyn Iterator<Item = f32>| {
        values.map(f32::abs).max_by(f32::total_cmp).unwrap()
    };
    let error = largest(
        &mut found
            .1
            .iter()
            .zip(&expected.1)
            .map(|(found, expected)| found - expected),
    );
    let error = error / largest(&mut expected.1.iter().copied());
    println!("largest difference: {error:.1e} of the largest value");
    assert!(error <= tolerance, "the results differ by {error:e}");
}
