//! Describing and opening cards.

use std::sync::Barrier;
use std::thread;

use compute_core::Error;
use compute_gpu::KernelSource;
use hip_sim::{Object, Simulator, live};
use rocm_tests::{Product, assert_mentions, check_device, check_layer_norm, fact};

use crate::other_library::last_error;

#[test]
fn each_layout_describes_its_cards_without_opening_them() {
    for major in [5, 6, 7] {
        let simulator = Simulator::new().rocm(major).memory_mib(512);
        simulator.devices("gfx942,gfx1103").run(|| {
            let devices = compute_rocm::report().devices.unwrap();
            let [big, small] = [0, 1].map(|n| devices[n].clone().unwrap());
            assert_eq!(
                (&*big.id, &*big.name),
                ("rocm:0", "Simulated AMD GPU (gfx942)")
            );
            let [big, small] = [big, small].map(|info| info.gpu.unwrap());
            assert_eq!(big.architecture, "gfx942:sramecc+:xnack-");
            assert_eq!(
                (big.wave_size, big.compute_units, big.integrated),
                (64, 4, false)
            );
            assert_eq!(
                (small.wave_size, small.compute_units, small.integrated),
                (32, 3, true)
            );
            assert_eq!(
                (big.total_memory, &*small.pci_address),
                (512 << 20, "0001:0b:02.0")
            );
            assert_eq!(
                (big.max_threads_per_block, big.max_shared_memory),
                (1024, 65536)
            );
            assert_eq!(big.max_grid, [i32::MAX as u32, 65536, 65536]);
            assert!(big.runtime_version.starts_with(&format!("{major}.")));
            assert_eq!(big.driver_version, big.runtime_version);
            assert_eq!(live(Object::Stream), 0);
        });
    }
}

#[test]
fn sixteen_racing_threads_get_one_device_and_right_results() {
    Simulator::new().run(|| {
        let start = &Barrier::new(16);
        let race = |seed| {
            start.wait();
            // Not device 0, which would be current on every thread anyway.
            let device = compute_rocm::device(1).unwrap();
            check_layer_norm(&device, seed).unwrap();
            Product::new(seed).check(&device).unwrap();
            device
        };
        let devices = thread::scope(|scope| {
            let threads: [_; 16] = std::array::from_fn(|seed| scope.spawn(move || race(seed)));
            threads.map(|thread| thread.join().unwrap())
        });
        assert!(devices.iter().all(|device| *device == devices[0]));
        assert_eq!((live(Object::Stream), live(Object::BlasHandle)), (1, 1));
    });
}

#[test]
fn with_no_card_the_error_gives_the_version_and_a_remedy() {
    for major in [5, 6] {
        Simulator::new().rocm(major).devices("").run(|| {
            let error = compute_rocm::device(0).unwrap_err();
            assert!(matches!(&error, Error::Unavailable { remedy, .. } if !remedy.is_empty()));
            assert_mentions(error, &[&format!("HIP {major}."), "found no device"]);
        });
    }
}

#[test]
fn a_variable_that_hides_the_cards_is_blamed() {
    Simulator::new()
        .devices("")
        .env("HIP_VISIBLE_DEVICES", "7")
        .run(|| {
            let report = compute_rocm::report();
            assert_mentions(
                report.devices.unwrap_err(),
                &["HIP_VISIBLE_DEVICES=7", "unset"],
            );
            assert_mentions(
                fact(&report.diagnostics, "HIP_VISIBLE_DEVICES"),
                &["7", "only these cards"],
            );
        });
}

#[test]
fn an_ordinal_past_the_last_card_lists_the_cards() {
    Simulator::new().run(|| {
        for ordinal in [2, 1 << 32, usize::MAX] {
            assert_mentions(
                compute_rocm::device(ordinal).unwrap_err(),
                &["rocm:0, rocm:1"],
            );
        }
    });
}

#[test]
fn a_card_that_hiprtc_does_not_know_is_refused_and_the_others_work() {
    Simulator::new().rocm(5).devices("gfx1201,gfx90a").run(|| {
        let error = compute_rocm::device(0).unwrap_err();
        assert_eq!(
            compute_rocm::report().devices.unwrap()[0],
            Err(error.clone())
        );
        assert_mentions(error, &["rocm:0", "gfx1201", "gfx1100", "newer ROCm"]);
        check_device(&compute_rocm::device(1).unwrap());
    });
}

