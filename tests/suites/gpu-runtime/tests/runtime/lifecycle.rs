use std::sync::Barrier;
use std::thread;

use compute_dispatch::{DType, Device, Error, Result, Tensor};
use hip_sim::{Object, Simulator, calls, fail, live, stop_failing};

use crate::harness::{check_some_ops, open, output_of, processes, simulated};

/// Checks a matmul, and says which GEMM the device uses.
fn gemm_in_use(device: &Device) -> Result<String> {
    let ones = Tensor::from_slice(device, &[1.0_f32; 64 * 64], &[64, 64])?;
    assert_eq!(ones.matmul(&ones)?.to_vec::<f32>()?, [64.0; 64 * 64]);
    let mut facts = device.diagnostics().into_iter();
    Ok(facts.find(|(name, _)| name == "gemm").unwrap().1)
}

on_every_gpu! {
    fn a_process_exits_cleanly_with_work_in_flight(device) {
        let process = processes(|| {
            gemm_in_use(device)?;
            let x = Tensor::zeros(device, DType::F32, &[64, 64])?;
            let (graph, _) = device.record(|| x.matmul(&x)?.softmax())?;
            graph.replay()?;
            std::mem::forget(graph);
            Ok(())
        });
        for _ in 0..4 {
            thread::scope(|scope| {
                for mut command in [process(), process(), process(), process()] {
                    scope.spawn(move || output_of(&mut command));
                }
            });
        }
        Ok(())
    }
}

#[test]
fn sixteen_threads_race_for_one_device() {
    Simulator::new().run(|| {
        let start = Barrier::new(16);
        let devices = thread::scope(|scope| {
            let race = || {
                start.wait();
                let device = open("rocm:1");
                check_some_ops(&device).map(|()| device)
            };
            [(); 16]
                .map(|()| scope.spawn(race))
                .map(|thread| thread.join().unwrap().unwrap())
        });
        assert!(devices.iter().all(|device| *device == devices[0]));
        assert_eq!(live(Object::Stream), 1);
    });
}

#[test]
fn a_failed_open_leaves_nothing_and_can_be_retried() {
    Simulator::new().run(|| {
        fail("hipHostMalloc:1");
        assert!(compute_dispatch::device("rocm:1").is_err());
        assert_eq!(live(Object::Stream), 0);
        check_some_ops(&open("rocm:1")).unwrap();
        assert_fails!(
            compute_dispatch::device("rocm:2"),
            Error::Unavailable { device, remedy, .. } if device == "rocm:2" && remedy.contains("rocm:1")
        );
    });
}

#[test]
fn a_fatal_error_loses_that_device_alone() {
    simulated(Simulator::new().rocm(7), |device| {
        let buffer = device.alloc(4)?;
        fail("hipStreamSynchronize:1=700");
        assert_fails!(device.synchronize(), Error::DeviceLost { cause, .. } if cause.contains("700"));
        stop_failing();
        let before = calls("*");
        assert_fails!(buffer.to_vec::<u8>(), Error::DeviceLost { .. });
        assert_fails!(device.alloc(4), Error::DeviceLost { .. });
        assert_eq!(calls("*"), before, "a lost device is not called again");
        check_some_ops(&open("rocm:0"))
    });
}

#[test]
fn diagnostics_say_which_gemm_runs_and_why() {
    let with = |value| Simulator::new().env("COMPUTE_BLAS", value);
    for (simulator, expected) in [
        (with("auto"), "rocBLAS"),
        (with("own"), "own kernel (COMPUTE_BLAS=own)"),
        (with("auto").without_rocblas(), "own kernel ("),
    ] {
        simulated(simulator, |device| {
            let gemm = gemm_in_use(device)?;
            assert!(gemm.starts_with(expected), "{gemm}");
            device.trim()?;
            let with_vendors = u64::from(expected == "rocBLAS");
            assert_eq!(live(Object::BlasHandle), with_vendors);
            assert_eq!(
                live(Object::Allocation),
                with_vendors,
                "only a BLAS keeps a workspace"
            );
            Ok(())
        });
    }
    with("fast").run(|| {
        assert_fails!(
            compute_dispatch::device("rocm:0"),
            Error::InvalidArgument {
                op: "COMPUTE_BLAS",
                ..
            }
        );
    });
}
