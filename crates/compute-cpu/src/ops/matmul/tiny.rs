//! Products with a small B: batches of tiny matrices, or very many short rows. A brick of them is
//! staged like an elementwise op's operands, so that one matrix costs no setting up.

use compute_core::Result;
use compute_core::op::Matmul;

use super::product::{ELEMENT_NANOS, FMA_NANOS};
use crate::brick::{Brick, Bricks, Stage, StageMut};
use crate::float::Float;
use crate::line::LineMut;
use crate::ops::unary::Apply;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, Lanes, Single, vectorize};
use crate::view::{Input, Output};
use crate::walk::axis_from_end;

/// About the most elements of each operand in a brick.
const ELEMENTS: usize = 4096;
/// The rows of a register tile, which is one vector wide.
const ROWS: usize = 8;
const SMALL_SIDE: usize = 64;

pub(super) fn suits(op: &Matmul) -> bool {
    // Past these the other kernels are as fast on Zen 5, setting up included.
    let [m, k, n] = [op.m(), op.k(), op.n()];
    let b = op.b().layout();
    let is_staged = op.b().dtype().is_half() || axis_from_end(b, 0).1 != 1;
    let is_small = m.max(k).max(n) <= SMALL_SIDE
        && m * k * n <= 16384
        && (k * n <= 1024 || (m >= ROWS && !is_staged));
    // Dot products suit one long column better, and streaming suits an A that is transposed.
    let is_wide_enough = if axis_from_end(op.a().layout(), 0).1 == 1 {
        24 * n >= k
    } else {
        2 * n >= k
    };
    op.y().shape().len() >= 2 && (is_small || (k <= 64 && n <= 16 && is_wide_enough))
}

/// Whether it is of a vector and a small matrix that would be staged, unless the product is transposed.
fn is_dense_transposed(op: &Matmul) -> bool {
    let matrix = match (op.m(), op.n()) {
        (2..=SMALL_SIDE, 1) => op.a(),
        (1, 2..=SMALL_SIDE) => op.b(),
        _ => return false,
    };
    axis_from_end(matrix.layout(), 1).1 == 1
}

pub(super) fn run<T: Apply>(
    isa: Isa,
    op: &Matmul,
    [a, b]: [Input<'_>; 2],
    bias: Option<Input<'_>>,
    y: Output<'_>,
) -> Result<()> {
    let biases = bias.map_or(Ok(*y.layout()), |it| {
        it.layout().broadcast_to(y.layout().shape())
    })?;
    let (mut layouts, mut factors) = ([*a.layout(), *b.layout(), biases, *y.layout()], [a, b]);
    let last = y.layout().rank() - 1;
    if is_dense_transposed(op) {
        for layout in &mut layouts {
            *layout = layout.transpose(last - 1, last)?;
        }
        layouts.swap(0, 1);
        factors.reverse();
    }
    // SAFETY: these are the same elements.
    let (a, b, bias, y) = unsafe {
        let [a, b] = [0, 1].map(|it| factors[it].with_layout(&layouts[it]));
        (
            a,
            b,
            bias.map(|it| it.with_layout(&layouts[2])),
            y.with_layout(&layouts[3]),
        )
    };
    let (shape, k) = (y.layout().shape(), op.k());
    let (m, n) = (shape[last - 1], shape[last]);
    let row_elements = k.max(n).max((k * n).div_ceil(m));
    let bricks = Bricks::in_order(&shape[..last], ELEMENTS / row_elements);
    let row_nanos =
        (k * n.next_multiple_of(8)) as f32 * FMA_NANOS + 3.0 * row_elements as f32 * ELEMENT_NANOS;
    let is_plain =
        op.alpha() == 1.0 && op.beta() == 0.0 && bias.is_none() && op.activation().is_none();
    let nanos = bricks.most_elements() as f32 * row_nanos;
    parallel::each_range(bricks.count(bricks.axes()), nanos, &|numbers| {
        let (mut a, mut b, mut y) = (
            Stage::new(isa, a),
            Stage::new(isa, b),
            StageMut::new(isa, y),
        );
        let mut bias = bias.map(|it| Stage::new(isa, it));
        let mut sums = Scratch::<T>::new(if is_plain {
            0
        } else {
            bricks.most_elements() * n
        })?;
        bricks.each(numbers, &mut |rows, _| {
            let (sizes, of_y) = ([rows.shape()[last - 1], k, n], rows.with(last, 0..n));
            let a = a.read(&rows.with(last, 0..k))?.read::<T>(isa)?;
            let b = b.read(&of_y.with(last - 1, 0..k))?.read::<T>(isa)?;
            let fill = |mut y: LineMut<'_>| {
                if is_plain {
                    return y.write(isa, |y| multiply(isa, sizes, &a, &b, y));
                }
                let sums = &mut sums[..of_y.len()];
                multiply(isa, sizes, &a, &b, sums);
                finish(isa, op, sums, bias.as_mut().map(|it| (it, &of_y)), y)
            };
            // SAFETY: no other task has this brick.
            unsafe { y.write(&of_y, op.beta() != 0.0, fill) }
        })
    })
}

