//! Which of a graph's steps can be one kernel, and what that kernel computes.

use std::ops::Range;

use compute_core::op::{BinaryKind, Operand, UnaryFunction, UnaryKind};
use compute_core::{DType, Op, Use};

use super::Step;
use crate::plan::elementwise::{in_memory_order, wants_bricks};
use crate::plan::module::scalar;
use crate::plan::planner::View;

/// Longer chains would take long to compile, and save little more.
const MOST_STEPS: usize = 48;

/// Where a value comes from. A `usize` is an earlier value.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Load(View<'a>),
    /// An element, repeated.
    Constant([u8; 8]),
    Cast(usize),
    Unary(UnaryKind, usize, [[u8; 8]; 2]),
    Binary(BinaryKind, usize, usize),
    Gated(UnaryKind, usize, usize),
}

/// Memory whose elements the kernel has as a value.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub(super) view: View<'a>,
    pub(super) value: usize,
    /// The step that loaded or wrote it.
    pub(super) step: usize,
    /// Whether the kernel reads this memory, and whether it has yet to write it.
    is_read: bool,
    pub(super) is_owed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Chain<'a> {
    pub(super) values: Vec<(DType, Source<'a>)>,
    pub(super) held: Vec<Held<'a>>,
    /// For each step, the first one whose memory it uses.
    reaches_back: Vec<usize>,
    /// The results that never go to memory.
    pub(super) saved: usize,
    /// An output, whose shape and strides all have.
    output: Option<View<'a>>,
}

fn bytes(view: &View) -> Range<u64> {
    let back = (0..view.layout.rank())
        .map(|axis| (view.layout.shape()[axis] as i64 - 1) * view.byte_stride(axis).min(0));
    view.address().wrapping_add_signed(back.sum())
        ..view.region.address + (view.layout.extent() * view.dtype.size()) as u64
}

fn overlap(a: &View, b: &View) -> bool {
    let (a, b) = (bytes(a), bytes(b));
    a.start < b.end && b.start < a.end
}

fn is_one_element(view: &View) -> bool {
    (0..view.layout.rank()).all(|axis| view.stride(axis) == 0)
}

fn have_same_strides(a: &View, b: &View) -> bool {
    a.layout.shape() == b.layout.shape()
        && (0..a.layout.rank()).all(|axis| a.stride(axis) == b.stride(axis))
}

fn are_same(a: &View, b: &View) -> bool {
    (a.address(), a.dtype) == (b.address(), b.dtype)
        && (have_same_strides(a, b) || is_one_element(a) && is_one_element(b))
}

impl<'a> Chain<'a> {
    /// That of as many steps as it can take, from the first on.
    pub(super) fn longest(steps: &'a [Step]) -> Self {
        let mut chain = Self::default();
        for step in steps.iter().take(MOST_STEPS) {
            let mut longer = chain.clone();
            if longer.add(step).is_none() {
                break;
            }
            chain = longer;
        }
        chain
    }

    pub(super) fn len(&self) -> usize {
        self.reaches_back.len()
    }

    /// The fewest of its steps that share no memory with the rest.
    pub(super) fn connected_len(&self) -> usize {
        let is_cut = |&len: &usize| self.reaches_back[len..].iter().all(|&first| first >= len);
        (1..=self.len()).find(is_cut).unwrap_or(0)
    }

    pub(super) fn is_constant(&self, held: &Held) -> bool {
        matches!(self.values[held.value].1, Source::Constant(_)) && is_one_element(&held.view)
    }

