//! A backend written for release 0.1.0 refuses each later op, or gets its decomposition.

use compute_conformance::Suite;
use compute_core::op::{
    Activation, Binary, BinaryFunction, BinaryInPlace, Matmul, Unary, UnaryFunction, UnaryInPlace,
};
use compute_core::{DType, Error, Op, Result, TensorSpec, bf16};

use crate::picky;

/// The variants and functions of that release. It relies on what the release promised of them.
fn released(op: &Op) -> bool {
    use BinaryFunction::{Add, Div, Mul, Sub};
    use UnaryFunction::{Affine, Exp, Gelu, Relu, Silu, Sqrt, Tanh};
    let unary = |it| {
        matches!(
            it,
            Gelu(_) | Exp | Sqrt | Tanh | Silu | Relu | Affine { .. }
        )
    };
    let binary = |it| matches!(it, Add | Sub | Mul | Div);
    match op {
        Op::Unary(op) => unary(op.function()),
        Op::UnaryInPlace(op) => unary(op.function()),
        Op::Binary(op) => binary(op.function()),
        Op::BinaryInPlace(op) => binary(op.function()),
        Op::Matmul(op) => {
            assert_eq!([op.b().dtype(), op.y().dtype()], [op.a().dtype(); 2]);
            true
        }
        Op::Copy(_) | Op::Cast(_) | Op::Fill(_) | Op::Random(_) | Op::Select(_) => true,
        Op::Norm(_) | Op::Softmax(_) | Op::Reduce(_) | Op::Gather(_) | Op::Scatter(_) => true,
        _ => false,
    }
}

/// `relu(2 a b + y + bias)` for a batch of two rows that share `b`.
fn widening() -> Result<Matmul> {
    let halves = |shape: &[usize]| TensorSpec::contiguous(DType::BF16, shape);
    let y = TensorSpec::contiguous(DType::F32, &[2, 1, 1])?;
    let op = Matmul::widening(halves(&[2, 1, 2])?, halves(&[2, 1])?, y)?;
    let op = op.with_activation(Activation::Relu).with_alpha(2.0)?;
    op.with_beta(1.0)?.with_bias(halves(&[1])?)
}

#[test]
fn a_widening_matmul_becomes_casts_and_an_f32_matmul() -> Result<()> {
    let device = picky::device(released);
    let values = device.upload(&[16.0, 1.0, -16.0, 0.0].map(bf16::from_f32))?;
    for op in [widening()?.into(), Op::Matmul(widening()?)] {
        assert!(device.supports(&op));
        let y = device.upload(&[0.25f32; 2])?;
        device.run(&op, &[&values; 3], &[&y])?;
        assert_eq!(y.to_vec::<f32>()?, [530.25, 0.0]);
    }
    Ok(())
}

#[test]
fn a_widening_matmul_is_refused_where_there_is_no_cast() -> Result<()> {
    let device = picky::device(|op| released(op) && !matches!(op, Op::Cast(_)));
    let op = widening()?.into();
    assert!(!device.supports(&op));
    let error = device.run_new(&op, &[&device.alloc(8)?; 3]).unwrap_err();
    assert_eq!(error.to_string(), format!("picky does not support {op}"));
    Ok(())
}

#[test]
fn a_generator_is_refused() -> Result<()> {
    let generator = compute_dispatch::Generator::new(&picky::device(released), 1)?;
    let drawn = generator.uniform(DType::F32, &[4], 0.0..1.0);
    assert!(matches!(drawn, Err(Error::Unsupported { .. })), "{drawn:?}");
    assert_eq!(generator.state().to_vec::<i64>()?, [1, 0]);
    Ok(())
}

#[test]
fn later_functions_are_refused() -> Result<()> {
    let (device, x) = (
        picky::device(released),
        TensorSpec::contiguous(DType::F32, &[2])?,
    );
    // The released rows of each table come first.
    let mut ops: Vec<(Op, bool)> = Vec::new();
    for (row, &function) in UnaryFunction::ALL.iter().enumerate() {
        ops.push((Unary::new(function, x, x)?.into(), row < 8));
        ops.push((UnaryInPlace::new(function, x)?.into(), row < 8));
    }
    for (row, &function) in BinaryFunction::ALL.iter().enumerate() {
        ops.push((Binary::new(function, x, x, x)?.into(), row < 4));
        ops.push((BinaryInPlace::new(function, x, x)?.into(), row < 4));
    }
    let zeros = device.alloc(8)?;
    for (op, is_released) in ops {
        let outcome = device.run_new(&op, &vec![&zeros; op.inputs().len()]);
        let refused = matches!(outcome, Err(Error::Unsupported { .. }));
        assert_eq!(
            (device.supports(&op), outcome.is_ok()),
            (is_released, is_released),
            "{op}"
        );
        assert_eq!(refused, !is_released, "{op}");
    }
    Ok(())
}

/// It covers each op to come as soon as the kit generates it.
#[test]
fn every_op_conforms_or_is_skipped() -> Result<()> {
    let report = Suite::new().cases(300).run(&picky::device(released))?;
    assert!(report.passed(), "{report}");
    let skipped = |name| {
        let outcomes = report.outcomes().iter().filter(|it| it.op() == name);
        outcomes.map(|it| it.cases_skipped()).sum::<usize>()
    };
    assert_eq!(skipped("widening_matmul"), 0, "{report}");
    for name in ["log", "minimum", "draw_uniform", "draw_normal"] {
        assert!(skipped(name) > 0, "{report}");
    }
    Ok(())
}
