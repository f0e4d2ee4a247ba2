//! When HIP's graphs are used, and when the steps are replayed instead.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use compute_core::op::StridedCopy;
use compute_core::{Device, Error, Layout, TensorSpec};
use hip_sim::{Object, Simulator, calls, fail, live};
use rocm_tests::{Product, assert_mentions, check_device, fact, floats, integers};

use crate::other_library::blocking_call;

/// Records a GEMM and a kernel of ours, replays them on new input, and says if that was one launch.
fn replays_natively(device: &Device) -> bool {
    let product = Product::new(0);
    let a = device.upload(&integers(product.a.len(), 5)).unwrap();
    let b = device.upload(&product.b).unwrap();
    let y = floats(&[product.expected.len()]);
    let last = product.expected.len() - 1;
    let backwards = TensorSpec::new(y.dtype(), Layout::new(last, &[last + 1], &[-1]).unwrap());
    let reverse = StridedCopy::new(backwards, y).unwrap().into();
    let work = || device.run_new(&reverse, &[&device.run_new(&product.op, &[&a, &b])?[0]]);
    let (graph, reversed) = device.record(work).unwrap();

    a.write(0, &product.a).unwrap();
    let launches = calls("hipGraphLaunch");
    graph.replay().unwrap();
    let reversed = reversed[0].to_vec::<f32>().unwrap();
    assert!(reversed.iter().rev().eq(&product.expected));
    calls("hipGraphLaunch") > launches
}

fn assert_steps_are_replayed(simulator: Simulator, reason: &str) {
    simulator.run(|| {
        let device = compute_rocm::device(0).unwrap();
        assert!(!replays_natively(&device));
        assert_eq!(calls("hipStreamBeginCapture"), 0);
        let graphs = fact(&device.diagnostics(), "graphs");
        assert_mentions(graphs, &["step by step", reason]);
    });
}

#[test]
fn sound_releases_replay_with_one_launch() {
    for (major, minor) in [(6, 3), (7, 1), (7, 13)] {
        Simulator::new().release(major, minor).run(|| {
            let device = compute_rocm::device(0).unwrap();
            assert!(replays_natively(&device));
            assert_eq!(fact(&device.diagnostics(), "graphs"), "native");
        });
    }
}

#[test]
fn trap_graphs_are_wrong_on_rocm_7_2() {
    assert_steps_are_replayed(Simulator::new().release(7, 2), "HIP 7.2");
}

#[test]
fn trap_hip_5_2_leaves_kernels_out_of_a_capture() {
    assert_steps_are_replayed(Simulator::new().release(5, 2), "HIP 5");
}

#[test]
fn a_variable_turns_native_graphs_off() {
    let with = |value| Simulator::new().env("COMPUTE_GRAPHS", value);
    assert_steps_are_replayed(with("steps"), "COMPUTE_GRAPHS=steps");
    with("maybe").run(|| {
        let error = compute_rocm::device(0).unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }));
        assert_mentions(error, &["COMPUTE_GRAPHS", "maybe", "steps"]);
    });
}

#[test]
fn trap_a_spoilt_capture_leaves_its_stream_unusable() {
    Simulator::new().rocm(7).run(|| {
        let device = compute_rocm::device(0).unwrap();
        fail("hipStreamEndCapture:1=901");
        assert!(!replays_natively(&device));
        check_device(&device);
        assert!(replays_natively(&device));
        assert_eq!(live(Object::Stream), 1);
    });
}

#[test]
fn trap_a_blocking_call_on_another_thread_spoils_every_capture() {
    Simulator::new().run(|| {
        let device = compute_rocm::device(0).unwrap();
        let interrupted = AtomicBool::new(false);
        thread::scope(|scope| {
            let recorder = scope.spawn(|| {
                while !interrupted.load(Ordering::Relaxed) {
                    replays_natively(&device);
                }
            });
            while blocking_call() == 0 && !recorder.is_finished() {
                thread::yield_now();
            }
            interrupted.store(true, Ordering::Relaxed);
        });
        assert!(replays_natively(&device));
    });
}

#[test]
fn a_gemm_that_fails_in_a_capture_is_not_left_out_of_the_replay() {
    Simulator::new().rocm(7).run(|| {
        // The first is the recording's own run.
        fail("hipExtModuleLaunchKernel:2");
        assert!(!replays_natively(&compute_rocm::device(0).unwrap()));
        assert_eq!(live(Object::ExecutableGraph), 0);
    });
}

#[test]
fn one_card_opens_rocblas_while_another_records() {
    Simulator::new().devices("gfx90a,gfx1201").run(|| {
        let [recording, opening] = [0, 1].map(|n| compute_rocm::device(n).unwrap());
        assert!(replays_natively(&recording));
        thread::scope(|scope| {
            let opener = scope.spawn(|| fact(&opening.diagnostics(), "gemm"));
            while !opener.is_finished() {
                assert!(replays_natively(&recording));
            }
            assert!(opener.join().unwrap().starts_with("rocBLAS"));
        });
    });
}
