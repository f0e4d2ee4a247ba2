//! Gather and scatter along any axis.

use compute_dispatch::{BadIndex, DType, Error, Result, Tensor};

use crate::{assert_refused, assert_values, check, cpu, matrix};

fn indices(values: &[i64], shape: &[usize]) -> Tensor {
    Tensor::from_slice(&cpu(), values, shape).unwrap()
}

#[test]
fn elements_and_slices_are_read() {
    let (x, each, list) = (
        matrix(),
        indices(&[2, 0, 1, 1], &[2, 2]),
        indices(&[2, 0], &[2]),
    );
    check(
        x.gather(-1, &each),
        |out| x.gather_into(-1, &each, out),
        &[3.0, 1.0, 5.0, 5.0],
    );
    check(
        x.index_select(1, &list),
        |out| x.index_select_into(1, &list, out),
        &[3.0, 1.0, 6.0, 4.0],
    );
}

#[test]
fn elements_and_slices_are_written_and_added() -> Result<()> {
    let (x, each, list) = (
        matrix(),
        indices(&[0, 0, 1, 1, 1, 1], &[2, 3]),
        indices(&[1, 1, 0], &[3]),
    );
    let after = |change: &dyn Fn(&Tensor) -> Result<()>| {
        let table = Tensor::full(&cpu(), DType::F32, &[2, 2], 10)?;
        change(&table).map(|()| table)
    };
    assert_values(
        &after(&|table| x.scatter_into(1, &each, table))?,
        &[2.0, 3.0, 10.0, 6.0],
    );
    assert_values(
        &after(&|table| x.scatter_add_into(1, &each, table))?,
        &[13.0, 13.0, 10.0, 25.0],
    );
    assert_values(
        &after(&|table| x.index_copy_into(-1, &list, table))?,
        &[3.0, 2.0, 6.0, 5.0],
    );
    assert_values(
        &after(&|table| x.index_add_into(-1, &list, table))?,
        &[13.0, 13.0, 16.0, 19.0],
    );
    Ok(())
}

#[test]
fn bad_indices_are_named() {
    let x = matrix();
    let outcome = x.index_select(1, &indices(&[0, 3, -1], &[3]));
    assert!(matches!(outcome, Err(Error::IndexOutOfRange)));
    assert_eq!(BadIndex::last().map(|bad| bad.index), Some(3));
    assert_refused(
        x.gather(0, &indices(&[0; 3], &[3])),
        "gather: `indices` has shape [3], but must have rank 2",
    );
    assert_refused(x.gather(0, &indices(&[0; 2], &[1, 2])), "`indices`");
    assert_refused(
        x.index_select(2, &indices(&[0], &[1])),
        "index_select: [2, 3] has no axis 2",
    );
}
