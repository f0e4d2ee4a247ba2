//! Tensors of many blocks, which are shared out among threads.

use compute_core::op::*;
use compute_core::{DType, Layout, Op, Result, TensorSpec};
use rayon::prelude::*;

use crate::support::Order::{Columns, Padded, Rows, Scattered};
use crate::support::{Data, Order, assert_within, devices, rerun, spec, with_threads};

pub fn ops(dtype: DType, shape: [usize; 3], from: Order, to: Order) -> Result<Vec<Op>> {
    let [depth, height, width] = shape;
    let (x, y) = (spec(dtype, &shape, from), spec(dtype, &shape, to));
    let row = TensorSpec::contiguous(dtype, &[width])?;
    let indices = TensorSpec::contiguous(DType::U32, &[height])?;
    let table = |order| spec(dtype, &[height, width], order);
    let norm = Norm::new(NormKind::Layer, 1e-5, x, y)?.with_residual(y, x)?;
    let uniform = Distribution::Uniform {
        low: -1.0,
        high: 3.0,
    };
    let normal = Distribution::Normal {
        mean: 1.0,
        deviation: 2.0,
    };
    Ok(vec![
        StridedCopy::new(x, y)?.into(),
        Cast::new(x, spec(DType::I16, &shape, to))?.into(),
        Fill::new(2.5, y)?.into(),
        Random::new(uniform, 7, u64::MAX - 9, y)?.into(),
        Random::new(normal, 7, 0, y)?.into(),
        Unary::new(UnaryFunction::Gelu(GeluForm::Erf), x, y)?.into(),
        UnaryInPlace::new(UnaryFunction::Silu, y)?.into(),
        Binary::new(BinaryFunction::Sub, x, row, y)?.into(),
        BinaryInPlace::new(BinaryFunction::Mul, x, y)?.into(),
        Select::new(spec(DType::U8, &shape, from), x, row, y)?.into(),
        norm.with_weight(row)?.with_bias(row)?.into(),
        Norm::new(NormKind::Rms, 1e-5, x, y)?.into(),
        Softmax::new(x, y)?
            .with_scale(0.5)?
            .with_mask(row)?
            .with_causal(true)
            .into(),
        Reduce::new(Reduction::Mean, 1, x, spec(dtype, &[depth, width], to))?.into(),
        Reduce::new(Reduction::Sum, 2, x, spec(dtype, &[depth, height], to))?.into(),
        Reduce::new(Reduction::Max, 0, x, table(to))?.into(),
        Reduce::new(
            Reduction::ArgMax,
            2,
            x,
            spec(DType::U32, &[depth, height], to),
        )?
        .into(),
        Gather::new(table(from), indices, table(to))?.into(),
        Scatter::new(table(from), indices, table(to))?.into(),
    ])
}

#[test]
fn every_op_is_right_and_has_the_same_bits_on_any_number_of_threads() -> Result<()> {
    let cases = [
        (DType::F32, [2, 41, 2500], Rows, Rows, 1e-5),
        (DType::F32, [3, 300, 131], Columns, Padded, 1e-5),
        (DType::BF16, [2, 35, 2100], Padded, Columns, 1e-2),
        (DType::F64, [700, 19, 5], Scattered, Scattered, 1e-12),
    ];
    for (dtype, shape, from, to, tolerance) in cases {
        for op in ops(dtype, shape, from, to)? {
            let data = Data::new(&op, |fraction| 12.0 * fraction - 6.0);
            let expected = data.run(&compute_reference::device(), &op);
            for device in devices() {
                let serial = with_threads(1, || data.run(&device, &op));
                assert_within(tolerance, &serial, &expected, &device, &op);
                let shared = with_threads(5, || data.run(&device, &op));
                assert_within(0.0, &shared, &serial, &device, &op);
            }
        }
    }
    Ok(())
}

/// An op that ran other rayon jobs while it waited for its helpers would deadlock here, on the
/// lock that it holds itself.
#[test]
fn rayon_jobs_may_share_an_output() -> Result<()> {
    const JOBS: usize = 200;
    let device = compute_cpu::device()?;
    let y = TensorSpec::contiguous(DType::F32, &[1 << 18])?;
    let total = device.alloc(y.buffer_size())?;
    let add_one = UnaryInPlace::new(
        UnaryFunction::Affine {
            scale: 1.0,
            shift: 1.0,
        },
        y,
    )?
    .into();
    with_threads(4, || {
        let jobs = (0..JOBS).into_par_iter().with_max_len(1);
        jobs.try_for_each(|_| device.run(&add_one, &[], &[&total]))
    })?;
    assert!(
        total
            .to_vec::<f32>()?
            .iter()
            .all(|&value| value == JOBS as f32)
    );
    Ok(())
}

/// An output this large is written past the caches, which only aligned vectors can be.
#[test]
fn a_norm_larger_than_the_caches_equals_its_rows_run_alone() -> Result<()> {
    const WIDTH: usize = 1031;
    let device = compute_cpu::device()?;
    let row: Vec<f32> = (0..WIDTH).map(|column| (column as f32).sin()).collect();
    let normalize = |rows| {
        let y = TensorSpec::contiguous(DType::F32, &[rows, WIDTH])?;
        let x = TensorSpec::new(DType::F32, Layout::new(0, y.shape(), &[0, 1])?);
        let op = Norm::new(NormKind::Layer, 1e-5, x, y)?.into();
        device.run_new(&op, &[&device.upload(&row)?])?[0].to_vec::<f32>()
    };
    let alone = normalize(1)?;
    assert!(normalize(8192)?.chunks(WIDTH).all(|row| row == alone));
    Ok(())
}

#[test]
fn the_environment_may_refuse_threads() -> Result<()> {
    let impossible_stack = ("RUST_MIN_STACK", "1000000000000000000");
    if std::env::var(impossible_stack.0).as_deref() != Ok(impossible_stack.1) {
        rerun("the_environment_may_refuse_threads", &[impossible_stack]);
        return Ok(());
    }
    let device = compute_cpu::device()?;
    assert!(
        device
            .diagnostics()
            .contains(&("threads".into(), "1".into()))
    );
    let fill = Fill::new(3, TensorSpec::contiguous(DType::U8, &[1 << 22])?)?.into();
    assert_eq!(
        device.run_new(&fill, &[])?[0].to_vec::<u8>()?,
        vec![3; 1 << 22]
    );
    Ok(())
}
