//! A stock candle program: ResNet-18 with new weights, on a card if there is one.

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::{VarBuilder, VarMap};
use candle_transformers::models::resnet::resnet18;

fn main() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    let model = resnet18(
        1000,
        VarBuilder::from_varmap(&VarMap::new(), DType::F32, &device),
    )?;
    let logits = model.forward(&Tensor::randn(0f32, 1.0, (1, 3, 32, 32), &device)?)?;
    let best = logits.argmax(1)?.to_vec1::<u32>()?;
    println!(
        "{:?} chose {best:?} of {:?}",
        device.location(),
        logits.shape()
    );
    Ok(())
}
