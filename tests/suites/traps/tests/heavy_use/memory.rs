//! Leaks, caps and caches.

use std::sync::Barrier;

use compute_core::op::{Gather, Matmul, Norm, NormKind, Scatter, Softmax};
use compute_core::{Buffer, Op};
use compute_dispatch::{
    DType, Device, Error, GeluForm, HostView, HostViewMut, Layout, MemoryStats, Policy, Result,
    Tensor, TensorSpec, dispatch_matmul, f16,
};

use crate::heap;

const MIB: usize = 1 << 20;

fn stats(device: &Device) -> Result<MemoryStats> {
    Ok(device.memory_stats()?.expect("it keeps a pool"))
}

pub fn a_busy_pool_leaks(device: &Device) -> Result<()> {
    memory_stays_flat(device, 4000)
}

pub fn a_busy_pool_leaks_over_a_million_ops(device: &Device) -> Result<()> {
    memory_stays_flat(device, 1_000_000)
}

/// Every worker loops, so none is ever free to run what an op queues for it.
fn memory_stays_flat(device: &Device, ops: usize) -> Result<()> {
    const WORKERS: usize = 4;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(WORKERS);
    let barrier = Barrier::new(WORKERS);
    let readings = pool.build().unwrap().broadcast(|_| {
        let [x, y] = [(); 2].map(|()| Tensor::zeros(device, DType::F32, &[128, 768]).unwrap());
        [100, ops / WORKERS].map(|count| {
            barrier.wait();
            (0..count).for_each(|_| x.gelu_into(GeluForm::Erf, &y).unwrap());
            barrier.wait();
            let reading = [heap::live(), heap::resident()];
            barrier.wait();
            reading
        })
    });
    let [before, after] = readings[0];
    println!("[heap, resident] bytes: {before:?} before {ops} ops, {after:?} after");
    assert!(after[0] < before[0] + MIB / 4 && after[1] < before[1] + 4 * MIB);
    Ok(())
}

pub fn a_long_half_row_outgrows_the_cap(device: &Device) -> Result<()> {
    const WIDTH: usize = 1 << 20;
    let row = TensorSpec::contiguous(DType::F16, &[WIDTH])?;
    let (x, y) = (device.alloc(2 * WIDTH)?, device.alloc(2 * WIDTH)?);
    device.set_memory_cap(Some(stats(device)?.in_use + MIB))?;
    let op = Softmax::new(row, row)?.into();
    let (growth, outcome) = heap::growth_during(|| device.run(&op, &[&x], &[&y]));
    outcome?;
    // A GPU's memory is not on the heap, but its compiler's is.
    assert!(
        growth <= MIB || device.info().gpu.is_some(),
        "{growth} bytes more"
    );
    let share = f16::from_f32(1.0 / WIDTH as f32);
    assert!(y.to_vec::<f16>()?.iter().all(|&y| y == share));
    Ok(())
}

/// Every op that takes whole rows, on one that is both strided and of 16 bits.
pub fn scratch_grows_with_a_row(device: &Device) -> Result<()> {
    const WIDTH: usize = 5 << 20;
    let spaced = |shape: &[usize], strides: &[isize]| {
        Layout::new(0, shape, strides).map(|layout| TensorSpec::new(DType::BF16, layout))
    };
    let (x, row) = (spaced(&[1, WIDTH], &[0, 2])?, spaced(&[WIDTH], &[2])?);
    let (one, index) = (
        spaced(&[1, 1], &[1, 1])?,
        TensorSpec::contiguous(DType::U32, &[1])?,
    );
    let norm = Norm::new(NormKind::Layer, 1e-5, x, x)?.with_residual(x, x)?;
    let ops: [Op; 5] = [
        Softmax::new(x, x)?.with_mask(row)?.into(),
        norm.with_weight(row)?.with_bias(row)?.into(),
        Gather::new(x, index, x)?.into(),
        Scatter::new(x, index, x)?.into(),
        Matmul::new(one, x, x)?.with_beta(1.0)?.into(),
    ];
    let buffers = [(); 3].map(|()| device.alloc(x.buffer_size()).unwrap());
    let [zeros, outputs @ ..]: [&Buffer; 3] = buffers.each_ref();
    device.set_memory_cap(Some(stats(device)?.in_use + 8 * MIB))?;
    for op in ops {
        let (inputs, outputs) = (
            vec![zeros; op.inputs().len()],
            &outputs[..op.outputs().len()],
        );
        let (growth, outcome) = heap::growth_during(|| device.run(&op, &inputs, outputs));
        outcome?;
        assert!(growth <= 8 * MIB, "{op} took {growth} bytes");
    }
    Ok(())
}

pub fn a_cap_below_what_is_in_use_is_accepted(device: &Device) -> Result<()> {
    let _held = device.alloc(4 * MIB)?;
    let in_use = stats(device)?.in_use;
    let refusal = device.set_memory_cap(Some(in_use - 1));
    assert!(matches!(refusal, Err(Error::InvalidArgument { .. })));
    assert_eq!(stats(device)?.cap, None);
    device.set_memory_cap(Some(in_use))
}

/// Each step makes a cache that is one token longer, while the last is still alive.
pub fn a_growing_kv_cache_fills_the_cache(device: &Device) -> Result<()> {
    let share_of_card = device
        .info()
        .gpu
        .as_ref()
        .map_or(0, |gpu| gpu.total_memory / 8);
    let mut _keys = device.alloc(0)?;
    for tokens in 1..=150 {
        _keys = device.alloc(tokens * (128 << 10))?;
        let MemoryStats { cached, peak, .. } = stats(device)?;
        let limit = peak + (2 * peak).max(share_of_card as usize).max(16 * MIB);
        assert!(
            cached <= limit,
            "{cached} bytes are cached after a peak of {peak}"
        );
    }
    Ok(())
}

pub fn threads_that_tile_starve_each_other(device: &Device) -> Result<()> {
    const THREADS: usize = 8;
    let [m, k, n] = [300, 16, 200];
    device.set_memory_cap(Some(stats(device)?.in_use + (100 << 10)))?;
    let (strict, start) = (Policy::Strict(device.clone()), Barrier::new(THREADS));
    let multiply = |thread: usize| -> Result<()> {
        let (a, b, mut y) = (
            vec![thread as f32; m * k],
            vec![1.0; k * n],
            vec![-1.0; m * n],
        );
        start.wait();
        let (a, b) = (HostView::new(&a, &[m, k])?, HostView::new(&b, &[k, n])?);
        dispatch_matmul(a, b, HostViewMut::new(&mut y, &[m, n])?, &strict)?;
        assert!(y.iter().all(|&y| y == (thread * k) as f32));
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: [_; THREADS] =
            std::array::from_fn(|thread| scope.spawn(move || multiply(thread)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}
