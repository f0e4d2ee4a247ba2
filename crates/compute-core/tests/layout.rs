//! Views keep the elements that they should, and layouts past the limits are refused.

use std::collections::HashSet;

use compute_core::{Error, Layout, MAX_ELEMENTS, MAX_RANK, broadcast_shapes};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn layouts() -> impl Strategy<Value = Layout> {
    let axis = (
        1..5usize,
        prop_oneof![-13..14isize, Just(1), Just(4), Just(12)],
    );
    prop::collection::vec(axis, 0..5).prop_map(|axes| {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        Layout::new(200, &shape, &strides).unwrap()
    })
}

fn positions(layout: &Layout) -> Vec<usize> {
    layout.offsets().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn the_extent_ends_at_the_last_position(layout in layouts()) {
        prop_assert_eq!(layout.extent(), layout.offsets().max().unwrap() + 1);
    }

    #[test]
    fn skipping_agrees_with_stepping(layout in layouts(), skipped in 0..40usize) {
        let stepped: Vec<_> = positions(&layout).into_iter().skip(skipped).collect();
        prop_assert_eq!(layout.offsets().skip(skipped).collect::<Vec<_>>(), stepped);
    }

    #[test]
    fn a_disjoint_layout_repeats_no_position(layout in layouts()) {
        let distinct = layout.offsets().collect::<HashSet<_>>().len() == layout.len();
        prop_assert!(distinct || !layout.is_disjoint());
    }

    #[test]
    fn coalescing_keeps_the_order(layout in layouts()) {
        let mut pair = [layout, layout.to_contiguous()];
        Layout::coalesce(&mut pair);
        prop_assert_eq!(pair[0].shape(), pair[1].shape());
        prop_assert_eq!(positions(&pair[0]), positions(&layout));
    }

    #[test]
    fn a_reshape_keeps_the_order_or_declines(layout in layouts(), first in 1..7usize) {
        let first = (1..=first).rfind(|size| layout.len() % size == 0).unwrap();
        match layout.reshape(&[first, 1, layout.len() / first]).unwrap() {
            Some(reshaped) => prop_assert_eq!(positions(&reshaped), positions(&layout)),
            None => prop_assert!(!layout.is_contiguous()),
        }
    }
}

#[test]
fn heads_are_split_from_a_column_slice_without_a_copy() {
    let keys = Layout::contiguous(&[5, 36])
        .unwrap()
        .narrow(1, 12, 12)
        .unwrap();
    let heads = keys.reshape(&[5, 3, 4]).unwrap().unwrap();
    assert_eq!((heads.offset(), heads.strides()), (12, &[36, 4, 1][..]));
    assert_eq!(keys.reshape(&[60]), Ok(None));
}

#[test]
fn the_stride_of_an_axis_of_size_one_means_nothing() {
    let odd = Layout::new(0, &[1, 3, 1], &[isize::MIN, 1, isize::MAX]);
    assert_eq!(odd, Layout::contiguous(&[1, 3, 1]));
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let refused = [
        Layout::contiguous(&[1; MAX_RANK + 1]),
        Layout::contiguous(&[usize::MAX, 2]),
        Layout::contiguous(&[0, MAX_ELEMENTS, 2]),
        Layout::new(usize::MAX, &[1], &[1]),
        Layout::new(0, &[3], &[isize::MAX]),
    ];
    for result in refused {
        assert!(matches!(result, Err(Error::TooLarge { .. })), "{result:?}");
    }
}

#[test]
fn bad_views_name_their_values() {
    let layout = Layout::contiguous(&[2, 3]).unwrap();
    let refused = [
        (Layout::new(1, &[3], &[-1]).unwrap_err(), "position -1"),
        (
            layout.narrow(1, 2, usize::MAX).unwrap_err(),
            "axis 1 of [2, 3]",
        ),
        (layout.transpose(0, 2).unwrap_err(), "no axis 2"),
        (layout.permute(&[1, 1]).unwrap_err(), "[1, 1]"),
        (layout.reshape(&[7]).unwrap_err(), "[7]"),
        (layout.broadcast_to(&[2, 4]).unwrap_err(), "[2, 4]"),
        (broadcast_shapes(&[2], &[3]).unwrap_err(), "[2] and [3]"),
    ];
    for (error, values) in refused {
        assert!(
            matches!(error, Error::Shape { .. }) && error.to_string().contains(values),
            "{error}"
        );
    }
}
