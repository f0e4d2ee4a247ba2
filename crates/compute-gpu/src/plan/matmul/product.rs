//! A matmul as addresses and strides, with as few batch axes as it can have.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{Activation, Matmul, Precision};
use compute_core::{DType, MAX_RANK};

use crate::driver::DevicePtr;
use crate::plan::Planner;
use crate::plan::module::number_of;

pub(super) const MAX_BATCH_AXES: usize = MAX_RANK - 2;

/// Up to this many rows, a product takes as long as reading `b` does.
pub(super) const FEW_ROWS: usize = 8;

/// The first matrix of an operand. Strides count elements, and are 0 along an axis of size 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Matrix {
    pub(super) address: DevicePtr,
    pub(super) row_stride: i64,
    pub(super) column_stride: i64,
}

impl Matrix {
    pub(super) fn transposed(self) -> Self {
        Self {
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// The same strides, starting `elements` further on.
    pub(super) fn advanced(self, elements: i64, dtype: DType) -> Self {
        let address = self
            .address
            .wrapping_add_signed(elements * dtype.size() as i64);
        Self { address, ..self }
    }

    /// Whether neighbours in a row lie closer together than neighbours in a column.
    pub(super) fn is_row_major(&self) -> bool {
        let (down, across) = (self.row_stride.abs(), self.column_stride.abs());
        down == 0 || (across != 0 && across <= down)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    A,
    B,
    Y,
}

/// An axis of the batch, with a stride for each [`Operand`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Axis {
    pub(super) size: u64,
    pub(super) strides: [i64; 3],
}

impl Axis {
    pub(super) const SINGLE: Self = Self {
        size: 1,
        strides: [0; 3],
    };

    pub(super) fn stride(&self, operand: Operand) -> i64 {
        self.strides[operand as usize]
    }

    /// One axis that reaches the same elements as both, if there is one.
    fn merged(self, other: Self) -> Option<Self> {
        let nested = |inner: Self, outer: Self| {
            let continues = inner.strides.map(|stride| stride * inner.size as i64) == outer.strides;
            continues.then_some(Self {
                size: inner.size * outer.size,
                ..inner
            })
        };
        nested(self, other).or_else(|| nested(other, self))
    }
}

/// `y = activation(alpha * a b + beta * y + bias)`, with no size 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    /// The dtype of `a` and `b`.
    pub(super) dtype: DType,
    /// The dtype of `y`: the operands', or f32 beside f16 and bf16.
    pub(super) output: DType,
    pub(super) a: Matrix,
    pub(super) b: Matrix,
    pub(super) y: Matrix,
    /// One of its strides is 0.
    pub(super) bias: Option<(Matrix, DType)>,
    pub(super) m: usize,
    pub(super) k: usize,
    pub(super) n: usize,
    /// The longest first, and then as many of [`Axis::SINGLE`] as fill the array.
    pub(super) axes: [Axis; MAX_BATCH_AXES],
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) activation: Option<Activation>,
    pub(super) allow_tf32: bool,
}

impl Product {
    /// The op's product, transposed if that makes `y` row-major.
    pub(super) fn of(planner: &Planner<'_>, op: &Matmul) -> Self {
        let views = [
            planner.input(op.a()),
            planner.input(op.b()),
            planner.output(op.y()),
        ];
        let rank = op.batch().len();
        let [a, b, y] = views.each_ref().map(|view| Matrix {
            address: view.address(),
            row_stride: view.stride(rank),
            column_stride: view.stride(rank + 1),
        });
        let bias = op.bias().map(|bias| {
            let view = planner.input(bias);
            let (address, column_stride) = (view.address(), view.stride(0));
            (
                Matrix {
                    address,
                    row_stride: 0,
                    column_stride,
                },
                view.dtype,
            )
        });
        let mut axes = [Axis::SINGLE; MAX_BATCH_AXES];
        for (axis, &size) in op.batch().iter().enumerate() {
            let strides = views.each_ref().map(|view| view.stride(axis));
            axes[axis] = Axis {
                size: size as u64,
                strides,
            };
        }
        let mut product = Self {
            dtype: op.a().dtype(),
            output: op.y().dtype(),
            a,
            b,
            y,
            bias,
            m: op.m(),
            k: op.k(),
            n: op.n(),
            axes,
            alpha: op.alpha(),
            beta: op.beta(),
            activation: op.activation(),
            allow_tf32: op.precision() == Precision::Tf32,
        };
        if product.batch() > 1 {
            product = product.with_fewest_axes();
        }
        if product.y.is_row_major() {
            product
        } else {
            product.transposed()
        }
    }

    fn with_fewest_axes(mut self) -> Self {
        for first in 0..MAX_BATCH_AXES {
            let (earlier, later) = self.axes.split_at_mut(first + 1);
            absorb(&mut earlier[first], later);
        }
        self = self
            .with_batch_in_rows()
            .transposed()
            .with_batch_in_rows()
            .transposed();
        self.axes.sort_by_key(|axis| std::cmp::Reverse(axis.size));
        self
    }

