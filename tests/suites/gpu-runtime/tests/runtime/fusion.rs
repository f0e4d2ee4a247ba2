//! Graphs fuse elementwise ops and share their temporaries' memory, and nobody can tell but by the speed.

use std::thread;

use compute_dispatch::{Activation, DType, Device, GeluForm, Result, Tensor};
use hip_sim::{Simulator, calls};

use crate::harness::{MIB, assert_same, open, simulated, stats, wavy};

const SHAPE: [usize; 2] = [9, 301];

fn tensors<const COUNT: usize>(device: &Device, dtype: DType) -> Result<[Tensor; COUNT]> {
    let make = |phase| {
        Tensor::from_slice(device, &wavy(SHAPE[0] * SHAPE[1], phase as f32), &SHAPE)?.cast(dtype)
    };
    Ok((0..COUNT)
        .map(make)
        .collect::<Result<Vec<_>>>()?
        .try_into()
        .unwrap())
}

fn bits(tensor: &Tensor) -> Result<Vec<u64>> {
    let values = tensor.cast(DType::F64)?.to_vec::<f64>()?;
    Ok(values
        .into_iter()
        .map(|value| if value.is_nan() { 1 } else { value.to_bits() })
        .collect())
}

/// Runs `work` three times op by op, and as a graph, on two like sets of tensors.
fn assert_unseen(
    device: &Device,
    dtype: DType,
    work: impl Fn(&[Tensor; 4]) -> Result<Tensor>,
) -> Result<()> {
    let (separate, recorded) = (tensors(device, dtype)?, tensors(device, dtype)?);
    let (graph, result) = device.record(|| work(&recorded))?;
    work(&separate)?;
    for _ in 0..2 {
        graph.replay()?;
        assert_same(&bits(&result)?, &bits(&work(&separate)?)?);
        for (got, wanted) in recorded.iter().zip(&separate) {
            assert_same(&bits(got)?, &bits(wanted)?);
        }
    }
    Ok(())
}

fn adam([weights, gradient, mean, square]: &[Tensor; 4]) -> Result<Tensor> {
    (mean * 0.9)?.add_into(&(gradient * 0.1)?, mean)?;
    (&square.abs()? * 0.999)?.add_into(&(&gradient.mul(gradient)? * 0.001)?, square)?;
    let step = (mean * 1e-3)?.div(&(&square.sqrt()?.maximum(1e-3)? + 1e-8)?)?;
    weights.sub_into(&step, weights)?;
    Ok(weights.clone())
}

/// Ops in a seeded order, on earlier results and views of them. Some write where others have read.
fn tangle(seed: u64, given: &[Tensor; 4]) -> Result<Tensor> {
    let (mut random, mut all) = (fastrand::Rng::with_seed(seed), given.to_vec());
    for _ in 0..14 {
        let (a, other) = (
            all[all.len() - 1 - random.usize(..2)].clone(),
            random.choice(&all).unwrap().clone(),
        );
        let b = match random.u8(..10) {
            0 => other.narrow(0, 3, 1)?,
            1 => other.flip(1)?,
            2 => other.max_keepdim(1)?,
            _ => other.clone(),
        };
        all.push(match random.u8(..9) {
            0 => a.tanh()?,
            1 => a.gelu(GeluForm::Erf)?,
            2 => a.minimum(0.75)?,
            3 => a.cast(DType::F16)?.sin()?.cast(a.dtype())?,
            4 => a.sub_into(&b, &other).map(|()| other)?,
            5 => a.gated(Activation::Silu, &b)?,
            6 => a.add(&b)?,
            _ => a.mul(&b)?,
        });
    }
    Ok(all.swap_remove(all.len() - 1))
}

on_every_gpu! {
    fn fused_ops_give_the_bits_of_separate_ones(device) {
        for dtype in [DType::F32, DType::BF16, DType::F64] {
            assert_unseen(device, dtype, adam)?;
            assert_unseen(device, dtype, |[a, b, c, _]| a.silu()?.mul(b)?.add(c))?;
        }
        (0..6).try_for_each(|seed| assert_unseen(device, [DType::F32, DType::BF16][seed as usize % 2], |given| tangle(seed, given)))
    }

    fn a_result_that_is_held_is_written(device) {
        let [a, b] = tensors(device, DType::F32)?;
        let (graph, (held, _last)) = device.record(|| {
            let held = a.exp()?.add(&b)?;
            Result::Ok((held.clone(), held.neg()?.mul(&b)?))
        })?;
        a.fill(0.0)?;
        graph.replay()?;
        assert_same(&bits(&held)?, &bits(&(&b + 1.0)?)?);
        Ok(())
    }

    fn dead_temporaries_give_their_memory_to_later_ones(device) {
        let x = Tensor::zeros(device, DType::F32, &[256, MIB / 1024])?;
        let (_graph, _y) = device.record(|| (0..10).try_fold(x.clone(), |x, _| x.softmax()))?;
        assert_eq!(stats(device).in_use, 4 * MIB, "x, y and two that take turns");
        Ok(())
    }
}

#[test]
fn shared_temporaries_change_no_result_on_the_cpu() -> Result<()> {
    (0..200)
        .try_for_each(|seed| assert_unseen(&open("cpu"), DType::F32, |given| tangle(seed, given)))
}

#[test]
fn replays_on_several_threads_do_not_share_temporaries() -> Result<()> {
    let device = open("cpu");
    let [x] = tensors(&device, DType::F32)?;
    let (graph, y) = device.record(|| (0..20).try_fold(x.clone(), |x, _| &x + 1.0))?;
    let wanted = bits(&y)?;
    let replay = || {
        (0..200)
            .for_each(|_| assert_same(&graph.replay().and_then(|()| bits(&y)).unwrap(), &wanted))
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(replay))));
    Ok(())
}

#[test]
fn an_adam_step_is_one_kernel_whatever_its_numbers() {
    simulated(Simulator::new(), |device| {
        let given = tensors(device, DType::F32)?;
        let launches = |work: &dyn Fn() -> Result<()>| {
            let before = calls("hipModuleLaunchKernel");
            work().map(|()| calls("hipModuleLaunchKernel") - before)
        };
        let separate = launches(&|| adam(&given).map(drop))?;
        assert_eq!(
            launches(&|| device.record(|| adam(&given)).map(drop))?,
            separate + 1
        );

        let scaled = |factor: f64| {
            device
                .record(|| &given[0].exp()? * factor)
                .map(|_| calls("hipModuleLoadData"))
        };
        assert_eq!(scaled(2.0)?, scaled(3.0)?);
        Ok(())
    });
}
