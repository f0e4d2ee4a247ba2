//! `Device::record` beside other threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use compute_dispatch::{DType, Error, GeluForm, Result, Tensor};
use rayon::prelude::*;

use crate::harness::{Other, assert_refused, increment, pool, scalar, value};

/// Runs `b` on another worker of the pool, and waits for it in a way that runs no other task.
fn join_apart<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let done = AtomicBool::new(false);
    let wait = || {
        while !done.load(Ordering::Acquire) {
            thread::yield_now();
        }
        a()
    };
    rayon::join(wait, || (b(), done.store(true, Ordering::Release)).0)
}

on_every_backend! {
    fn a_replay_of_joined_ops_is_never_stale(device) {
        let (x, z) = (scalar(device, 1.0)?, scalar(device, 1.0)?);
        let joined = || {
            let (a, b) = rayon::join(|| x.relu(), || x.exp());
            Ok::<_, Error>((a?, b?))
        };
        assert_refused(device.record(joined));

        // With an op on its own thread too, it shows when the input changes.
        let summed = device.record(|| joined().and_then(|(a, b)| a.add(&b)))?;
        let returned = device.record(|| Ok::<_, Error>((joined()?, z.relu()?)))?;
        summed.0.replay()?;
        x.write(&[2.0_f32])?;
        assert_refused(summed.0.replay());
        assert_refused(returned.0.replay());
        Ok(())
    }

    fn stolen_tasks_stay_out_of_a_graph(device) {
        let (ours, theirs) = (scalar(device, 0.0)?, scalar(device, 0.0)?);
        let work = || {
            rayon::yield_now();
            increment(&ours)
        };
        let unrelated = || increment(&theirs).and_then(|()| value(&theirs));
        // The other task is first in the worker's own queue, and then in the pool's.
        let pool = pool(1);
        let (recorded, read) = pool.install(|| rayon::join(|| device.record(work), unrelated));
        assert_eq!(read, Ok(1.0), "the other task is not disturbed");
        assert_refused(recorded);

        let read = Mutex::new(None);
        let recorded = pool.in_place_scope(|scope| {
            let queue = || scope.spawn(|_| *read.lock().unwrap() = Some(unrelated()));
            pool.install(|| device.record(|| {
                thread::scope(|outside| _ = outside.spawn(queue));
                while read.lock().unwrap().is_none() {
                    rayon::yield_now();
                }
                increment(&ours)
            }))
        });
        assert_eq!(read.into_inner().unwrap(), Some(Ok(2.0)));
        assert_refused(recorded);
        Ok(())
    }

    fn a_half_that_another_worker_took_is_missed_loudly(device) {
        pool(2).install(|| {
            let (a, b) = (scalar(device, 0.0)?, scalar(device, 0.0)?);
            assert_refused(device.record(|| {
                let (a, b) = join_apart(|| increment(&a), || increment(&b));
                a.and(b)
            }));
            Ok(())
        })
    }

    fn a_helper_cannot_take_part_unseen(device) {
        let (x, other) = (scalar(device, 1.0)?, Other::new());
        // It works on a result of the recording, reads one, or makes memory that must start as zeros.
        assert_refused(device.record(|| other.with(&x.relu()?, Tensor::exp)));
        assert_refused(device.record(|| other.with(&x.relu()?, value)));
        assert_refused(device.record(|| {
            let sum = other.with(&x, |x| Tensor::zeros(x.device(), DType::F32, &[1]))?;
            sum.add_into(&x, &sum)
        }));
        // It updates in place what the recording uses.
        assert_refused(device.record(|| other.with(&x, increment).and_then(|()| x.relu())));
        Ok(())
    }

    fn a_result_that_only_the_caller_uses_is_refused_once_stale(device) {
        let (x, other) = (scalar(device, 1.0)?, Other::new());
        let (graph, (ours, theirs)) = device.record(|| Ok::<_, Error>((x.relu()?, other.with(&x, Tensor::relu)?)))?;
        graph.replay()?;
        assert_eq!(value(&theirs)?, 1.0);
        x.write(&[2.0_f32])?;
        graph.replay()?;
        assert_eq!(value(&ours)?, 2.0);
        assert_refused(value(&theirs));
        assert_refused(theirs.exp());
        assert_eq!(other.with(&theirs, value)?, 1.0, "to its own thread it may be a snapshot");
        theirs.fill(3.0)?;
        assert_eq!(value(&theirs)?, 3.0);
        Ok(())
    }

    fn another_graph_counts_as_a_write(device) {
        let (x, other) = (scalar(device, 1.0)?, Other::new());
        let (advance, ()) = device.record(|| increment(&x))?;
        let (graph, _) = device.record(|| other.with(&x, Tensor::relu)?.exp())?;
        advance.replay()?;
        assert_refused(graph.replay());
        Ok(())
    }

    fn unrelated_threads_go_on_during_a_recording(device) {
        let (weight, x, other) = (scalar(device, 3.0)?, scalar(device, 1.0)?, Other::new());
        let (count, staging) = (scalar(device, 0.0)?, scalar(device, 4.0)?);
        let (graph, (y, batch, served)) = device.record(|| {
            other.with(&count, increment)?;
            let batch = other.with(&staging, Tensor::relu)?;
            let served = pool(1).install(|| weight.relu())?;
            // A weight that another thread prepares just in time is a constant.
            let doubled = other.with(&weight, |weight| weight.affine(2.0, 0.0))?;
            Ok::<_, Error>((x.mul(&doubled)?, batch, served))
        })?;
        other.with(&staging, |staging| staging.write(&[9.0_f32]))?;
        x.write(&[2.0_f32])?;
        graph.replay()?;
        let values = [&y, &count, &batch, &served].map(|tensor| value(tensor).unwrap());
        assert_eq!(values, [12.0, 1.0, 4.0, 3.0]);
        Ok(())
    }

    fn each_task_of_a_busy_pool_records_its_own_graph(device) {
        // On the CPU, an op of this size is shared with the pool.
        let len = if device.info().gpu.is_some() { 8 } else { 1 << 15 };
        let weight = Tensor::full(device, DType::F32, &[len], 1.0)?;
        let task = |task: u8| -> Result<()> {
            let x = Tensor::zeros(device, DType::F32, &[len])?;
            x.add_into(&weight, &x)?;
            let (graph, y) = device.record(|| x.gelu(GeluForm::Erf)?.add(&weight))?;
            x.fill(f64::from(task) + 10.0)?;
            graph.replay()?;
            assert_eq!(y.to_vec::<f32>()?[len - 1], f32::from(task) + 11.0);
            Ok(())
        };
        pool(4).install(|| (0..32_u8).into_par_iter().try_for_each(task))
    }
}
