//! candle's autograd trains small nets, and the losses follow those on its CPU.

use candle_core::{Device, Module, Result, Shape, Tensor, Var};
use candle_models::{assert_agrees, seeded, tokens, weight};
use candle_nn::{AdamW, Conv2d, Conv2dConfig, Linear, Optimizer, loss, ops};

const STEPS: usize = 20;

/// The loss at each step. `shapes` are those of the weights that `loss` gets.
fn train<const N: usize>(
    device: &Device,
    shapes: [&[usize]; N],
    loss: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let variable = |(index, shape): (usize, &[usize])| {
        Var::from_tensor(&weight(
            &format!("{index}.weight"),
            &Shape::from(shape),
            device,
        )?)
    };
    let weights = shapes
        .into_iter()
        .enumerate()
        .map(variable)
        .collect::<Result<Vec<_>>>()?;
    let mut optimizer = AdamW::new_lr(weights.clone(), 0.03)?;
    let mut losses = Vec::new();
    for _ in 0..STEPS {
        let loss = loss(std::array::from_fn(|index| weights[index].as_tensor()))?;
        optimizer.backward_step(&loss)?;
        losses.push(loss.detach());
    }
    let losses = Tensor::stack(&losses, 0)?;
    let values = losses.to_vec1::<f32>()?;
    assert!(values[STEPS - 1] < 0.7 * values[0], "{values:?}");
    Ok(losses)
}

#[test]
fn a_convolutional_net() {
    assert_agrees(1e-3, |device| {
        let (images, labels) = (
            seeded("images", (6, 3, 12, 12), device)?,
            Tensor::arange(0u32, 6, device)?,
        );
        train(
            device,
            [&[8, 3, 3, 3], &[8], &[8, 4, 3, 3], &[6, 8]],
            |[first, bias, second, last]| {
                let padded = Conv2dConfig {
                    padding: 1,
                    ..Conv2dConfig::default()
                };
                let x = Conv2d::new(first.clone(), Some(bias.clone()), padded)
                    .forward(&images)?
                    .relu()?
                    .max_pool2d(2)?;
                let x = x
                    .conv2d(second, 1, 2, 1, 2)?
                    .silu()?
                    .avg_pool2d(3)?
                    .flatten_from(1)?;
                loss::cross_entropy(&Linear::new(last.clone(), None).forward(&x)?, &labels)
            },
        )
    });
}

#[test]
fn a_transformer() {
    assert_agrees(1e-3, |device| {
        let ids = tokens(2, 9, device)?;
        let (inputs, targets) = (
            ids.narrow(1, 0, 8)?.flatten_all()?,
            ids.narrow(1, 1, 8)?.flatten_all()?,
        );
        let mask = Tensor::tril2(8, candle_core::DType::F32, device)?.log()?;
        train(
            device,
            [&[100, 16], &[16], &[48, 16], &[32, 16], &[16, 32]],
            |[table, gain, qkv, up, down]| {
                let linear = |x: &Tensor, weight: &Tensor| x.matmul(&weight.t()?);
                let x = table.index_select(&inputs, 0)?;
                let heads = linear(&ops::rms_norm_slow(&x, gain, 1e-5)?, qkv)?
                    .reshape((2, 8, 3, 2, 8))?
                    .permute((2, 0, 3, 1, 4))?
                    .contiguous()?;
                let scores = (heads.get(0)?.matmul(&heads.get(1)?.t()?)? / 8f64.sqrt())?
                    .broadcast_add(&mask)?;
                let x = (&x
                    + ops::softmax(&scores, 3)?
                        .matmul(&heads.get(2)?)?
                        .transpose(1, 2)?
                        .reshape((16, 16))?)?;
                let x = (&x + linear(&linear(&x, up)?.gelu_erf()?, down)?)?;
                loss::cross_entropy(&linear(&x, table)?, &targets)
            },
        )
    });
}
