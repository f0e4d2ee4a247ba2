//! The pool of large blocks. It is one test in a program of its own, as the counts are global.

use compute_core::op::Matmul;
use compute_core::{DType, Error, Result, TensorSpec};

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

    // Scratch counts, on whichever threads keep it.
    let square = TensorSpec::contiguous(DType::BF16, &[300, 300])?;
    let op = Matmul::new(square, square, square)?.into();
    let (a, y) = (
        device.alloc(square.buffer_size())?,
        device.alloc(square.buffer_size())?,
    );
    let multiply = || device.run(&op, &[&a, &a], &[&y]);
    multiply()?;
    assert!(stats().cached > 0);
    device.set_memory_cap(Some(stats().in_use))?;
    assert_eq!(stats().cached, 0);
    assert!(matches!(multiply(), Err(Error::OutOfMemory { .. })));
    // There is room for one thread's, and the others stay out.
    device.set_memory_cap(Some(stats().in_use + MIB))?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(8)
        .build()
        .unwrap();
    pool.broadcast(|_| multiply())
        .into_iter()
        .collect::<Result<()>>()?;
    assert!((1..=MIB).contains(&stats().cached));
    drop(device.alloc(MIB)?);
    device.trim()?;
    assert_eq!(stats().cached, 0);
    Ok(())
}
