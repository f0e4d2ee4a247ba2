use compute_dispatch::{DType, Error, GeluForm, Result, Tensor};
use hip_sim::{Object, Simulator, calls, live};

use crate::harness::{MIB, assert_same, check_some_ops, simulated, stats};

on_every_gpu! {
    fn a_loop_that_ran_once_asks_the_driver_for_nothing(device) {
        let step = || -> Result<()> {
            for rows in [1, 7, 30] {
                let x = Tensor::zeros(device, DType::F32, &[rows, 96])?;
                x.gelu(GeluForm::Tanh)?.add(&x)?.t()?.copy()?;
            }
            Ok(())
        };
        step()?;
        let warm = stats(device).driver_allocations;
        (0..10).try_for_each(|_| step())?;
        assert_eq!(stats(device).driver_allocations, warm);
        Ok(())
    }

    fn statistics_follow_the_buffers(device) {
        let counts = || {
            let stats = stats(device);
            (stats.in_use, stats.cached, stats.buffers)
        };
        let (first, second) = (device.alloc(MIB)?, device.alloc(2 * MIB + 1)?);
        let rounded = 2 * MIB + MIB / 4;
        assert_eq!(counts(), (MIB + rounded, 0, 2));
        drop(second);
        assert_eq!(counts(), (MIB, rounded, 1));
        device.trim()?;
        assert_eq!(counts(), (MIB, 0, 1));
        drop((first, device.alloc(0)?));
        assert_eq!(counts(), (0, MIB, 0));
        assert!(stats(device).peak >= MIB + rounded);
        assert!(stats(device).free.unwrap() > 0);
        Ok(())
    }

    fn a_recycled_block_is_zeroed(device) {
        drop(device.upload(&[0xff_u8; 1001])?);
        assert_same(&device.alloc(1001)?.to_vec::<u8>()?, &[0; 1001]);
        Ok(())
    }

    fn the_pool_does_not_hoard_under_a_cap(device) {
        device.set_memory_cap(Some(1024 * MIB))?;
        for mebibytes in 1..=256 {
            drop(device.alloc(mebibytes * MIB)?);
            let stats = stats(device);
            assert!(stats.cached <= 1024 * MIB, "{stats:?}");
        }
        Ok(())
    }

    fn a_cap_refuses_what_passes_it_and_can_be_lifted(device) {
        drop(device.alloc(8 * MIB)?);
        device.set_memory_cap(Some(4 * MIB))?;
        assert_eq!((stats(device).cached, stats(device).cap), (0, Some(4 * MIB)));
        let _held = device.alloc(3 * MIB)?;
        assert_fails!(device.alloc(2 * MIB), Error::OutOfMemory { requested, .. } if requested == 2 * MIB);
        assert_fails!(device.set_memory_cap(Some(MIB)), Error::InvalidArgument { .. });
        device.alloc(MIB)?;
        device.set_memory_cap(None)?;
        device.alloc(2 * MIB).map(drop)
    }

    fn the_device_stays_usable_after_running_out(device) {
        let total = device.info().gpu.as_ref().unwrap().total_memory as usize;
        let _held = device.alloc(MIB)?;
        for size in [total, 2 * total] {
            assert_fails!(device.alloc(size), Error::OutOfMemory { requested, .. } if requested == size);
        }
        check_some_ops(device)
    }
}

#[test]
fn a_full_device_gets_the_cache_back() {
    simulated(Simulator::new().memory_mib(64), |device| {
        drop(device.alloc(40 * MIB)?);
        let (asked, blocks) = (calls("hipMalloc"), live(Object::Allocation));
        let _held = device.alloc(48 * MIB)?;
        assert_eq!(calls("hipMalloc") - asked, 2, "it tries once more");
        assert_eq!(live(Object::Allocation), blocks);
        Ok(())
    });
}

#[test]
fn sizes_that_keep_growing_leave_most_of_the_device_free() {
    simulated(Simulator::new().memory_mib(128), |device| {
        for mebibytes in 1..=12 {
            drop(device.alloc(mebibytes * MIB)?);
        }
        let stats = stats(device);
        assert!(stats.cached <= 3 * stats.peak, "{stats:?}");
        Ok(())
    });
}

#[test]
fn allocating_and_dropping_never_wait() {
    simulated(Simulator::new(), |device| {
        (1..20).try_for_each(|size| device.alloc(size * 1000).map(drop))?;
        assert_eq!(calls("hipStreamSynchronize") + calls("hipFree"), 0);
        Ok(())
    });
}
