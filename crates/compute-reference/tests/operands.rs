//! Each operand of a fused norm keeps its role, however the op was built or its buffers locked.

use std::thread;
use std::time::Duration;

use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Result, TensorSpec};

fn row() -> TensorSpec {
    TensorSpec::contiguous(DType::F32, &[2]).unwrap()
}

fn norm_with(options: &[&str]) -> Result<Norm> {
    let plain = Norm::new(NormKind::Layer, 1e-30, row(), row())?;
    options.iter().try_fold(plain, |norm, &name| match name {
        "residual" => norm.with_residual(row(), row()),
        "weight" => norm.with_weight(row()),
        _ => norm.with_bias(row()),
    })
}

#[test]
fn options_may_come_in_any_order_but_only_once() -> Result<()> {
    const NAMES: [&str; 3] = ["residual", "weight", "bias"];
    for length in 0..=3 {
        for choice in 0..3_usize.pow(length) {
            let digits = (0..length).map(|place| NAMES[choice / 3_usize.pow(place) % 3]);
            let given: Vec<_> = digits.collect();
            let expected = NAMES.map(|name| given.contains(&name).then_some(name));
            if expected.iter().flatten().count() < given.len() {
                let error = norm_with(&given).unwrap_err().to_string();
                assert!(error.contains("given twice"), "{given:?}: {error}");
                continue;
            }
            let norm = norm_with(&given)?;
            let found = [norm.residual(), norm.weight(), norm.bias()];
            assert_eq!(found.map(|it| it.map(Operand::name)), expected, "{given:?}");
        }
    }
    Ok(())
}

#[test]
fn a_call_waits_for_a_busy_output() -> Result<()> {
    let device = compute_reference::device();
    let op = norm_with(&["residual", "bias"])?.into();
    let (x, bias) = (device.upload(&[1f32, 3.0])?, device.upload(&[10f32; 2])?);
    let (first, second) = (device.alloc(8)?, device.alloc(8)?);
    // One of the two orders is not that in which the buffers are locked.
    for (y, sum) in [(&first, &second), (&second, &first)] {
        thread::scope(|scope| {
            let call = sum.with_storage(|_: &Vec<u8>| {
                let call = scope.spawn(|| device.run(&op, &[&x, &x, &bias], &[y, sum]));
                thread::sleep(Duration::from_millis(50));
                assert!(!call.is_finished());
                call
            });
            call.unwrap().join().unwrap()
        })?;
        assert_eq!(y.to_vec::<f32>()?, [9.0, 11.0]);
        assert_eq!(sum.to_vec::<f32>()?, [2.0, 6.0]);
    }
    Ok(())
}
