//! The oracle against results that owe nothing to it: mpmath's, and ones worked out on paper.

use compute_core::op::{
    Activation, Binary, BinaryFunction, Distribution, Gather, GeluForm, Matmul, Norm, NormKind,
    Random, Reduce, Reduction, Scatter, Select, Softmax, Unary, UnaryFunction,
};
use compute_core::{DType, Error, Op, Result, TensorSpec, bf16};

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

fn spec(shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(DType::F64, shape).unwrap()
}

fn run(op: impl Into<Op>, inputs: &[&[f64]]) -> Result<Vec<f64>> {
    let device = compute_reference::device();
    let inputs = inputs.iter().map(|values| device.upload(values));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    device.run_new(&op.into(), &inputs.iter().collect::<Vec<_>>())?[0].to_vec()
}

/// Compares as text, so that NaN equals NaN and the zeros differ.
#[track_caller]
fn assert_same(got: Vec<f64>, expected: &[f64]) {
    assert_eq!(format!("{got:?}"), format!("{expected:?}"));
}

#[test]
fn it_agrees_with_arbitrary_precision() -> Result<()> {
    for line in include_str!("pins.txt").lines() {
        let (name, columns) = line.split_once('|').unwrap();
        let parse = |text: &str| {
            text.split_whitespace()
                .map(|word| word.parse().unwrap())
                .collect()
        };
        let columns: Vec<Vec<f64>> = columns.split('|').map(parse).collect();
        let [option, inputs @ .., expected] = &columns[..] else {
            panic!("too few columns in {line}");
        };
        let row = spec(&[expected.len()]);
        let unary = |function| Unary::new(function, row, row).map(Op::from);
        let op: Op = match name.trim() {
            "gelu_erf" => unary(UnaryFunction::Gelu(GeluForm::Erf))?,
            "gelu_tanh" => unary(UnaryFunction::Gelu(GeluForm::Tanh))?,
            "silu" => unary(UnaryFunction::Silu)?,
            "exp" => unary(UnaryFunction::Exp)?,
            "tanh" => unary(UnaryFunction::Tanh)?,
            "layer_norm" => Norm::new(NormKind::Layer, option[0], row, row)?.into(),
            "rms_norm" => Norm::new(NormKind::Rms, option[0], row, row)?.into(),
            "softmax" => Softmax::new(row, row)?.with_scale(option[0])?.into(),
            "matmul" => {
                let product = Matmul::new(spec(&[2, 3]), spec(&[3, 2]), spec(&[2, 2]))?;
                product.with_alpha(option[0])?.into()
            }
            other => panic!("no op {other}"),
        };
        let inputs: Vec<&[f64]> = inputs.iter().map(Vec::as_slice).collect();
        for (got, expected) in run(op, &inputs)?.into_iter().zip(expected) {
            let scale = match name.trim() {
                // Near the mean, the error is absolute.
                "layer_norm" => expected.abs().max(1.0),
                // A tail of e^-100 magnifies the rounding of its exponent 100 times.
                _ => expected.abs() * expected.abs().ln().abs().clamp(2.0, 200.0),
            };
            let tolerance = 1e-15 * scale;
            assert!(
                (got - expected).abs() <= tolerance,
                "{name}: {got:e} is not {expected:e}"
            );
        }
    }
    Ok(())
}

#[test]
fn element_wise_edges() -> Result<()> {
    let (x, row) = ([-INFINITY, -4.0, 0.0, INFINITY, NAN], spec(&[5]));
    let unary = |function| run(Unary::new(function, row, row)?, &[&x]);
    for form in [GeluForm::Erf, GeluForm::Tanh] {
        let mut y = unary(UnaryFunction::Gelu(form))?;
        y.remove(1);
        assert_same(y, &[-0.0, 0.0, INFINITY, NAN]);
    }
    assert_same(unary(UnaryFunction::Relu)?, &[0.0, 0.0, 0.0, INFINITY, NAN]);
    assert_same(unary(UnaryFunction::Sqrt)?, &[NAN, NAN, 0.0, INFINITY, NAN]);
    let log = run(
        Unary::new(UnaryFunction::Log, row, row)?,
        &[&[-1.0, -0.0, 1.0, 2.0, INFINITY]],
    )?;
    assert_same(
        log,
        &[NAN, -INFINITY, 0.0, std::f64::consts::LN_2, INFINITY],
    );
    let (scale, shift) = (-2.0, 1.0);
    let affine = unary(UnaryFunction::Affine { scale, shift })?;
    assert_same(affine, &[INFINITY, 9.0, 1.0, -INFINITY, NAN]);

    use BinaryFunction::{Add, Div, Mul, Sub};
    for (function, y) in [
        (Add, [8.0, 3.0]),
        (Sub, [4.0, -1.0]),
        (Mul, [12.0, 2.0]),
        (Div, [3.0, 0.5]),
    ] {
        let op = Binary::new(function, spec(&[2]), spec(&[]), spec(&[2]))?;
        assert_same(run(op, &[&[6.0, 1.0], &[2.0]])?, &y);
    }
    let minimum = Binary::new(BinaryFunction::Minimum, row, row, row)?;
    let (a, b) = ([NAN, 1.0, 0.0, -0.0, 2.0], [1.0, NAN, -0.0, 0.0, -3.0]);
    assert_same(run(minimum, &[&a, &b])?, &[NAN, NAN, -0.0, -0.0, -3.0]);
    Ok(())
}

