//! Tensors: that each method reaches the right op with the right operands. The conformance kit
//! checks the ops themselves.

mod habits;
mod indexing;
mod numbers;
mod planes;

use compute_dispatch::{
    Activation, AddNorm, DType, Device, Error, GeluForm, Layout, MatmulOptions, NormOptions,
    Result, SoftmaxOptions, Tensor, bf16,
};

fn cpu() -> Device {
    compute_dispatch::device("cpu").unwrap()
}

fn tensor(values: &[f32], shape: &[usize]) -> Tensor {
    Tensor::from_slice(&cpu(), values, shape).unwrap()
}

/// `[[1, 2, 3], [4, 5, 6]]`.
fn matrix() -> Tensor {
    tensor(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])
}

#[track_caller]
fn assert_values(tensor: &Tensor, expected: &[f32]) {
    let found: Vec<f32> = tensor.cast(DType::F32).unwrap().to_vec().unwrap();
    let close = |(found, expected): (&f32, &f32)| (found - expected).abs() <= 1e-5 * expected.abs();
    let is_right = found.len() == expected.len() && found.iter().zip(expected).all(close);
    assert!(is_right, "found {found:?}, expected {expected:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let message = result.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

/// Checks both forms of an op. The second writes into every other element of a larger tensor.
#[track_caller]
fn check(new: Result<Tensor>, into: impl Fn(&Tensor) -> Result<()>, expected: &[f32]) {
    let new = new.unwrap();
    assert_values(&new, expected);
    let pairs = Tensor::full(&cpu(), new.dtype(), &[new.shape(), &[2]].concat(), 99).unwrap();
    let [gaps, out] = [0, 1].map(|index| pairs.index_axis(new.rank(), index).unwrap());
    into(&out).unwrap();
    assert_values(&out, expected);
    assert_values(&gaps, &vec![99.0; expected.len()]);
}

#[test]
fn functions_of_one_element() {
    let (x, erf, tanh) = (tensor(&[-2.7, 1.0], &[2]), GeluForm::Erf, GeluForm::Tanh);
    check(
        x.gelu(erf),
        |y| x.gelu_into(erf, y),
        &[-0.00936083, 0.8413447],
    );
    check(
        x.gelu(tanh),
        |y| x.gelu_into(tanh, y),
        &[-0.00888759, 0.841192],
    );
    check(
        x.affine(2.0, 1.0),
        |y| x.affine_into(2.0, 1.0, y),
        &[-4.4, 3.0],
    );
    check(x.exp(), |y| x.exp_into(y), &[(-2.7f32).exp(), 1f32.exp()]);
    check(x.tanh(), |y| x.tanh_into(y), &[-0.9910075, 0.7615942]);
    check(x.silu(), |y| x.silu_into(y), &[-0.1700281, 0.7310586]);
    check(x.relu(), |y| x.relu_into(y), &[0.0, 1.0]);
    let squares = tensor(&[4.0, 9.0], &[2]);
    check(squares.sqrt(), |y| squares.sqrt_into(y), &[2.0, 3.0]);
    check(
        squares.log(),
        |y| squares.log_into(y),
        &[1.3862944, 2.1972246],
    );
}

#[test]
fn arithmetic_and_select_broadcast_every_operand() -> Result<()> {
    let (a, b) = (tensor(&[6.0, 12.0], &[2, 1]), tensor(&[2.0, 3.0], &[2]));
    check(a.add(&b), |y| a.add_into(&b, y), &[8.0, 9.0, 14.0, 15.0]);
    check(a.sub(&b), |y| a.sub_into(&b, y), &[4.0, 3.0, 10.0, 9.0]);
    check(a.mul(&b), |y| a.mul_into(&b, y), &[12.0, 18.0, 24.0, 36.0]);
    check(a.div(&b), |y| a.div_into(&b, y), &[3.0, 2.0, 6.0, 4.0]);
    let c = tensor(&[8.0, 3.0], &[2]);
    check(
        a.minimum(&c),
        |y| a.minimum_into(&c, y),
        &[6.0, 3.0, 8.0, 3.0],
    );
    let which = Tensor::from_slice(&cpu(), &[1u8, 0], &[2])?;
    let into = |y: &Tensor| which.select_into(&a, &b, y);
    check(which.select(&a, &b), into, &[6.0, 3.0, 12.0, 3.0]);
    Ok(())
}

#[test]
fn reductions_drop_their_axis() {
    let x = matrix();
    check(x.sum(0), |y| x.sum_into(0, y), &[5.0, 7.0, 9.0]);
    check(x.mean(1), |y| x.mean_into(1, y), &[2.0, 5.0]);
    check(x.max(1), |y| x.max_into(1, y), &[3.0, 6.0]);
    check(x.argmax(1), |y| x.argmax_into(1, y), &[2.0, 2.0]);
}

#[test]
fn norms_take_their_weight_bias_and_residual() -> Result<()> {
    let (x, residual) = (tensor(&[-1.0, 7.0], &[1, 2]), tensor(&[8.0, -8.0], &[2]));
    let (weight, bias) = (tensor(&[2.0, 3.0], &[2]), tensor(&[10.0, 20.0], &[2]));
    let all = NormOptions::new(1e-12).weight(&weight).bias(&bias);
    check(
        x.layer_norm(all),
        |y| x.layer_norm_into(all, y),
        &[8.0, 23.0],
    );
    check(x.rms_norm(all), |y| x.rms_norm_into(all, y), &[9.6, 24.2]);
    assert_values(
        &x.layer_norm(NormOptions::new(1e-12).bias(&bias))?,
        &[9.0, 21.0],
    );

    let layer = x.add_layer_norm(&residual, all)?;
    let rms = x.add_rms_norm(&residual, all)?;
    assert_values(&layer.sum, &[7.0, -1.0]);
    assert_values(&rms.sum, &[7.0, -1.0]);
    let sum = &Tensor::zeros(&cpu(), DType::F32, &[1, 2])?;
    let into =
        |normalized: &Tensor| x.add_layer_norm_into(&residual, all, AddNorm { sum, normalized });
    check(Ok(layer.normalized), into, &[12.0, 17.0]);
    let into =
        |normalized: &Tensor| x.add_rms_norm_into(&residual, all, AddNorm { sum, normalized });
    check(Ok(rms.normalized), into, &[12.8, 19.4]);
    assert_values(sum, &[7.0, -1.0]);
    Ok(())
}

#[test]
fn softmax_and_matmul_take_their_options() -> Result<()> {
    let x = tensor(&[0.0, 1.0, 5.0], &[3]);
    let mask = tensor(&[0.0, 0.0, f32::NEG_INFINITY], &[3]);
    let options = SoftmaxOptions::new().scale(3f64.ln()).mask(&mask);
    check(
        x.softmax_with(options),
        |y| x.softmax_into(options, y),
        &[0.25, 0.75, 0.0],
    );

    let (a, b, bias) = (matrix(), matrix().t()?, tensor(&[-30.0, 1.0], &[2]));
    let options = MatmulOptions::new()
        .alpha(2.0)
        .bias(&bias)
        .activation(Activation::Relu);
    let into = |y: &Tensor| a.matmul_into(&b, options, y);
    check(a.matmul_with(&b, options), into, &[0.0, 65.0, 34.0, 155.0]);
    let y = Tensor::full(&cpu(), DType::F32, &[2, 2], 1.0)?;
    a.matmul_into(&b, MatmulOptions::new().beta(10.0), &y)?;
    assert_values(&y, &[24.0, 42.0, 42.0, 87.0]);
    Ok(())
}

#[test]
fn rows_are_gathered_and_scattered_by_indices_of_any_shape() -> Result<()> {
    let table = matrix().t()?;
    let indices = Tensor::from_slice(&cpu(), &[2i64, 0, 1, 2], &[2, 2])?.t()?;
    let expected = [3.0, 6.0, 2.0, 5.0, 1.0, 4.0, 3.0, 6.0];
    let into = |y: &Tensor| table.gather_rows_into(&indices, y);
    check(table.gather_rows(&indices), into, &expected);
    let unmergeable = Tensor::zeros(&cpu(), DType::F32, &[2, 2, 2])?.transpose(0, 1)?;
    into(&unmergeable)?;
    assert_values(&unmergeable, &expected);

    let index = |row: i32| Tensor::from_slice(&cpu(), &[row], &[]);
    tensor(&[8.0, 9.0], &[2]).scatter_rows_into(&index(1)?, &table)?;
    assert_values(&table, &[1.0, 4.0, 8.0, 9.0, 3.0, 6.0]);
    assert_eq!(
        table.gather_rows(&index(3)?).err(),
        Some(Error::IndexOutOfRange)
    );
    Ok(())
}

#[test]
fn views_share_memory_and_copies_do_not() -> Result<()> {
    let x = matrix();
    let copy = x.copy()?;
    let views = [
        x.reshape(&[3, 2])?,
        x.permute(&[1, 0])?,
        x.narrow(1, 1, 2)?,
        x.insert_axis(2)?,
        x.broadcast_to(&[4, 2, 3])?,
        x.contiguous()?,
    ];
    assert!(views.iter().all(|view| view.buffer() == x.buffer()));
    x.t()?.index_axis(0, 1)?.write(&[20.0f32, 50.0])?;
    x.narrow(0, 1, 1)?.narrow(1, 2, 1)?.fill(60.0)?;
    assert_values(&views[1], &[1.0, 4.0, 20.0, 50.0, 3.0, 60.0]);
    assert_values(&copy, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    Ok(())
}

#[test]
fn an_output_may_be_an_input() -> Result<()> {
    let x = tensor(&[1.0, 2.0, 3.0, 4.0], &[2, 2]);
    x.affine_into(2.0, 0.0, &x)?;
    x.add_into(&x.t()?, &x)?;
    assert_values(&x, &[4.0, 10.0, 10.0, 16.0]);
    x.matmul_into(&x, MatmulOptions::new(), &x)?;
    assert_values(&x, &[116.0, 200.0, 200.0, 356.0]);
    Ok(())
}

#[test]
fn data_moves_between_devices_only_when_asked() -> Result<()> {
    let (here, reference) = (matrix(), compute_dispatch::device("reference")?);
    let there = here.t()?.to_device(&reference)?;
    assert_values(&there, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    assert!(matches!(
        here.matmul(&there),
        Err(Error::DeviceMismatch { .. })
    ));
    there.index_axis(1, 1)?.copy_into(&here)?;
    assert_values(&here, &[4.0, 5.0, 6.0, 4.0, 5.0, 6.0]);
    Ok(())
}

#[test]
fn bytes_need_no_alignment() -> Result<()> {
    let file = [[0].as_slice(), &bf16::from_f32(1.5).to_ne_bytes()].concat();
    let x = Tensor::from_bytes(&cpu(), DType::BF16, &file[1..], &[])?;
    assert_eq!(x.cast(DType::F64)?.to_scalar::<f64>()?, 1.5);
    assert_eq!(x.to_bytes()?, file[1..]);
    Ok(())
}

#[test]
fn a_seed_gives_one_stream_on_every_device() -> Result<()> {
    let reference = compute_dispatch::device("reference")?;
    cpu().set_seed(7);
    reference.set_seed(7);
    let drawn: Vec<f32> = Tensor::uniform(&cpu(), DType::F32, &[99], 2.0..3.0)?.to_vec()?;
    let filled = Tensor::zeros(&reference, DType::F32, &[99])?;
    filled.fill_uniform(2.0..3.0)?;
    assert_eq!(filled.to_vec::<f32>()?, drawn);
    assert!(drawn[0] != drawn[1] && drawn.iter().all(|value| (2.0..3.0).contains(value)));
    filled.fill_normal(100.0, 1.0)?;
    let normal = Tensor::normal(&cpu(), DType::F32, &[99], 100.0, 1.0)?;
    assert_values(&normal, &filled.to_vec()?);
    Ok(())
}

#[test]
fn a_graph_replays_on_new_inputs() -> Result<()> {
    let (x, total) = (matrix(), tensor(&[0.0; 3], &[3]));
    let (graph, sums) = cpu().record(|| {
        let sums = x.sum(0)?;
        total.add_into(&sums, &total).map(|()| sums)
    })?;
    x.fill(1.0)?;
    graph.replay()?;
    assert_values(&sums, &[2.0; 3]);
    assert_values(&total, &[7.0, 9.0, 11.0]);
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let (x, cpu) = (matrix(), &cpu());
    let past_the_end = Layout::new(1, &[6], &[1])?;
    let cases = [
        (x.t()?.reshape(&[6]).err(), "call `contiguous` first"),
        (x.sum(2).err(), "[2, 3] has no axis 2"),
        (x.index_axis(2, 0).err(), "[2, 3] has no axis 2"),
        (x.insert_axis(3).err(), "no place for axis 3"),
        (x.sum(0)?.t().err(), "[3] has no axis 1"),
        (x.dims::<3>().err(), "does not have rank 3"),
        (
            x.add(&x.t()?).err(),
            "add: [2, 3] and [3, 2] cannot be broadcast",
        ),
        (
            x.add(&x.cast(DType::F16)?).err(),
            "`b` is f16, but must be f32",
        ),
        (x.matmul(&x).err(), "the inner sizes 3 and 2 differ"),
        (
            x.relu_into(&x.sum(0)?.broadcast_to(&[2, 3])?).err(),
            "overlaps itself",
        ),
        (
            x.layer_norm(NormOptions::new(0.0)).err(),
            "must be positive",
        ),
        (x.sum(0)?.gather_rows(&x).err(), "must have rank 2"),
        (x.to_vec::<f64>().err(), "`T` is f64, but must be f32"),
        (
            x.to_scalar::<f32>().err(),
            "to_scalar: [2, 3] has 6 elements, not one",
        ),
        (
            Tensor::from_slice(cpu, &[0u8; 5], &[2, 3]).err(),
            "the slice has 5",
        ),
        (
            Tensor::zeros(cpu, DType::F32, &[1 << 40; 2]).err(),
            "past the limit",
        ),
        (
            Tensor::from_buffer(x.buffer().clone(), DType::F32, past_the_end).err(),
            "needs 28 bytes",
        ),
        (
            compute_dispatch::device("tpu").err(),
            "`tpu` is not one of auto, cpu",
        ),
        (
            compute_dispatch::device("cuda:-1").err(),
            "`cuda:-1` is not one of",
        ),
        (compute_dispatch::device("rocm:99").err(), "is unavailable"),
    ];
    for (error, expected) in cases {
        let message = error.expect(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
    Ok(())
}