    /// Turns the batch axes that share one `b` into more rows.
    fn with_batch_in_rows(mut self) -> Self {
        if self.bias.is_none_or(|(bias, _)| bias.row_stride == 0) {
            let mut rows = Axis {
                size: self.m as u64,
                strides: [self.a.row_stride, 0, self.y.row_stride],
            };
            if rows.size == 1 {
                let shares_b = |axis: &&mut Axis| axis.size > 1 && axis.stride(Operand::B) == 0;
                if let Some(axis) = self.axes.iter_mut().find(shares_b) {
                    std::mem::swap(&mut rows, axis);
                }
            }
            absorb(&mut rows, &mut self.axes);
            self.m = rows.size as usize;
            [self.a.row_stride, _, self.y.row_stride] = rows.strides;
        }
        self
    }

    /// The same work, seen as the transpose of `b` times the transpose of `a`.
    pub(super) fn transposed(&self) -> Self {
        let swapped = |Axis {
                           size,
                           strides: [a, b, y],
                       }| Axis {
            size,
            strides: [b, a, y],
        };
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            y: self.y.transposed(),
            bias: self.bias.map(|(bias, dtype)| (bias.transposed(), dtype)),
            m: self.n,
            n: self.m,
            axes: self.axes.map(swapped),
            ..*self
        }
    }

    /// The product, transposed if that leaves it a few rows rather than a few columns.
    pub(super) fn with_short_side_down(&self) -> Self {
        if self.n < self.m && self.n <= FEW_ROWS {
            self.transposed()
        } else {
            *self
        }
    }

    /// Whether offsets within a matrix of `a` or `b` fit the 32 bits that `near` has in the kernels.
    pub(super) fn has_near_operands(&self) -> bool {
        let span = |matrix: Matrix, rows: usize, columns: usize| {
            matrix.row_stride.abs() * (rows as i64 - 1)
                + matrix.column_stride.abs() * (columns as i64 - 1)
        };
        span(self.a, self.m, self.k).max(span(self.b, self.k, self.n)) <= i32::MAX.into()
    }

    pub(super) fn batch(&self) -> usize {
        self.axes.iter().map(|axis| axis.size as usize).product()
    }

    /// The dtype in which sums are kept.
    pub(super) fn real(&self) -> DType {
        number_of(self.dtype)
    }

    pub(super) fn has_bias_or_activation(&self) -> bool {
        self.bias.is_some() || self.activation.is_some()
    }

    pub(super) fn without_bias_and_activation(&self) -> Self {
        Self {
            bias: None,
            activation: None,
            ..*self
        }
    }

    /// Just `a b`, into the same `y`.
    pub(super) fn bare(&self) -> Self {
        Self {
            alpha: 1.0,
            beta: 0.0,
            ..self.without_bias_and_activation()
        }
    }

    /// Just `a b`, unrounded, into contiguous memory at `address`.
    pub(super) fn bare_into(&self, address: DevicePtr) -> Self {
        let mut bare = self.bare();
        bare.output = self.real();
        bare.y = Matrix {
            address,
            row_stride: self.n as i64,
            column_stride: 1,
        };
        let mut stride = (self.m * self.n) as i64;
        for axis in bare.axes.iter_mut().filter(|axis| axis.size > 1) {
            axis.strides[Operand::Y as usize] = stride;
            stride *= axis.size as i64;
        }
        bare
    }

    /// The product that starts at matrix number `index` of the batch, the first axis fastest.
    pub(super) fn starting_at(&self, mut index: usize) -> Self {
        let mut moved = *self;
        for axis in &self.axes {
            let position = (index % axis.size as usize) as i64;
            index /= axis.size as usize;
            moved.a = moved
                .a
                .advanced(position * axis.stride(Operand::A), self.dtype);
            moved.b = moved
                .b
                .advanced(position * axis.stride(Operand::B), self.dtype);
            moved.y = moved
                .y
                .advanced(position * axis.stride(Operand::Y), self.output);
        }
        moved
    }

    /// Whether the rows of `matrix`, which is `operand` or its transpose, are contiguous and all
    /// start at a multiple of `count` elements.
    pub(super) fn has_aligned_rows(&self, operand: Operand, matrix: Matrix, count: usize) -> bool {
        let dtype = if operand == Operand::Y {
            self.output
        } else {
            self.dtype
        };
        let aligned = |stride: i64| stride % count as i64 == 0;
        matrix.column_stride == 1
            && matrix
                .address
                .is_multiple_of((count * dtype.size()).min(16) as u64)
            && aligned(matrix.row_stride)
            && self.axes.iter().all(|axis| aligned(axis.stride(operand)))
    }
}

/// Merges into `axis` each of `others` that continues it.
fn absorb(axis: &mut Axis, others: &mut [Axis]) {
    while axis.size > 1 {
        let mut candidates = others.iter_mut().filter(|other| other.size > 1);
        let Some((merged, other)) =
            candidates.find_map(|other| Some((axis.merged(*other)?, other)))
        else {
            return;
        };
        (*axis, *other) = (merged, Axis::SINGLE);
    }
}
