//! Faults between an op and its backend: in staging, decompositions and the checks of options.

use std::sync::Arc;

use compute_core::op::{
    Binary, BinaryFunction, BinaryInPlace, Custom, Distribution, Matmul, Random, Reduce, Reduction,
    StridedCopy, philox,
};
use compute_core::{DType, Device, Error, Layout, Op, Result, TensorSpec, f16};

use crate::{matmul, spec};

const THREADS: usize = 4;
const ROUNDS: usize = 100;

/// Calls `update` on all threads at once.
fn race(update: impl Fn() -> Result<()> + Sync) {
    let start = std::sync::Barrier::new(THREADS);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                start.wait();
                (0..ROUNDS).for_each(|_| update().expect("an update is valid"));
            });
        }
    });
}

/// Four threads do `x += 1`: in place, with `x` as an input too, and as a matmul into a transpose.
pub fn concurrent_updates_are_lost(device: &Device) -> Result<()> {
    const SIDE: usize = 64;
    let (square, one) = (spec(DType::F32, &[SIDE, SIDE]), spec(DType::F32, &[]));
    let transposed = TensorSpec::new(DType::F32, square.layout().transpose(0, 1)?);
    let (column, row) = (spec(DType::F32, &[SIDE, 1]), spec(DType::F32, &[1, SIDE]));
    let ones = device.upload(&[1f32; SIDE])?;
    let x = device.alloc(square.buffer_size())?;
    let add = BinaryFunction::Add;
    let updates: [(Op, &[_]); 3] = [
        (BinaryInPlace::new(add, one, square)?.into(), &[&ones]),
        (Binary::new(add, square, one, square)?.into(), &[&x, &ones]),
        (
            Matmul::new(column, row, transposed)?.with_beta(1.0)?.into(),
            &[&ones, &ones],
        ),
    ];
    for (op, inputs) in updates {
        x.write(0, &[0f32; SIDE * SIDE])?;
        race(|| device.run(&op, inputs, &[&x]));
        let least = x.to_vec::<f32>()?.into_iter().fold(f32::INFINITY, f32::min);
        assert_eq!(least, (THREADS * ROUNDS) as f32, "{op}");
    }
    Ok(())
}

/// The ops are those that a backend may see in another form than the one given.
pub fn supports_disagrees_with_run(device: &Device) -> Result<()> {
    let floats = |shape: &[usize]| spec(DType::F32, shape);
    let (dense, gappy) = (floats(&[3]), Layout::new(0, &[3], &[2])?);
    let gappy = TensorSpec::new(DType::F32, gappy);
    let ops: [Op; 6] = [
        Custom::new(Arc::new(()), &[gappy], &[dense])?.into(),
        StridedCopy::new(gappy, dense)?.into(),
        BinaryInPlace::new(BinaryFunction::Add, dense, gappy)?.into(),
        matmul(gappy, dense)?.into(),
        matmul(floats(&[3, 0]), floats(&[0, 2]))?.into(),
        Reduce::new(Reduction::Sum, 1, floats(&[3, 0]), gappy)?.into(),
    ];
    let zeros = device.alloc(gappy.buffer_size())?;
    for op in ops {
        match device.run_new(&op, &vec![&zeros; op.inputs().len()]) {
            Ok(_) => assert!(device.supports(&op), "{op} ran"),
            Err(Error::Unsupported { .. }) => assert!(!device.supports(&op), "{op} was refused"),
            Err(other) => return Err(other),
        }
    }
    Ok(())
}

/// A range past f16's is refused, and the widest that fits gives the bits that it always gave.
pub fn f16_uniform_piles_up_at_the_largest_value(device: &Device) -> Result<()> {
    let y = spec(DType::F16, &[1024]);
    let uniform = |low, high| Random::new(Distribution::Uniform { low, high }, 7, 0, y);
    for (low, high) in [(0.0, 1e5), (-1e5, 0.0)] {
        let Err(Error::InvalidArgument { detail, .. }) = uniform(low, high) else {
            panic!("{low} to {high} was not refused");
        };
        assert!(
            detail.contains("100000") && detail.contains("f16"),
            "{detail}"
        );
    }
    let drawn = device.run_new(&uniform(0.0, 65536.0)?.into(), &[])?;
    let words = (0..256).flat_map(|block| philox(7, block));
    let expected = words.map(|word| f16::from_f32(((word >> 8) as f32 / 256.0).min(65504.0)));
    assert_eq!(drawn[0].to_vec::<f16>()?, expected.collect::<Vec<_>>());
    Ok(())
}
