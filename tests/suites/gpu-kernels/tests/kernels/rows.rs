use compute_core::op::{Norm, NormKind, Softmax};
use compute_core::{DType, Op, Result, TensorSpec};
use compute_dispatch::gpu::kernel_stats;

use crate::harness::{Gpus, at_offset, check, check_with};

/// One for each way of sharing out a row: part of a wave, a wave, a block, a full block, segments.
const WIDTHS: [usize; 9] = [3, 64, 129, 1000, 4099, 20001, 32768, 40000, 70001];

fn layer_norm(x: TensorSpec, parameter: DType) -> Result<Norm> {
    let y = TensorSpec::contiguous(x.dtype(), x.shape())?;
    let parameter = TensorSpec::contiguous(parameter, &x.shape()[1..])?;
    Norm::new(NormKind::Layer, 1e-5, x, y)?
        .with_weight(parameter)?
        .with_bias(parameter)
}

fn softmax(x: TensorSpec) -> Result<Softmax> {
    Softmax::new(x, TensorSpec::contiguous(x.dtype(), x.shape())?)
}

on_every_gpu! {
    fn norms_are_right_at_every_kind_of_width(gpus) {
        for (part, width) in WIDTHS.into_iter().enumerate() {
            let x = at_offset(DType::F32, 0, &[3, width])?;
            check(gpus.turn(part), layer_norm(x, DType::F32)?);
            // Every operand is aligned differently.
            let [x, residual, sum] = [1, 4, 7].map(|offset| at_offset(DType::BF16, offset, &[3, width]));
            check(gpus.turn(part + 1), layer_norm(x?, DType::F32)?.with_residual(residual?, sum?)?);
        }
        Ok(())
    }

    fn half_norms_are_right_with_three_to_eight_vectors_a_thread(gpus) {
        for (part, width) in [73, 265, 1033, 20001, 40001, 50257, 70001].into_iter().enumerate() {
            let dtype = [DType::F16, DType::BF16][part / 2 % 2];
            // Odd widths and nine rows give every shift of the parameters.
            check(gpus.turn(part), layer_norm(at_offset(dtype, part % 2, &[9, width])?, dtype)?);
        }
        Ok(())
    }

    fn softmax_is_right_at_every_kind_of_width(gpus) {
        for (part, width) in WIDTHS.into_iter().enumerate() {
            check(gpus.turn(part), softmax(at_offset(DType::F16, 0, &[3, width])?)?);
            let scores = softmax(at_offset(DType::F32, 1, &[2, 2, width])?)?.with_scale(9.0)?;
            let mask = at_offset(DType::F32, 2, &[2, 1, width])?;
            check(gpus.turn(part + 1), scores.with_mask(mask)?.with_causal(true));
        }
        Ok(())
    }

    fn hard_rows_are_right_whole_and_in_segments(gpus) {
        let rows: [fn(usize, f64) -> f64; 7] = [
            |_, noise| 1e6 + noise,
            |_, noise| 1e30 * noise,
            |_, _| 0.1,
            |_, _| 3e-30,
            |column, noise| if column == 0 { 1e4 } else { noise },
            |column, noise| if column < 100 { 1e25 } else { noise },
            |column, noise| if column == 5 { f64::INFINITY } else { noise },
        ];
        for (part, width) in [129, 4099, 70001].into_iter().enumerate() {
            let value = |position: usize, noise| rows[position / width](position % width, noise);
            let x = at_offset(DType::F32, 0, &[rows.len(), width])?;
            check_with(gpus.turn(part), layer_norm(x, DType::F32)?, value);
            check_with(gpus.turn(part), Norm::new(NormKind::Rms, 1e-30, x, x)?, value);
            check_with(gpus.turn(part), softmax(x)?, value);
        }
        Ok(())
    }

    fn segments_that_are_wholly_masked_give_zeros(gpus) {
        let x = at_offset(DType::F32, 0, &[2, 70001])?;
        let visible = |position, noise| if (9000..9100).contains(&position) { noise } else { f64::NEG_INFINITY };
        check_with(gpus.turn(0), softmax(x)?, visible);
        Ok(())
    }
}

/// Run it alone, so that no other test's modules are counted.
#[test]
#[ignore = "needs the GPU that COMPUTE_DEVICE names"]
fn widths_up_to_5000_load_few_modules() -> Result<()> {
    let gpus = Gpus::named_by_environment();
    let (device, dtype) = (gpus.turn(0), DType::F16);
    let zeros = device.alloc(2 * 5000 * dtype.size())?;
    let loaded = || kernel_stats(device).map(|stats| stats.compiled + stats.from_disk);
    let builders: [fn(TensorSpec) -> Result<Op>; 2] = [
        |x| Ok(layer_norm(x, x.dtype())?.into()),
        |x| Ok(softmax(x)?.into()),
    ];
    for build in builders {
        let before = loaded()?;
        for width in 1..=5000 {
            let op = build(TensorSpec::contiguous(dtype, &[2, width])?)?;
            device.run_new(&op, &vec![&zeros; op.inputs().len()])?;
        }
        let modules = loaded()? - before;
        println!("{modules} modules");
        assert!(modules <= 40);
    }
    Ok(())
}
