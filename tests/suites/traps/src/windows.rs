//! Faults of convolution and pooling.

use compute_core::DType::{BF16, F16, F32, F64};
use compute_core::op::{Conv, Pool, Pooling, Window};
use compute_core::{Device, Layout, Result, TensorSpec};

use crate::{run, spec, varied};

pub fn weight_that_is_a_view(device: &Device) -> Result<()> {
    for dtype in [F32, F16, F64] {
        let weight = TensorSpec::new(dtype, Layout::new(1, &[1, 1, 2], &[0, 0, 2])?);
        let op = Conv::new(
            &[Window::new(2)],
            1,
            spec(dtype, &[1, 1, 4]),
            weight,
            spec(dtype, &[1, 1, 3]),
        )?;
        let inputs: [&[f64]; 2] = [&[1.0, 2.0, 3.0, 4.0], &[99.0, 3.0, 99.0, 5.0]];
        assert_eq!(run(device, op, &inputs)?, [13.0, 21.0, 29.0]);
    }
    Ok(())
}

pub fn groups_off_the_simd_width(device: &Device) -> Result<()> {
    let [x, weight, y] = [[1, 4, 1, 1], [6, 2, 1, 1], [1, 6, 1, 1]].map(|shape| spec(F32, &shape));
    let op = Conv::new(&[Window::new(1); 2], 2, x, weight, y)?;
    let weights: Vec<f64> = (1..=12).map(f64::from).collect();
    let y = run(device, op, &[&[1.0, 10.0, 100.0, 1000.0], &weights])?;
    assert_eq!(y, [21.0, 43.0, 65.0, 8700.0, 10900.0, 13100.0]);
    Ok(())
}

/// Enough pixels for the largest tiles, in planes whose size is odd.
pub fn tiles_straddle_images(device: &Device) -> Result<()> {
    for dtype in [BF16, F32] {
        let [x, weight, y] =
            [[21, 8, 7, 7], [130, 8, 3, 3], [21, 130, 7, 7]].map(|shape| spec(dtype, &shape));
        let op = Conv::new(
            &[Window {
                padding: 1,
                ..Window::new(3)
            }; 2],
            1,
            x,
            weight,
            y,
        )?;
        // It checks every result against the contract.
        run(
            device,
            op,
            &[&varied(x.layout().len()), &varied(weight.layout().len())],
        )?;
    }
    Ok(())
}

fn pooled(device: &Device, pooling: Pooling, window: Window, values: &[f64]) -> Result<Vec<f64>> {
    let x = spec(F32, &[1, 1, values.len()]);
    let y = spec(F32, &Pool::output_shape(pooling, &[window], true, &x)?);
    run(
        device,
        Pool::new(pooling, &[window], true, x, y)?,
        &[values],
    )
}

pub fn window_of_pure_padding(device: &Device) -> Result<()> {
    let window = Window {
        stride: 2,
        padding: 1,
        ..Window::new(2)
    };
    let y = pooled(
        device,
        Pooling::Max,
        window,
        &[-4.0, -2.0, -7.0, -1.0, -9.0],
    )?;
    assert_eq!(y, [-4.0, -2.0, -1.0]);
    Ok(())
}

pub fn average_counts_the_overhang(device: &Device) -> Result<()> {
    let (window, x) = (
        Window {
            stride: 3,
            ..Window::new(3)
        },
        [2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0],
    );
    assert_eq!(
        pooled(device, Pooling::Average, window, &x)?,
        [4.0, 10.0, 14.0]
    );
    Ok(())
}
