//! Memory, streams and the current device.

use hip_sim::Simulator;

use crate::hip::*;

#[test]
fn fresh_memory_holds_nan() {
    Simulator::new().run(|| {
        for floats in [3, 3 << 20] {
            assert!(
                download(allocate(floats), floats)
                    .iter()
                    .all(|x| x.is_nan())
            );
        }
    });
}

#[test]
fn work_runs_only_when_something_waits_for_it() {
    Simulator::new().run(|| {
        let (x, stream) = (upload(&[7.0]), non_blocking_stream());
        call!(HIP.hipMemsetAsync(x, 0, 4_usize, stream));
        assert_eq!(download(x, 1), [7.0]);
        call!(HIP.hipStreamSynchronize(stream));
        assert_eq!(download(x, 1), [0.0]);
    });
}

#[test]
fn memory_is_capped() {
    Simulator::new().memory_mib(1).run(|| {
        let first = allocate(1 << 18);
        let mut second = 0_usize;
        assert_eq!(status!(HIP.hipMalloc(&raw mut second, 1_usize)), 2);
        call!(HIP.hipFree(first));
        call!(HIP.hipMalloc(&raw mut second, 1_usize));
    });
}

#[test]
fn the_nth_call_fails() {
    Simulator::new()
        .env("HIP_SIM_FAIL", "hipInit:2=700")
        .run(|| {
            assert_eq!([0; 3].map(|flags| status!(HIP.hipInit(flags))), [0, 700, 0]);
            assert_eq!((hip_sim::calls("hipInit"), hip_sim::failed_calls()), (3, 1));
        });
}

#[test]
fn the_current_device_is_per_thread() {
    Simulator::new().run_expecting_failure("this thread's current device is 0", || {
        call!(HIP.hipSetDevice(1));
        let (x, stream) = (allocate(1), non_blocking_stream());
        let fill = move || call!(HIP.hipMemsetAsync(x, 0, 4_usize, stream));
        std::thread::spawn(fill).join().unwrap();
    });
}

#[test]
fn bad_pointers_are_violations() {
    let simulator = Simulator::new();
    simulator.run_expecting_failure("needs 8 bytes", || drop(download(allocate(1), 2)));
    simulator.run_expecting_failure("not in live device memory", || {
        let x = allocate(1);
        call!(HIP.hipFree(x));
        download(x, 1);
    });
    simulator.run_expecting_failure("is on device 0, but is used on device 1", || {
        let x = allocate(1);
        call!(HIP.hipSetDevice(1));
        download(x, 1);
    });
}

#[test]
fn a_capture_may_not_allocate() {
    Simulator::new().run_expecting_failure("during a stream capture", || {
        let stream = non_blocking_stream();
        call!(HIP.hipStreamBeginCapture(stream, 1));
        allocate(1);
    });
}
