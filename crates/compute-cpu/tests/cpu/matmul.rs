//! Shapes on both sides of every switch between kernels and of every block size.

use compute_core::op::{Activation, Matmul};
use compute_core::{DType, Layout, Op, Result, TensorSpec};

use crate::support::Order::{Columns, Padded, Rows, Scattered};
use crate::support::{Data, Order, assert_within, devices, spec, with_threads};

const SHAPES: [[usize; 3]; 24] = [
    [1, 1, 1],
    [1, 5000, 1],
    [3, 7, 5],
    [64, 64, 64],
    [1, 70, 4300],
    [23, 3000, 20],
    [8, 300, 333],
    [26, 130, 150],
    [17, 530, 83],
    [41, 130, 601],
    [300, 150, 2],
    [150, 70, 9],
    [205, 400, 97],
    [199, 33, 590],
    [2100, 3, 17],
    [33, 1, 47],
    [2, 9001, 7],
    [3, 1100, 70],
    [9, 1100, 130],
    [2, 1027, 2],
    [1, 70, 3],
    [13, 700, 15],
    [65, 17, 33],
    [40, 4100, 50],
];

const ORDERS: [[Order; 3]; 6] = [
    [Rows, Rows, Rows],
    [Rows, Columns, Rows],
    [Columns, Padded, Padded],
    [Columns, Columns, Columns],
    [Padded, Rows, Scattered],
    [Scattered, Scattered, Rows],
];

pub fn product(dtype: DType, [m, k, n]: [usize; 3], [a, b, y]: [Order; 3]) -> Matmul {
    Matmul::new(
        spec(dtype, &[m, k], a),
        spec(dtype, &[k, n], b),
        spec(dtype, &[m, n], y),
    )
    .unwrap()
}

pub fn fused(matmul: Matmul) -> Matmul {
    let bias = TensorSpec::contiguous(matmul.y().dtype(), &[matmul.n()]).unwrap();
    let scaled = matmul.with_alpha(0.5).unwrap().with_beta(-2.0).unwrap();
    scaled
        .with_bias(bias)
        .unwrap()
        .with_activation(Activation::Relu)
}

/// Sums of small integers are exact in f32, in any order.
fn assert_exact(matmul: Matmul) {
    let op = Op::from(matmul);
    let data = Data::new(&op, |fraction| (fraction * 7.0).floor() - 3.0);
    let expected = data.run(&compute_reference::device(), &op);
    for device in devices() {
        assert_within(0.0, &data.run(&device, &op), &expected, &device, &op);
    }
}

#[test]
fn every_kernel_is_exact_on_small_integers() {
    for (row, shape) in SHAPES.into_iter().enumerate() {
        for (column, orders) in ORDERS.into_iter().enumerate() {
            let other = [DType::F16, DType::BF16, DType::F64][(row + column) % 3];
            let (plain, with_options) = [(DType::F32, other), (other, DType::F32)][row / 3 % 2];
            assert_exact(product(plain, shape, orders));
            assert_exact(fused(product(with_options, shape, orders)));
        }
    }
}

/// The last piece of the depth has three terms.
#[test]
fn deep_products_are_exact() {
    const DEPTH: usize = (1 << 16) + 3;
    assert_exact(fused(product(DType::F32, [1, DEPTH, 67], ORDERS[0])));
    assert_exact(fused(product(DType::BF16, [3, DEPTH, 5], ORDERS[1])));
    assert_exact(product(DType::F16, [9, DEPTH, 8], ORDERS[5]));
    assert_exact(fused(product(DType::F64, [2, DEPTH, 3], ORDERS[2])));
    // So wide a product is not cut into parts first.
    let overlapping = |shape: &[usize], strides| {
        TensorSpec::new(DType::F32, Layout::new(0, shape, strides).unwrap())
    };
    let (a, y) = (
        spec(DType::F32, &[1, DEPTH], Rows),
        spec(DType::F32, &[1, 260], Rows),
    );
    assert_exact(fused(
        Matmul::new(a, overlapping(&[DEPTH, 260], &[1, 1]), y).unwrap(),
    ));
}

#[test]
fn batches_that_share_an_operand_are_exact() {
    for m in [1, 5] {
        for order in [Rows, Columns, Padded, Scattered] {
            let f32s = |shape: &[usize], order| spec(DType::F32, shape, order);
            let y = f32s(&[3, 4, m, 21], order);
            let shared_b = Matmul::new(f32s(&[3, 4, m, 40], order), f32s(&[3, 1, 40, 21], Rows), y);
            assert_exact(fused(shared_b.unwrap()));
            let shared_a = Matmul::new(f32s(&[m, 40], Rows), f32s(&[3, 4, 40, 21], order), y);
            assert_exact(shared_a.unwrap());
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let shapes = [
        [1, 900, 1500],
        [8, 700, 900],
        [70, 300, 450],
        [410, 300, 200],
        [2000, 300, 3],
        [70, 5000, 130],
        [1, 300_000, 2],
        [5, 70_000, 6],
    ];
    for shape in shapes {
        for (dtype, orders) in [DType::F32, DType::F32, DType::F64, DType::BF16]
            .into_iter()
            .zip(ORDERS)
        {
            let op = fused(product(dtype, shape, orders)).into();
            let data = Data::new(&op, |fraction| fraction - 0.5);
            for device in devices() {
                let serial = with_threads(1, || data.run(&device, &op));
                for threads in [2, 7] {
                    let shared = with_threads(threads, || data.run(&device, &op));
                    assert_within(0.0, &shared, &serial, &device, &op);
                }
            }
        }
    }
}

#[test]
fn a_matrix_times_its_own_transpose_has_the_bits_of_one_times_a_copy() -> Result<()> {
    let values: Vec<f32> = (0..1 << 19).map(|index| (index as f32).sin()).collect();
    for ([side, depth], order) in [
        ([7, 900], Columns),
        ([70, 3000], Columns),
        ([530, 300], Rows),
    ] {
        let a = spec(DType::F32, &[side, depth], order);
        let b = TensorSpec::new(DType::F32, a.layout().transpose(0, 1)?);
        let op = Matmul::new(a, b, spec(DType::F32, &[side, side], Rows))?.into();
        for device in devices() {
            let (x, copy) = (device.upload(&values)?, device.upload(&values)?);
            let product = |b| device.run_new(&op, &[&x, b])?[0].to_vec::<f32>();
            let expected = product(&copy)?;
            for threads in [1, 3] {
                assert!(with_threads(threads, || product(&x))? == expected, "{op}");
            }
        }
    }
    Ok(())
}