/// The epilogue.
fn finish<T: Apply>(
    isa: Isa,
    op: &Matmul,
    sums: &mut [T],
    bias: Option<(&mut Stage<'_>, &Brick)>,
    mut y: LineMut<'_>,
) -> Result<()> {
    let alpha = T::from_f64(op.alpha());
    sums.iter_mut().for_each(|sum| *sum = alpha * *sum);
    let before = (op.beta() != 0.0).then(|| (op.beta(), y.as_line()));
    let bias = bias.map(|(stage, brick)| stage.read(brick)).transpose()?;
    for (scale, terms) in before.into_iter().chain(bias.map(|bias| (1.0, bias))) {
        let (scale, terms) = (T::from_f64(scale), terms.read::<T>(isa)?);
        sums.iter_mut()
            .zip(&*terms)
            .for_each(|(sum, &term)| *sum = *sum + scale * term);
    }
    match op.activation() {
        Some(activation) => y.write(isa, |y| T::apply(isa, activation.into(), sums, y)),
        None => y.set(isa, sums),
    }
}

/// Each operand is row-major matrices, one after another.
fn multiply<T: Float>(isa: Isa, sizes: [usize; 3], a: &[T], b: &[T], y: &mut [T]) {
    if sizes[2] == 1 {
        return each_strip::<Single<T>>(sizes, a, b, y);
    }
    vectorize!(isa, V => each_strip::<T::Lanes<V>>(sizes, a, b, y));
}

#[inline(always)]
fn each_strip<W: Lanes>(
    [m, k, n]: [usize; 3],
    a: &[W::Element],
    b: &[W::Element],
    y: &mut [W::Element],
) {
    let count = y.len() / (m * n);
    assert!(a.len() == count * m * k && b.len() == count * k * n);
    for matrix in 0..count {
        let (mut row, end) = (matrix * m, (matrix + 1) * m);
        macro_rules! strips {
            ($($height:expr),*) => {$(
                while end - row >= $height {
                    // SAFETY: these are rows of one matrix, and the slices were checked to hold all.
                    unsafe {
                        let (a, b) = (a.get_unchecked(row * k..), b.get_unchecked(matrix * k * n..));
                        strip::<W, { $height }>([k, n], a, b, y.get_unchecked_mut(row * n..));
                    }
                    row += $height;
                }
            )*};
        }
        strips!(ROWS, 4, 2, 1);
    }
}

/// A vector may reach past its row, as far as the slice does. What it spoils there is written
/// later, since a row's last vector comes first.
///
/// # Safety
/// The slices start with `HEIGHT` rows of A, all of B, and `HEIGHT` rows of the output.
#[inline(always)]
unsafe fn strip<W: Lanes, const HEIGHT: usize>(
    [k, n]: [usize; 2],
    a: &[W::Element],
    b: &[W::Element],
    y: &mut [W::Element],
) {
    for vector in (0..n.div_ceil(W::LANES)).rev() {
        let (column, mut sums) = (vector * W::LANES, [W::splat(Default::default()); HEIGHT]);
        // SAFETY: each index is inside one of those rows.
        unsafe {
            for depth in 0..k {
                let b = W::load(b.get_unchecked(depth * n + column..));
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = W::splat(*a.get_unchecked(row * k + depth)).quick_mul_add(b, *sum);
                }
            }
            for (row, sum) in sums.into_iter().enumerate() {
                sum.store(y.get_unchecked_mut(row * n + column..));
            }
        }
    }
}
