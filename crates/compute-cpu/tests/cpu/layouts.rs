//! Seeded permutations, gaps, reversals, broadcasts and axes, on tensors of several bricks.

use compute_core::op::*;
use compute_core::{DType, Layout, Op, Result, TensorSpec};

use crate::support::{Data, assert_within, devices, with_threads};

/// The seed, and how many numbers have been drawn.
pub struct Draws(pub u64, pub u64);

impl Draws {
    fn below(&mut self, end: usize) -> usize {
        self.1 += 1;
        philox(self.0, self.1)[0] as usize % end
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Its sizes lie on both sides of a square, a strip and a long row, for every dtype.
    fn shape(&mut self) -> Vec<usize> {
        const SIZES: [usize; 16] = [
            2, 2, 3, 3, 4, 5, 8, 15, 17, 33, 64, 100, 130, 257, 1100, 9000,
        ];
        loop {
            let shape: Vec<_> = (0..2 + self.below(4)).map(|_| self.pick(&SIZES)).collect();
            if (4_000..70_000).contains(&shape.iter().product::<usize>()) {
                return shape;
            }
        }
    }

    fn spec(&mut self, dtype: DType, shape: &[usize], may_repeat: bool) -> Result<TensorSpec> {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        if self.below(2) == 0 {
            (1..order.len()).for_each(|axis| order.swap(axis, self.below(axis + 1)));
        }
        let (mut strides, mut step, mut offset) = (vec![0; shape.len()], 1, 0);
        for axis in order {
            let kind = self.below(16);
            if kind < 2 && may_repeat {
                continue;
            }
            step += usize::from(kind == 2);
            strides[axis] = if kind == 3 {
                -(step as isize)
            } else {
                step as isize
            };
            offset += if kind == 3 {
                (shape[axis] - 1) * step
            } else {
                0
            };
            step *= shape[axis];
        }
        Ok(TensorSpec::new(
            dtype,
            Layout::new(offset, shape, &strides)?,
        ))
    }

    fn elementwise(&mut self) -> Result<Op> {
        let (shape, dtype) = (self.shape(), self.pick(DType::NUMBERS));
        let [a, b] = [
            self.spec(dtype, &shape, true)?,
            self.spec(dtype, &shape, true)?,
        ];
        let other = self.pick(DType::ALL);
        let kind = self.below(5);
        let y = self.spec([dtype, dtype, dtype, other, DType::U8][kind], &shape, false)?;
        Ok(match kind {
            1 if DType::INTEGERS.contains(&dtype) => {
                IntegerBinary::new(BinaryFunction::Sub, a, b, y)?.into()
            }
            1 => BinaryInPlace::new(BinaryFunction::Sub, b, y)?.into(),
            3 => Cast::new(a, y)?.into(),
            4 => Compare::new(self.pick(&Comparison::ALL), a, b, y)?.into(),
            _ => StridedCopy::new(a, y)?.into(),
        })
    }

    fn reduction(&mut self) -> Result<Op> {
        use Reduction::{ArgMax, ArgMin, Max, Min, Sum};
        let (shape, dtype) = (self.shape(), self.pick(DType::NUMBERS));
        let (reduction, first) = (
            self.pick(&[Sum, Sum, Max, Min, ArgMax, ArgMin]),
            self.below(shape.len()),
        );
        let gives_index = matches!(reduction, ArgMax | ArgMin);
        let mut is_reduced = |axis: &usize| *axis == first || (!gives_index && self.below(4) == 0);
        let (axes, kept): (Vec<_>, Vec<_>) = (0..shape.len()).partition(&mut is_reduced);
        let kept: Vec<_> = kept.iter().map(|&axis| shape[axis]).collect();
        let y = self.spec(if gives_index { DType::U32 } else { dtype }, &kept, false)?;
        Ok(ReduceAxes::new(reduction, &axes, self.spec(dtype, &shape, true)?, y)?.into())
    }

    fn along_rows(&mut self) -> Result<Op> {
        let (shape, dtype) = (self.shape(), self.pick(DType::FLOATS));
        let [x, other] = [
            self.spec(dtype, &shape, true)?,
            self.spec(dtype, &shape, true)?,
        ];
        let [y, sum] = [
            self.spec(dtype, &shape, false)?,
            self.spec(dtype, &shape, false)?,
        ];
        let row = self.spec(dtype, &shape[shape.len() - 1..], false)?;
        let norm = Norm::new(self.pick(&[NormKind::Layer, NormKind::Rms]), 1e-5, x, y)?;
        Ok(match self.below(5) {
            0 => Softmax::new(x, y)?.into(),
            1 => Softmax::new(x, y)?
                .with_scale(0.5)?
                .with_mask(other)?
                .into(),
            2 => norm.into(),
            3 => norm.with_weight(row)?.with_bias(row)?.into(),
            _ => norm.with_residual(other, sum)?.with_weight(row)?.into(),
        })
    }

    /// The table has a place for every value of [`small_integer`].
    fn gather(&mut self) -> Result<Op> {
        let (shape, dtype) = (self.shape(), self.pick(DType::ALL));
        let (axis, mut stored, mut chosen) =
            (self.below(shape.len()), shape.clone(), shape.clone());
        stored[axis] = 12;
        if self.below(2) == 0 {
            chosen[axis + 1..].fill(1);
        }
        let index = self.pick(&[DType::U32, DType::I32, DType::I64]);
        let indices = self
            .spec(index, &chosen, true)?
            .layout()
            .broadcast_to(&shape)?;
        let (table, y) = (
            self.spec(dtype, &stored, false)?,
            self.spec(dtype, &shape, false)?,
        );
        Ok(GatherAlong::new(axis, table, TensorSpec::new(index, indices), y)?.into())
    }

    fn tiny_matmul(&mut self) -> Result<Op> {
        let [m, k, n] = [(); 3].map(|()| self.pick(&[1, 2, 3, 4, 7, 8, 9, 16, 17, 24]));
        let (dtype, batch) = (self.pick(DType::FLOATS), 1 + 3000 / (m * k + k * n + m * n));
        let (batch, m) = self.pick(&[(batch, m), (batch, m), (1, m * batch)]);
        let (a, b) = (
            self.spec(dtype, &[3, batch, m, k], true)?,
            self.spec(dtype, &[3, batch, k, n], true)?,
        );
        let matmul = Matmul::new(a, b, self.spec(dtype, &[3, batch, m, n], false)?)?;
        Ok(if self.below(2) == 0 {
            matmul
        } else {
            crate::matmul::fused(matmul)
        }
        .into())
    }
}

type Draw = fn(&mut Draws) -> Result<Op>;

pub const FAMILIES: [Draw; 5] = [
    Draws::elementwise,
    Draws::reduction,
    Draws::along_rows,
    Draws::gather,
    Draws::tiny_matmul,
];

/// Few values, so that extremes tie, and sums are exact.
fn small_integer(fraction: f64) -> f64 {
    (12.0 * fraction * fraction).floor()
}

fn check(draw: Draw, cases: u64, value: fn(f64) -> f64, tolerance: fn(DType) -> f64) -> Result<()> {
    for seed in 0..cases {
        let op = draw(&mut Draws(seed, 0))?;
        let data = Data::new(&op, value);
        let expected = data.run(&compute_reference::device(), &op);
        for device in devices() {
            let serial = with_threads(1, || data.run(&device, &op));
            assert_within(
                tolerance(op.outputs()[0].dtype()),
                &serial,
                &expected,
                &device,
                &op,
            );
            assert_within(
                0.0,
                &with_threads(3, || data.run(&device, &op)),
                &serial,
                &device,
                &op,
            );
        }
    }
    Ok(())
}

#[test]
fn elementwise_ops_are_exact() -> Result<()> {
    check(
        Draws::elementwise,
        150,
        |fraction| (400.0 * fraction).floor() - 100.0,
        |_| 0.0,
    )
}

#[test]
fn reductions_are_exact() -> Result<()> {
    check(Draws::reduction, 150, small_integer, |_| 0.0)
}

#[test]
fn gathers_are_exact() -> Result<()> {
    check(Draws::gather, 50, small_integer, |_| 0.0)
}

#[test]
fn tiny_products_are_exact() -> Result<()> {
    check(Draws::tiny_matmul, 120, small_integer, |_| 0.0)
}

#[test]
fn softmax_and_norms_are_right() -> Result<()> {
    let tolerance = |dtype| match dtype {
        DType::F64 => 1e-12,
        DType::F32 => 2e-5,
        _ => 1e-2,
    };
    check(
        Draws::along_rows,
        80,
        |fraction| 8.0 * fraction - 3.0,
        tolerance,
    )
}