#[test]
fn trap_hsa_override_gfx_version_is_set() {
    let simulator = Simulator::new().env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    simulator.devices("gfx1031,gfx90a").run(|| {
        let shown = fact(
            &compute_rocm::report().diagnostics,
            "HSA_OVERRIDE_GFX_VERSION",
        );
        assert_mentions(shown, &["10.3.0", "poses as this architecture"]);
        let device = compute_rocm::device(0).unwrap();
        assert_eq!(device.info().gpu.as_ref().unwrap().architecture, "gfx1030");
        check_device(&device);
        let other_generation = compute_rocm::device(1).unwrap_err();
        assert_mentions(
            other_generation,
            &["64 lanes", "unset HSA_OVERRIDE_GFX_VERSION"],
        );
    });
}

#[test]
fn a_fault_in_a_kernel_loses_only_that_device() {
    Simulator::new().rocm(7).run(|| {
        let device = compute_rocm::device(0).unwrap();
        hip_sim::fail("hipStreamSynchronize:1=700");
        for _ in 0..2 {
            let error = device.synchronize().unwrap_err();
            assert!(matches!(error, Error::DeviceLost { .. }));
            assert_mentions(error, &["hipErrorIllegalAddress"]);
        }
        check_device(&compute_rocm::device(1).unwrap());
    });
}

#[test]
fn trap_a_kernel_fault_ends_the_process_before_rocm_7() {
    let says = |name: &str| {
        let facts = compute_rocm::report().diagnostics;
        facts.iter().any(|(key, _)| key == name)
    };
    Simulator::new()
        .rocm(7)
        .run(|| assert!(!says("kernel fault")));
    Simulator::new().run_expecting_failure("HIP aborts", || {
        assert!(says("kernel fault"));
        hip_sim::fail("hipStreamSynchronize:1=700");
        _ = compute_rocm::device(0).unwrap().synchronize();
    });
}

#[test]
fn trap_a_block_above_the_launch_bounds_is_reported_like_a_fault() {
    Simulator::new().rocm(7).run(|| {
        let device = compute_rocm::device(0).unwrap();
        let source = "extern \"C\" __global__ void __launch_bounds__(128) k() {}";
        let kernel = KernelSource::new("bounded", source).compile(&device, "k");
        let kernel = kernel.unwrap();
        // SAFETY: the kernel takes nothing and does nothing.
        let launch = |block| unsafe { kernel.launch([1; 3], block).run() };
        let error = launch([16, 16, 1]).unwrap_err();
        assert!(
            matches!(error, Error::TooLarge { limit: 128, .. }),
            "{error}"
        );
        launch([128, 1, 1]).unwrap();
        check_device(&device);

        hip_sim::fail("hipModuleLaunchKernel:1=719");
        assert!(matches!(launch([128, 1, 1]), Err(Error::DeviceLost { .. })));
    });
}

#[test]
fn trap_no_card_is_called_integrated_before_rocm_6_2() {
    let simulator = Simulator::new().devices("gfx90c,gfx1036,gfx1103,gfx1151,gfx90a,gfx1100");
    simulator.release(6, 1).run(|| {
        let cards = compute_rocm::report().devices.unwrap().into_iter();
        let integrated = cards.map(|card| card.unwrap().gpu.unwrap().integrated);
        assert!(integrated.eq([true, true, true, true, false, false]));
    });
}

#[test]
fn trap_hip_7_keeps_the_last_error_until_it_is_read() {
    Simulator::new().rocm(7).run(|| {
        let device = compute_rocm::device(0).unwrap();
        // The allocator handles this by trying again.
        hip_sim::fail("hipMalloc:1");
        device.alloc(1 << 20).unwrap();
        assert_eq!((hip_sim::failed_calls(), last_error()), (1, 0));
        let absent = KernelSource::new("empty", "").compile(&device, "k");
        assert!(matches!(absent, Err(Error::InvalidArgument { .. })));
        assert_eq!(last_error(), 0);
    });
}
