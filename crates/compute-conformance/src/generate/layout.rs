//! Where an operand lies in its buffer.

use compute_core::{DType, Layout, Result};
use proptest::prelude::*;
use proptest::sample::select;

use super::source::{Source, Style};

/// A guard band before a tensor, in bytes. It keeps every alignment that a kernel may ask for.
const LEADING_GUARD: usize = 256;

#[derive(Clone, Copy, Debug)]
enum Order {
    RowMajor,
    /// The last two axes change places.
    Transposed,
    Shuffled,
}

#[derive(Clone, Copy, Debug)]
enum Padding {
    None,
    Elements(usize),
    /// The middle third of each row, as the keys of a fused QKV tensor.
    Fused,
    /// Between matrices, not rows.
    Batches(usize),
}

fn order() -> impl Strategy<Value = Order> {
    prop_oneof![
        6 => Just(Order::RowMajor),
        3 => Just(Order::Transposed),
        1 => Just(Order::Shuffled),
    ]
}

fn padding(amounts: &'static [usize]) -> impl Strategy<Value = Padding> {
    prop_oneof![
        5 => Just(Padding::None),
        3 => select(amounts).prop_map(Padding::Elements),
        1 => Just(Padding::Fused),
        1 => select(amounts).prop_map(Padding::Batches),
    ]
}

impl Source<'_> {
    /// A layout of `shape` in which no element repeats.
    pub(super) fn layout(&mut self, dtype: DType, shape: &[usize]) -> Result<Layout> {
        let guard = self.pick(&[0, LEADING_GUARD / dtype.size()]);
        let (shift, order, padding) = match self.style {
            Style::Plain => (0, Order::RowMajor, Padding::None),
            Style::Shifted(shift) => (shift, Order::RowMajor, Padding::None),
            Style::Staggered => (self.draw(0..8usize), Order::RowMajor, Padding::None),
            Style::Pitched => (0, self.draw(order()), self.draw(padding(&[8, 16]))),
            Style::Free => (
                self.pick(&[0, 0, 0, 1, 1, 2, 3, 4, 7]),
                self.draw(order()),
                self.draw(padding(&[1, 2, 3, 8])),
            ),
        };
        let mut finest_first: Vec<usize> = (0..shape.len()).rev().collect();
        match order {
            Order::Transposed if shape.len() > 1 => finest_first.swap(0, 1),
            Order::Shuffled => finest_first = self.draw(Just(finest_first).prop_shuffle()),
            _ => {}
        }

        let is_free = self.style == Style::Free;
        let mut stride = if is_free && self.one_in(8) {
            self.draw(2..4usize)
        } else {
            1
        };
        let reverses = is_free && self.one_in(8);
        let mut offset = guard + shift;
        let mut strides = vec![0; shape.len()];
        for (depth, &axis) in finest_first.iter().enumerate() {
            let size = shape[axis].max(1);
            strides[axis] = stride as isize;
            if reverses && self.one_in(2) {
                strides[axis] *= -1;
                offset += stride * (size - 1);
            }
            stride *= size;
            match (padding, depth) {
                (Padding::Elements(extra), 0) | (Padding::Batches(extra), 1) => stride += extra,
                (Padding::Fused, 0) => (offset, stride) = (offset + stride, 3 * stride),
                _ => {}
            }
        }
        Layout::new(offset, shape, &strides)
    }
}
