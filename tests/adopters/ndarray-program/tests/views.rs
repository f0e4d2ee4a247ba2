//! Results on every kind of view, against ndarray's own.

use adopter_ndarray_program::FeedForward;
use compute_dispatch::ndarray::{ArrayExt, TensorExt, general_mat_mul};
use compute_dispatch::{Error, GeluForm, Policy, Result, Tensor, dispatch_matmul};
use ndarray::{Array, Array1, Array2, ArrayD, ArrayView2, Axis, s};

fn integers(rows: usize, columns: usize) -> Array2<f32> {
    Array::from_shape_fn((rows, columns), |(i, j)| {
        ((i * 5 + j * 3) % 11) as f32 - 5.0
    })
}

/// 6 x 6 views of a 12 x 12 array: sliced, transposed, stepped, reversed and broadcast.
fn with_views(visit: impl Fn(&[ArrayView2<f32>]) -> Result<()>) -> Result<()> {
    let whole = integers(12, 12);
    let (row, column) = (whole.slice(s![3, ..6;-1]), whole.slice(s![..6, 2..3]));
    visit(&[
        integers(6, 6).view(),
        whole.slice(s![1..7, 2..8]),
        whole.slice(s![1..7, 2..8]).reversed_axes(),
        whole.slice(s![..;2, 1..;2]),
        whole.slice(s![..6;-1, ..;-2]),
        row.broadcast((6, 6)).unwrap(),
        column.broadcast((6, 6)).unwrap(),
    ])
}

#[test]
fn products_of_any_views_equal_ndarrays() -> Result<()> {
    let through_transfers = Policy::Strict(compute_dispatch::device("reference")?);
    with_views(|views| {
        for (a, b) in views.iter().flat_map(|a| views.iter().map(move |b| (a, b))) {
            assert_eq!(a.matmul(b)?, a.dot(b));

            let (mut ours, mut theirs) = (integers(12, 12), integers(12, 12));
            let part = s![..;-2, 3..9];
            general_mat_mul(2.0, a, b, -1.0, &mut ours.slice_mut(part))?;
            ndarray::linalg::general_mat_mul(2.0, a, b, -1.0, &mut theirs.slice_mut(part));
            assert_eq!(ours, theirs);

            dispatch_matmul(a, b, ours.slice_mut(part), &through_transfers)?;
            theirs.slice_mut(part).assign(&a.dot(b));
            assert_eq!(ours, theirs);
        }
        Ok(())
    })
}

#[test]
fn any_view_becomes_a_tensor_and_comes_back() -> Result<()> {
    let cpu = compute_dispatch::device("cpu")?;
    with_views(|views| {
        for view in views {
            assert_eq!(
                Tensor::from_view(&cpu, view)?.to_ndarray::<f32>()?,
                view.into_dyn()
            );
        }
        Ok(())
    })
}

#[test]
fn input_and_output_may_be_interleaved() -> Result<()> {
    let (mut both, b) = (integers(4, 6), integers(3, 3));
    let (even, odd) = both.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
    let expected = even.dot(&b);
    dispatch_matmul(&even, &b, odd, &Policy::Auto)?;
    assert_eq!(both.slice(s![.., 1..;2]), expected);
    Ok(())
}

#[test]
fn the_layer_equals_one_written_in_ndarray() -> Result<()> {
    let layer = FeedForward {
        gain: Array1::linspace(0.5, 1.5, 8),
        up: integers(32, 8) / 8.0,
        down: integers(8, 32) / 8.0,
    };
    let mut x = integers(8, 5).reversed_axes();
    let centred = &x - &x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let deviation = (x.var_axis(Axis(1), 0.0) + 1e-5)
        .sqrt()
        .insert_axis(Axis(1));
    let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x.powi(3))).tanh());
    let hidden = (centred / deviation * &layer.gain)
        .dot(&layer.up.t())
        .mapv(gelu);
    let expected = &x + &hidden.dot(&layer.down.t());

    layer.update(&mut x)?;
    assert!((x - expected).iter().all(|gap| gap.abs() < 1e-4));
    Ok(())
}

#[test]
fn bad_shapes_are_errors_and_empty_ones_are_not() -> Result<()> {
    let mismatch = integers(2, 3).matmul(&integers(2, 3));
    assert!(matches!(mismatch, Err(Error::Shape { .. })));
    let rank_nine = ArrayD::<f32>::zeros(vec![1; 9]).gelu(GeluForm::Erf);
    assert!(matches!(rank_nine, Err(Error::TooLarge { .. })));
    assert_eq!(
        integers(4, 0).matmul(&integers(0, 4))?,
        Array2::<f32>::zeros((4, 4))
    );
    Ok(())
}
