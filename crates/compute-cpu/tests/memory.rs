//! The pool of large blocks. It is one test in a program of its own, as the counts are global.

use compute_core::{Error, Result};

const MIB: usize = 1 << 20;

#[test]
fn blocks_are_reused_capped_and_given_back() -> Result<()> {
    let device = compute_cpu::device()?;
    let stats = || device.memory_stats().unwrap().unwrap();

    drop(device.upload(&vec![0xffu8; MIB])?);
    assert_eq!((stats().in_use, stats().cached), (0, MIB));
    let reused = device.alloc(MIB - 100)?;
    assert_eq!((stats().driver_allocations, stats().buffers), (1, 1));
    assert!(reused.to_vec::<u8>()?.iter().all(|&byte| byte == 0));
    drop(reused);

    device.set_memory_cap(Some(64 * MIB))?;
    for size in 1..=32 {
        let _held = device.alloc(size * MIB)?;
        assert!(stats().in_use + stats().cached <= 64 * MIB);
    }
    assert!(matches!(
        device.alloc(65 * MIB),
        Err(Error::OutOfMemory { .. })
    ));

    device.set_memory_cap(None)?;
    assert!(matches!(
        device.alloc(1 << 50),
        Err(Error::OutOfMemory { .. })
    ));
    drop(device.alloc(MIB)?);
    device.trim()?;
    assert_eq!((stats().in_use, stats().cached, stats().buffers), (0, 0, 0));
    Ok(())
}
