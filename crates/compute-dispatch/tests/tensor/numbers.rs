//! Elementwise functions, operators, comparisons and reductions.

use compute_dispatch::{DType, Result, Tensor};

use crate::{assert_refused, assert_values, check, cpu, matrix, tensor};

#[test]
fn each_method_is_its_function() {
    let values = [-2.5f32, -0.5, 0.25, 1.5];
    let x = tensor(&values, &[4]);
    macro_rules! check_each {
        ($($name:ident, $into:ident = $function:expr;)*) => {
            $(check(x.$name(), |out| x.$into(out), &values.map($function));)*
        };
    }
    check_each! {
        sin, sin_into = f32::sin;
        cos, cos_into = f32::cos;
        abs, abs_into = f32::abs;
        neg, neg_into = |x| -x;
        recip, recip_into = f32::recip;
        floor, floor_into = f32::floor;
        ceil, ceil_into = f32::ceil;
        round, round_into = f32::round_ties_even;
        round_away, round_away_into = f32::round;
        sign, sign_into = f32::signum;
        sigmoid, sigmoid_into = |x| 1.0 / (1.0 + (-x).exp());
    }
    check(
        x.erf(),
        |out| x.erf_into(out),
        &[-0.999_593, -0.520_5, 0.276_326_4, 0.966_105_1],
    );
    let elu = values.map(|x| if x > 0.0 { x } else { 2.0 * x.exp_m1() });
    check(x.elu(2.0), |out| x.elu_into(2.0, out), &elu);
    check(
        x.pow(3),
        |out| x.pow_into(3, out),
        &values.map(|x| x * x * x),
    );
    let two = tensor(&[2.0], &[]);
    check(
        two.pow(&x),
        |out| two.pow_into(&x, out),
        &values.map(f32::exp2),
    );
    check(
        x.maximum(0),
        |out| x.maximum_into(0, out),
        &[0.0, 0.0, 0.25, 1.5],
    );
}

#[test]
fn operators_take_tensors_results_and_numbers() -> Result<()> {
    let x = tensor(&[1.0, 4.0], &[2]);
    assert_values(&(&x * &x - &x)?, &[0.0, 12.0]);
    assert_values(&(&x / (&x + 1))?, &[0.5, 0.8]);
    assert_values(&(&x - 0.5)?, &[0.5, 3.5]);
    assert_values(&(&x / 8.0)?, &[0.125, 0.5]);
    assert_values(&(1.0 - &x)?, &[0.0, -3.0]);
    assert_values(&(2.0 / &x)?, &[2.0, 0.5]);
    assert_values(&(-&x)?, &[-1.0, -4.0]);
    assert_eq!(
        (&x + f64::NEG_INFINITY)?.to_vec::<f32>()?,
        [f32::NEG_INFINITY; 2]
    );
    assert!(
        (&tensor(&[0.0], &[]) * -1)?
            .to_scalar::<f32>()?
            .is_sign_negative()
    );
    Ok(())
}

#[test]
fn a_number_is_not_rounded_to_16_bits() -> Result<()> {
    let x = tensor(&[1024.0], &[1]).cast(DType::F16)?;
    assert_values(&(&x / 131_072.0)?, &[1.0 / 128.0]);
    assert_values(&(131_072.0 / &x)?, &[128.0]);
    Ok(())
}

/// The methods of these names were there before the operators, and do not move their tensor.
#[test]
fn the_traits_of_the_operators_hide_no_method() -> Result<()> {
    #[expect(unused_imports)]
    use std::ops::Add;
    let x = matrix();
    assert_values(&x.add(&x)?.sum_all()?, &[42.0]);
    assert_eq!(x.len(), 6);
    Ok(())
}

#[test]
fn integers_wrap_and_take_only_numbers_that_they_hold() -> Result<()> {
    let x = Tensor::from_slice(&cpu(), &[200u8, 7], &[2])?;
    assert_eq!((&x + 100)?.to_vec::<u8>()?, [44, 107]);
    assert_eq!((&x / 2.0)?.to_vec::<u8>()?, [100, 3]);
    assert_eq!(x.sum(0)?.to_scalar::<i64>()?, 207);
    x.mul_into(&x, &x)?;
    assert_eq!(x.to_vec::<u8>()?, [64, 49]);
    assert_refused(&x * 0.5, "mul: u8 does not hold 0.5");
    assert_refused(x.less(-1), "less: u8 does not hold -1");
    assert_refused(x.mean(0), "`cast` converts");
    assert_refused(x.add(&matrix().sum(1)?), "`cast` converts");
    Ok(())
}

#[test]
fn comparisons() {
    let x = tensor(&[1.0, 2.0, 3.0, f32::NAN], &[4]);
    check(
        x.equal(2),
        |out| x.equal_into(2, out),
        &[0.0, 1.0, 0.0, 0.0],
    );
    check(
        x.not_equal(2),
        |out| x.not_equal_into(2, out),
        &[1.0, 0.0, 1.0, 1.0],
    );
    check(x.less(2), |out| x.less_into(2, out), &[1.0, 0.0, 0.0, 0.0]);
    check(
        x.less_equal(2),
        |out| x.less_equal_into(2, out),
        &[1.0, 1.0, 0.0, 0.0],
    );
    check(
        x.greater(2),
        |out| x.greater_into(2, out),
        &[0.0, 0.0, 1.0, 0.0],
    );
    check(
        x.greater_equal(&x),
        |out| x.greater_equal_into(&x, out),
        &[1.0, 1.0, 1.0, 0.0],
    );
}

#[test]
fn reductions_and_running_sums() -> Result<()> {
    let x = matrix();
    check(x.min(0), |out| x.min_into(0, out), &[1.0, 2.0, 3.0]);
    let falling = x.flip(1)?;
    check(
        falling.argmin(1),
        |out| falling.argmin_into(1, out),
        &[2.0, 2.0],
    );
    check(
        x.mean_axes(&[-1, 0]),
        |out| x.mean_axes_into(&[-1, 0], out),
        &[3.5],
    );
    check(
        x.cumsum(-1),
        |out| x.cumsum_into(-1, out),
        &[1.0, 3.0, 6.0, 4.0, 9.0, 15.0],
    );
    assert_values(&x.max_all()?, &[6.0]);
    assert_eq!(x.sum_keepdim(-2)?.shape(), [1, 3]);
    assert_refused(x.sum_axes(&[1, -1]), "axis 1 is given twice");
    assert_refused(x.max_keepdim(-3), "max_keepdim: [2, 3] has no axis -3");
    Ok(())
}