    fn add(&mut self, step: &'a Step) -> Option<()> {
        let (op, inputs) = (&step.op, step.op.inputs().len());
        let view = |place: usize, operand: &'a Operand| View {
            region: step.regions[place],
            dtype: operand.dtype(),
            layout: operand.layout(),
        };
        let views: Vec<_> = op
            .inputs()
            .iter()
            .chain(op.outputs())
            .enumerate()
            .map(|(place, operand)| view(place, operand))
            .collect();
        let y = *views.get(inputs)?;
        self.reaches_back.push(self.len());
        let value = match op {
            Op::Fill(op) if y.layout.len() == 1 && DType::FLOATS.contains(&y.dtype) => {
                let element = op.value().to_bytes(y.dtype);
                self.push(
                    y.dtype,
                    Source::Constant(std::array::from_fn(|byte| element[byte % y.dtype.size()])),
                )
            }
            _ => self.compute(op, &views).filter(|_| self.takes(&views))?,
        };
        self.write(y, value)?;
        for (view, _) in views
            .iter()
            .zip(&step.uses)
            .filter(|(_, it)| **it == Use::Last)
        {
            self.forget(view);
        }
        Some(())
    }

    /// Whether one walk serves these operands, of which the output is the last, and the chain's.
    fn takes(&mut self, views: &[View<'a>]) -> bool {
        let (y, first) = (&views[views.len() - 1], &views[0]);
        let three = [y, first, &views[views.len().saturating_sub(2)]];
        let output = *self.output.get_or_insert(*y);
        // A chunk of f64 has another length than the others'.
        let fits = |view: &View| {
            DType::FLOATS.contains(&view.dtype)
                && (view.dtype == DType::F64) == (output.dtype == DType::F64)
        };
        views.iter().all(fits)
            && have_same_strides(y, &output)
            && in_memory_order(three.map(|view| *view.layout))
                .is_ok_and(|layouts| !wants_bricks(&three, &layouts))
    }

    fn compute(&mut self, op: &Op, views: &[View<'a>]) -> Option<usize> {
        let dtype = views[views.len() - 1].dtype;
        let unary = |function: UnaryFunction, x| {
            Source::Unary(
                function.kind(),
                x,
                function.options().map(|value| scalar(value, dtype)),
            )
        };
        let source = match op {
            Op::Copy(_) | Op::Cast(_) if views[0].dtype == dtype => return self.read(views[0]),
            Op::Cast(_) => Source::Cast(self.read(views[0])?),
            Op::Unary(op) => unary(op.function(), self.read(views[0])?),
            Op::UnaryInPlace(op) => unary(op.function(), self.read(views[0])?),
            Op::Binary(op) => Source::Binary(
                op.function().kind(),
                self.read(views[0])?,
                self.read(views[1])?,
            ),
            Op::BinaryInPlace(op) => Source::Binary(
                op.function().kind(),
                self.read(views[1])?,
                self.read(views[0])?,
            ),
            Op::Gated(op) => Source::Gated(
                UnaryFunction::from(op.activation()).kind(),
                self.read(views[0])?,
                self.read(views[1])?,
            ),
            _ => return None,
        };
        Some(self.push(dtype, source))
    }

    fn push(&mut self, dtype: DType, source: Source<'a>) -> usize {
        self.values.push((dtype, source));
        self.values.len() - 1
    }

    fn read(&mut self, view: View<'a>) -> Option<usize> {
        let step = self.len() - 1;
        if let Some(held) = self.held.iter().find(|held| are_same(&held.view, &view)) {
            // Reading a number again costs nothing.
            if held.is_owed || !is_one_element(&view) {
                self.reaches_back[step] = self.reaches_back[step].min(held.step);
            }
            return Some(held.value);
        }
        if self
            .held
            .iter()
            .any(|held| held.is_owed && overlap(&held.view, &view))
        {
            return None;
        }
        let value = self.push(view.dtype, Source::Load(view));
        self.held.push(Held {
            view,
            value,
            step,
            is_read: true,
            is_owed: false,
        });
        Some(value)
    }

    /// Threads do not wait for each other, so each element of memory must be one thread's alone.
    fn write(&mut self, view: View<'a>, value: usize) -> Option<()> {
        let (step, mut is_read) = (self.len() - 1, false);
        let is_own = |held: &Held| {
            are_same(&held.view, &view) && held.view.layout.len() == view.layout.len()
        };
        for held in self.held.iter().filter(|held| overlap(&held.view, &view)) {
            if !is_own(held) {
                return None;
            }
            is_read |= held.is_read;
            self.reaches_back[step] = self.reaches_back[step].min(held.step);
        }
        self.held.retain(|held| !is_own(held));
        self.held.push(Held {
            view,
            value,
            step,
            is_read,
            is_owed: true,
        });
        Some(())
    }

    /// No later step reads what the buffer of `view` holds now.
    fn forget(&mut self, view: &View) {
        for place in 0..self.held.len() {
            let held = self.held[place];
            if held.is_owed && held.view.region.address == view.region.address {
                self.saved += usize::from(!self.is_constant(&held));
                self.held[place].is_owed = false;
            }
        }
        self.held.retain(|held| held.is_read || held.is_owed);
    }
}
