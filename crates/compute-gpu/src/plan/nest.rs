//! Nested loops over operands with any strides, as `nest.hip` takes them.

use bytemuck::{Pod, Zeroable};
use compute_core::{Layout, MAX_RANK};

pub(super) const SOURCE: &str = include_str!("../../kernels/nest.hip");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Nest<const COUNT: usize> {
    pub(super) steps: u64,
    axes: u64,
    size: [u64; MAX_RANK],
    stride: [[i64; MAX_RANK]; COUNT],
}

impl<const COUNT: usize> Nest<COUNT> {
    /// Over layouts of one shape, whose elements have these sizes.
    pub(super) fn new(mut layouts: [Layout; COUNT], sizes: [usize; COUNT]) -> Self {
        Layout::coalesce(&mut layouts);
        let rank = layouts[0].rank();
        let from_end = |back: usize| rank.checked_sub(back + 1);
        let bytes = |operand: usize, axis: usize| {
            layouts[operand].strides()[axis] as i64 * sizes[operand] as i64
        };
        Self {
            steps: layouts[0].len() as u64,
            axes: rank as u64,
            size: std::array::from_fn(|back| {
                from_end(back).map_or(1, |axis| layouts[0].shape()[axis] as u64)
            }),
            stride: std::array::from_fn(|operand| {
                std::array::from_fn(|back| from_end(back).map_or(0, |axis| bytes(operand, axis)))
            }),
        }
    }

    /// The most bytes, up to 16, that a step could take of the first two operands, whose elements
    /// have `size`. `addends` are what else goes into their addresses.
    pub(super) fn widest_word(&self, size: usize, addends: impl IntoIterator<Item = i64>) -> usize {
        let Self {
            size: sizes,
            stride,
            ..
        } = *self;
        let (moved, others) = stride.split_at(2);
        if moved.iter().any(|it| it[0] != size as i64) || others.iter().any(|it| it[0] != 0) {
            return size;
        }
        let outer = moved.iter().flat_map(|strides| &strides[1..]).copied();
        let row = sizes[0] as i64 * size as i64;
        1 << outer
            .chain(addends)
            .fold(row | 16, |all, bits| all | bits)
            .trailing_zeros()
    }

    /// Takes so many elements of the innermost axis at each step.
    pub(super) fn in_steps_of(self, elements: usize) -> Self {
        let Self {
            steps,
            axes,
            mut size,
            mut stride,
        } = self;
        size[0] /= elements as u64;
        stride
            .iter_mut()
            .for_each(|strides| strides[0] *= elements as i64);
        Self {
            steps: steps / elements as u64,
            axes,
            size,
            stride,
        }
    }
}