#[test]
fn softmax_hides_columns_from_the_last_row_up() -> Result<()> {
    let causal = |rows, columns, x: &[f64]| {
        let matrix = spec(&[rows, columns]);
        run(Softmax::new(matrix, matrix)?.with_causal(true), &[x])
    };
    assert_same(
        causal(2, 3, &[0.0, 0.0, NAN, 0.0, -INFINITY, 0.0])?,
        &[0.5, 0.5, 0.0, 0.5, 0.0, 0.5],
    );
    assert_same(causal(3, 2, &[1.0; 6])?, &[0.0, 0.0, 1.0, 0.0, 0.5, 0.5]);
    assert_same(causal(1, 2, &[INFINITY, 0.0])?, &[NAN, NAN]);
    Ok(())
}

#[test]
fn a_fused_norm_normalises_the_rounded_sum() -> Result<()> {
    let device = compute_reference::device();
    let row = TensorSpec::contiguous(DType::BF16, &[2])?;
    let op = Norm::new(NormKind::Layer, 1e-5, row, row)?
        .with_residual(row, row)?
        .with_bias(row)?;
    let upload = |values: [f32; 2]| device.upload(&values.map(bf16::from_f32));
    let inputs = [
        &upload([256.0, 256.0])?,
        &upload([0.0, 0.5])?,
        &upload([3.0, 4.0])?,
    ];
    let outputs = device.run_new(&op.into(), &inputs)?;
    assert_eq!(outputs[0].to_vec::<bf16>()?, [3.0, 4.0].map(bf16::from_f32));
    assert_eq!(outputs[1].to_vec::<bf16>()?, [bf16::from_f32(256.0); 2]);
    Ok(())
}

#[test]
fn matmul_adds_beta_and_bias_before_the_activation() -> Result<()> {
    let device = compute_reference::device();
    let op = Matmul::new(spec(&[2, 1, 2]), spec(&[2, 2]), spec(&[2, 1, 2]))?
        .with_beta(10.0)?
        .with_bias(spec(&[2]))?
        .with_activation(Activation::Relu);
    let (a, b) = (
        device.upload(&[1.0, 2.0, 3.0, 4.0])?,
        device.upload(&[5.0, 6.0, 7.0, 8.0])?,
    );
    let (bias, y) = (
        device.upload(&[0.5, -1.0])?,
        device.upload(&[1.0, 0.0, -5.0, 2.0])?,
    );
    device.run(&op.into(), &[&a, &b, &bias], &[&y])?;
    assert_same(y.to_vec()?, &[29.5, 21.0, 0.0, 69.0]);
    Ok(())
}

#[test]
fn reductions_take_nan_first_and_then_the_first_largest() -> Result<()> {
    let (x, columns) = ([1.0, 5.0, 4.0, NAN, 4.0, NAN], spec(&[3, 2]));
    let reduce = |reduction| run(Reduce::new(reduction, 0, columns, spec(&[2]))?, &[&x]);
    assert_same(reduce(Reduction::Sum)?, &[9.0, NAN]);
    assert_same(reduce(Reduction::Mean)?, &[3.0, NAN]);
    assert_same(reduce(Reduction::Max)?, &[4.0, NAN]);
    let (device, indices) = (
        compute_reference::device(),
        TensorSpec::contiguous(DType::I32, &[2])?,
    );
    let argmax = Reduce::new(Reduction::ArgMax, 0, columns, indices)?.into();
    assert_eq!(
        device.run_new(&argmax, &[&device.upload(&x)?])?[0].to_vec::<i32>()?,
        [1, 1]
    );
    Ok(())
}

#[test]
fn rows_move_and_a_bad_index_is_reported() -> Result<()> {
    let device = compute_reference::device();
    let (rows, three) = (spec(&[3, 1]), |dtype| TensorSpec::contiguous(dtype, &[3]));
    let (x, indices) = (
        device.upload(&[1.0, 2.0, 3.0])?,
        device.upload(&[2, -1, 2])?,
    );
    let gather = Gather::new(rows, three(DType::I32)?, rows)?.into();
    let scatter = Scatter::new(rows, three(DType::I32)?, rows)?.into();
    for (op, expected) in [(gather, [3.0, 0.0, 3.0]), (scatter, [9.0, 9.0, 3.0])] {
        let y = device.upload(&[9.0; 3])?;
        assert_eq!(
            device.run(&op, &[&x, &indices], &[&y]),
            Err(Error::IndexOutOfRange)
        );
        assert_same(y.to_vec()?, &expected);
    }
    let select = Select::new(three(DType::U8)?, spec(&[3]), spec(&[]), spec(&[3]))?.into();
    let y = device.run_new(&select, &[&device.upload(&[0u8, 0, 7])?, &x, &x])?;
    assert_same(y[0].to_vec()?, &[1.0, 1.0, 3.0]);
    Ok(())
}

/// Philox's published first block for key 0 is 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
#[test]
fn random_values_come_from_the_published_block() -> Result<()> {
    let draw = |distribution| {
        let op = Random::new(
            distribution,
            0,
            0,
            TensorSpec::contiguous(DType::F32, &[4])?,
        )?;
        compute_reference::device().run_new(&op.into(), &[])?[0].to_vec::<f32>()
    };
    let (low, high) = (0.0, f64::from(1 << 24));
    let words = [0x66_27e8, 0xe1_69c5, 0xbc_57ac, 0x9b_00db].map(|word| word as f32);
    assert_eq!(draw(Distribution::Uniform { low, high })?, words);
    let (mean, deviation) = (0.0, 1.0);
    assert_eq!(
        draw(Distribution::Normal { mean, deviation })?,
        [0.73792565, -0.68843365, -1.2860192, -1.003789]
    );
    Ok(())
}
