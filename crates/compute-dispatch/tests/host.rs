//! The `dispatch_*` functions on views of any layout, in place and through transfers.

use compute_dispatch::{
    Error, GeluForm, HostView, HostViewMut, Layout, MatmulOptions, NormOptions, Policy, Reason,
    Result, Tensor, device, dispatch_gelu, dispatch_layer_norm, dispatch_matmul,
    dispatch_matmul_with,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The reference cannot borrow host memory, so it takes the way that a GPU does.
fn policies() -> [Policy; 3] {
    let reference = Policy::Strict(device("reference").unwrap());
    [Policy::Auto, Policy::CpuOnly, reference]
}

/// `shape` with its axes stored in any order, each with one of `steps`.
fn layouts(shape: [usize; 3], steps: &'static [isize]) -> impl Strategy<Value = Layout> {
    let order = Just([0, 1, 2]).prop_shuffle();
    let steps = prop::array::uniform3(prop::sample::select(steps));
    (order, steps, 0..3usize).prop_map(move |(order, steps, mut offset)| {
        let (mut strides, mut span) = ([0; 3], 1);
        for axis in order {
            strides[axis] = span * steps[axis];
            span *= (steps[axis].abs() * shape[axis] as isize).max(1);
            offset += shape[axis].saturating_sub(1) * strides[axis].min(0).unsigned_abs();
        }
        Layout::new(offset, &shape, &strides).unwrap()
    })
}

const INPUT_STEPS: &[isize] = &[1, 1, 1, 1, 2, -1, 0];
const OUTPUT_STEPS: &[isize] = &[1, 1, 1, 1, 2, -1];

fn products() -> impl Strategy<Value = [Layout; 3]> {
    prop::array::uniform4(0..5usize).prop_flat_map(|[batch, m, k, n]| {
        [
            layouts([batch, m, k], INPUT_STEPS),
            layouts([batch, k, n], INPUT_STEPS),
            layouts([batch, m, n], OUTPUT_STEPS),
        ]
    })
}

/// Small integers, whose sums are exact.
fn memory(layout: &Layout) -> Vec<f32> {
    let value = |index| (index * 7 % 11) as f32 - 5.0;
    (0..layout.extent() + 2).map(value).collect()
}

fn elements(memory: &[f32], layout: &Layout) -> Vec<f32> {
    layout.offsets().map(|offset| memory[offset]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn matmul_is_exact_and_leaves_the_gaps_alone([a, b, c] in products(), beta in 0..2u8) {
        let (left, right, before) = (memory(&a), memory(&b), memory(&c));
        let (&[_, m, k], n) = (a.shape(), c.shape()[2]) else { unreachable!() };
        let bias: Vec<f32> = (0..n).map(|column| column as f32).collect();
        let (x, w, mut expected) = (elements(&left, &a), elements(&right, &b), before.clone());
        for (index, offset) in c.offsets().enumerate() {
            let (row, column) = (index / n, index % n);
            let sum: f32 = (0..k).map(|i| x[row * k + i] * w[(row / m * k + i) * n + column]).sum();
            expected[offset] = 2.0 * sum + f32::from(beta) * before[offset] + bias[column];
        }
        for policy in policies() {
            let mut found = before.clone();
            let (a, b) = (HostView::with_layout(&left, a)?, HostView::with_layout(&right, b)?);
            let options = MatmulOptions::new().alpha(2.0).beta(beta.into()).bias(&bias);
            dispatch_matmul_with(a, b, options, HostViewMut::with_layout(&mut found, c)?, &policy)?;
            prop_assert_eq!(&found, &expected, "{:?}", policy);
        }
    }

    #[test]
    fn row_ops_agree_with_tensors(
        (x, y) in prop::array::uniform3(0..5usize)
            .prop_flat_map(|shape| (layouts(shape, INPUT_STEPS), layouts(shape, OUTPUT_STEPS)))
    ) {
        let (values, cpu) = (memory(&x), device("cpu")?);
        let view = HostView::with_layout(&values, x)?;
        let tensor = Tensor::from_view(&cpu, &view)?;
        prop_assert_eq!(tensor.to_vec::<f32>()?, elements(&values, &x));
        let weight = vec![3.0; x.shape()[2]];
        let gelu = tensor.gelu(GeluForm::Tanh)?.to_vec::<f32>()?;
        let norm = tensor.layer_norm(NormOptions::new(0.5))?.affine(3.0, 0.0)?.to_vec::<f32>()?;
        let is_close = |found: &[f32], expected: &[f32]| {
            elements(found, &y).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5)
        };
        for policy in policies() {
            let mut found = memory(&y);
            dispatch_gelu(&view, GeluForm::Tanh, HostViewMut::with_layout(&mut found, y)?, &policy)?;
            prop_assert!(is_close(&found, &gelu), "{:?}", policy);
            let options = NormOptions::new(0.5).weight(&weight);
            dispatch_layer_norm(&view, options, HostViewMut::with_layout(&mut found, y)?, &policy)?;
            prop_assert!(is_close(&found, &norm), "{:?}", policy);
        }
    }
}

#[test]
fn an_output_view_can_be_transposed_and_used_again() -> Result<()> {
    let (values, mut sums) = ([1.0f32, 2.0, 3.0], [0.0; 6]);
    let column = HostView::new(&values, &[3, 1])?;
    let row = HostView::new(&values[..2], &[1, 2])?;
    let mut out = HostViewMut::new(&mut sums, &[2, 3])?.t()?;
    assert_eq!(out.shape()?, [3, 2]);
    for _ in 0..2 {
        let accumulate = MatmulOptions::new().beta(1.0);
        dispatch_matmul_with(&column, &row, accumulate, &mut out, &Policy::Auto)?;
    }
    assert_eq!(sums, [2.0, 4.0, 6.0, 4.0, 8.0, 12.0]);
    Ok(())
}

#[test]
fn the_route_says_where_and_why() -> Result<()> {
    let mut routes = Vec::new();
    for policy in policies() {
        let mut dot = [0.0f64];
        let out = HostViewMut::new(&mut dot, &[])?;
        routes.push(dispatch_matmul(&[1.0, 2.0], &[3.0, 4.0], out, &policy)?);
        assert_eq!(dot, [11.0]);
    }
    assert_eq!(routes[0].reason(), &Reason::Short);
    assert_eq!(routes[1].to_string(), "cpu (as the policy demands)");
    assert_eq!(
        (routes[2].device().id(), routes[2].tiles()),
        ("reference", 1)
    );
    Ok(())
}

#[test]
fn bad_input_gets_one_error_under_every_policy() -> Result<()> {
    let (six, mut out) = ([1.0f32; 6], [7.0f32; 4]);
    let a = HostView::new(&six, &[2, 3])?;
    for policy in policies() {
        let error = dispatch_matmul(&a, &a, &mut out, &policy).unwrap_err();
        let expected = "matmul: [2, 3] times [2, 3]: the inner sizes 3 and 2 differ";
        assert_eq!((error.to_string().as_str(), out), (expected, [7.0; 4]));
        let repeated = HostViewMut::with_layout(&mut out, Layout::new(0, &[6], &[0])?)?;
        let result = dispatch_gelu(&six, GeluForm::Erf, repeated, &policy);
        assert!(matches!(result, Err(Error::Overlap { .. })));
    }
    assert!(matches!(
        HostView::new(&six, &[2, 2]),
        Err(Error::Shape { .. })
    ));
    let past_the_end = HostView::with_layout(&six, Layout::new(0, &[2, 3], &[4, 1])?);
    assert!(matches!(past_the_end, Err(Error::OutOfBounds { .. })));
    Ok(())
}

/// A replay would otherwise use the borrow after its end.
#[test]
fn a_graph_cannot_capture_host_data() -> Result<()> {
    for name in ["cpu", "reference"] {
        let (device, mut y) = (device(name)?, [7.0f32]);
        let policy = Policy::Strict(device.clone());
        let (graph, result) = device
            .record(|| Ok::<_, Error>(dispatch_gelu(&[1.0], GeluForm::Erf, &mut y, &policy)))?;
        assert!(matches!(
            result,
            Err(Error::InvalidArgument { op: "graph", .. })
        ));
        assert_eq!((graph.ops().len(), y), (0, [7.0]));
    }
    Ok(())
}
