//! Printing, joining, ranges, and views by inferred sizes and axes.

use compute_dispatch::{DType, Result, Tensor};

use crate::{assert_refused, assert_values, cpu, matrix, tensor};

#[test]
fn values_are_printed() -> Result<()> {
    let x = (&matrix() * -2.5)?;
    assert_eq!(
        x.to_string(),
        "[[ -2.5,  -5.0,  -7.5],\n [-10.0, -12.5, -15.0]]\nf32 [2, 3] on cpu"
    );
    assert_eq!(format!("{:.2}", x.mean_all()?), "-8.75\nf32 [] on cpu");
    assert_eq!(x.narrow(1, 0, 0)?.to_string(), "[]\nf32 [2, 0] on cpu");
    Ok(())
}

#[test]
fn a_large_tensor_shows_its_ends() -> Result<()> {
    let row = Tensor::arange(&cpu(), DType::I64, 0, 10, 1)?;
    let text = row.broadcast_to(&[1 << 40, 10])?.to_string();
    let line = "[0, 1, 2, ..., 7, 8, 9]";
    let rows = [line, line, line, "...", line, line, line].join(",\n ");
    assert_eq!(text, format!("[{rows}]\ni64 [1099511627776, 10] on cpu"));
    Ok(())
}

#[test]
fn tensors_are_joined_and_padded() -> Result<()> {
    let (x, row) = (matrix(), tensor(&[7.0, 8.0, 9.0], &[1, 3]));
    assert_values(
        &Tensor::cat(&[&row, &x.narrow(0, 0, 0)?, &x], 0)?.sum(1)?,
        &[24.0, 6.0, 15.0],
    );
    let pairs = Tensor::stack(&[row.clone(), row.flip(1)?], -1)?;
    assert_eq!(pairs.shape(), [1, 3, 2]);
    assert_values(&pairs, &[7.0, 9.0, 8.0, 8.0, 9.0, 7.0]);
    assert_values(&row.pad(-1, 1, 2, -1)?, &[-1.0, 7.0, 8.0, 9.0, -1.0, -1.0]);

    assert_refused(
        Tensor::cat(&[&x, &row], 1),
        "tensor 1 has shape [1, 3], but tensor 0 has [2, 3]",
    );
    assert_refused(
        Tensor::stack(&[&x, &x.cast(DType::F16)?], 0),
        "`cast` converts",
    );
    assert_refused(Tensor::cat(&[] as &[Tensor], 0), "no tensors");
    let elsewhere = x.to_device(&compute_dispatch::device("reference")?)?;
    assert_refused(Tensor::cat(&[&x, &elsewhere], 0), "was used on");
    assert_refused(x.pad(0, usize::MAX, 1, 0), "past the limit");
    Ok(())
}

#[test]
fn views_infer_sizes_and_count_from_the_end() -> Result<()> {
    let x = matrix();
    assert_eq!(
        x.reshape_inferred(&[-1, 1, 2])?.squeeze(-2)?.shape(),
        [3, 2]
    );
    assert_eq!((x.axis(-1)?, x.dim(-1)?), (1, 3));
    assert_values(&x.flip(0)?.flip(-1)?, &[6.0, 5.0, 4.0, 3.0, 2.0, 1.0]);
    x.flip(1)?.index_axis(1, 0)?.fill(0)?;
    assert_values(&x, &[1.0, 2.0, 0.0, 4.0, 5.0, 0.0]);

    for shape in [&[-1, -1][..], &[4, -1], &[0, -1], &[-2, 3], &[5]] {
        assert_refused(x.reshape_inferred(shape), "reshape_inferred: no one shape");
    }
    assert_refused(
        x.squeeze(0),
        "squeeze: axis 0 of [2, 3] does not have size 1",
    );
    assert_refused(
        x.index_axis(1, 3),
        "index_axis: axis 1 of [2, 3] has no position 3",
    );
    assert_refused(x.index_axis(2, 0), "index_axis: [2, 3] has no axis 2");
    assert_refused(x.sum_all()?.to_scalar::<f64>(), "to_scalar: `T` is f64");
    Ok(())
}

#[test]
fn ranges() -> Result<()> {
    assert_values(
        &Tensor::arange(&cpu(), DType::BF16, 0.0, 1.0, 0.25)?,
        &[0.0, 0.25, 0.5, 0.75],
    );
    let last = Tensor::arange(&cpu(), DType::I64, i64::MAX - 3, i64::MAX, 2)?;
    assert_eq!(last.to_vec::<i64>()?, [i64::MAX - 3, i64::MAX - 1]);
    assert!(Tensor::arange(&cpu(), DType::U8, 3, 0, 1)?.is_empty());
    assert_refused(Tensor::arange(&cpu(), DType::F32, 0, 1, 0), "in steps of 0");
    assert_refused(
        Tensor::arange(&cpu(), DType::F32, 0.0, 1e30, 1.0),
        "past the limit",
    );
    Ok(())
}
