use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use compute_dispatch::{DType, Device, Error, GeluForm, NormOptions, Result, Tensor};
use hip_sim::{Object, Simulator, calls, live};

use crate::custom::{axpy, axpy_kernel};
use crate::harness::{MIB, assert_close, assert_same, open, simulated, stats, wavy};

const SHAPE: [usize; 2] = [24, 32];
const LEN: usize = SHAPE[0] * SHAPE[1];

/// Kernels, BLAS, an upload and zeroed memory.
fn layer(x: &Tensor) -> Result<Tensor> {
    let weight = Tensor::from_slice(x.device(), &wavy(32 * 32, 1.0), &[32, 32])?;
    let sum = Tensor::zeros(x.device(), DType::F32, &SHAPE)?;
    sum.add_into(&x.matmul(&weight)?.gelu(GeluForm::Erf)?, &sum)?;
    sum.add(x)?.layer_norm(NormOptions::new(1e-5))
}

fn replay_with_new_inputs(device: &Device) -> Result<()> {
    let x = Tensor::zeros(device, DType::F32, &SHAPE)?;
    let (graph, y) = device.record(|| layer(&x))?;
    for phase in [0.5, 1.5, 2.5] {
        let values = wavy(LEN, phase);
        x.write(&values)?;
        graph.replay()?;
        assert_close(
            &y,
            &layer(&Tensor::from_slice(&open("reference"), &values, &SHAPE)?)?,
        );
    }
    Ok(())
}

#[test]
fn the_same_code_runs_on_the_cpu() {
    replay_with_new_inputs(&open("cpu")).unwrap();
}

on_every_gpu! {
    fn a_replay_reads_new_inputs(device) {
        replay_with_new_inputs(device)
    }

    fn a_replay_leaves_recycled_memory_alone(device) {
        // The sum of one long row goes through scratch memory that no tensor owns.
        let x = Tensor::full(device, DType::F32, &[1, 1 << 17], 1.0)?;
        let (graph, total) = device.record(|| x.affine(2.0, 0.0)?.sum(1))?;
        let sizes = (8..=19).flat_map(|bits| [1 << bits, 1 << bits, 3 << (bits - 1)]);
        let canaries = sizes.map(|size| device.upload(&vec![0xa5_u8; size])).collect::<Result<Vec<_>>>()?;
        assert_eq!(stats(device).cached, 0, "the canaries have every free block");
        device.trim()?;
        x.fill(2.0)?;
        graph.replay()?;
        assert_eq!(total.to_scalar::<f32>()?, (4 << 17) as f32);
        for canary in canaries {
            assert_same(&canary.to_vec()?, &vec![0xa5_u8; canary.size()]);
        }
        drop((graph, total, x));
        assert_eq!(stats(device).in_use, 0);
        Ok(())
    }

    fn custom_kernels_and_large_copies_are_recorded(device) {
        let large = Tensor::zeros(device, DType::F32, &[MIB])?;
        let (x, y) = (large.narrow(0, MIB - 2, 2)?, Tensor::zeros(device, DType::F32, &[2])?);
        let (graph, ()) = device.record(|| {
            axpy(&axpy_kernel(device)?, 2.0, &large.copy()?.narrow(0, MIB - 2, 2)?, &y)
        })?;
        for values in [[1.0_f32, 2.0], [10.0, 20.0]] {
            x.write(&values)?;
            graph.replay()?;
        }
        drop(graph);
        assert_eq!(y.to_vec::<f32>()?, [22.0, 44.0]);
        Ok(())
    }

    fn a_replay_reports_a_bad_index(device) {
        let table = Tensor::from_slice(device, &[5.0_f32, 6.0], &[2, 1])?;
        let index = Tensor::zeros(device, DType::U32, &[1])?;
        let (graph, row) = device.record(|| table.gather_rows(&index))?;
        let look_up = |at: u32| index.write(&[at]).and_then(|()| graph.replay()).and_then(|()| row.to_scalar::<f32>());
        assert_fails!(look_up(2), Error::IndexOutOfRange);
        assert_eq!(look_up(1)?, 6.0);
        Ok(())
    }

    fn another_threads_work_stays_out_of_a_graph(device) {
        let zero = || Tensor::zeros(device, DType::F32, &[1]);
        let (theirs, ours, done) = (zero()?, zero()?, AtomicBool::new(false));
        let count_on = || -> Result<f32> {
            let mut count = 0.0;
            while !done.load(Ordering::Relaxed) {
                theirs.affine_into(1.0, 1.0, &theirs)?;
                count += 1.0;
                device.synchronize()?;
                thread::yield_now();
            }
            Ok(count)
        };
        let count = thread::scope(|scope| {
            let other = scope.spawn(count_on);
            let replayed = (0..30).try_for_each(|_| device.record(|| ours.affine_into(1.0, 1.0, &ours))?.0.replay());
            done.store(true, Ordering::Relaxed);
            replayed.and(other.join().unwrap())
        })?;
        assert_eq!((ours.to_scalar()?, theirs.to_scalar()?), (60.0_f32, count));
        Ok(())
    }
}

#[test]
fn a_replay_is_one_launch_and_a_drop_leaves_nothing() {
    simulated(Simulator::new(), |device| {
        let x = Tensor::zeros(device, DType::F32, &SHAPE)?;
        let (graph, _) = device.record(|| layer(&x))?;
        let kernels = calls("hipModuleLaunchKernel");
        graph.replay()?;
        assert_eq!(
            (calls("hipGraphLaunch"), calls("hipModuleLaunchKernel")),
            (1, kernels)
        );
        drop(graph);
        assert_eq!(live(Object::Graph) + live(Object::ExecutableGraph), 0);
        Ok(())
    });
}

#[test]
fn a_capture_that_fails_leaves_the_steps_and_a_usable_stream() {
    simulated(Simulator::new(), |device| {
        let x = Tensor::zeros(device, DType::F32, &[1])?;
        // The first launch is the recording's own run, and the second is the capture's.
        hip_sim::fail("hipModuleLaunchKernel:2=1");
        let (graph, y) = device.record(|| x.affine(1.0, 1.0))?;
        x.write(&[2.0_f32])?;
        graph.replay()?;
        assert_eq!(y.to_vec::<f32>()?, [3.0]);
        assert_eq!(live(Object::Graph) + live(Object::ExecutableGraph), 0);
        replay_with_new_inputs(device)
    });
}
