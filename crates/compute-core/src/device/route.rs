//! From an op that a backend cannot take as it is to a *route*: ops that it takes, with the same
//! result. No memory is touched, so the same code answers `supports` and plans `run`.

use super::erased::AnyBackend;
use crate::op::{Axis, Operand, Place, Recipe, StridedCopy, Work};
use crate::{Error, Layout, Op, Result, TensorSpec};

/// The most bytes to which staging expands a broadcast input, where the op can be cut to avoid it.
/// Copying this much takes a GPU several times as long as a launch, so the cuts cost little.
const EXPANSION_LIMIT: usize = 32 << 20;

/// An op that would need more pieces than this is not cut, and so fails for want of memory.
const MOST_PIECES: usize = 1 << 16;

/// The route of `op`, whose inputs and then outputs are in `places`.
pub(super) fn find(backend: &dyn AnyBackend, op: &Op, places: &[Place]) -> Result<Recipe> {
    let mut router = Router {
        backend,
        route: Recipe::default(),
        temporaries_in_use: 0,
    };
    router.add(op, places)?;
    Ok(router.route)
}

struct Router<'a> {
    backend: &'a dyn AnyBackend,
    route: Recipe,
    temporaries_in_use: usize,
}

impl Router<'_> {
    /// Adds the steps of one op. Its temporaries then serve the next, in a graph too.
    fn add(&mut self, op: &Op, places: &[Place]) -> Result<()> {
        let in_use = self.temporaries_in_use;
        let (inputs, outputs) = places.split_at(op.inputs().len());
        let shared = inputs.iter().position(|input| outputs.contains(input));
        match (op.work(), shared) {
            (Work::Nothing, _) => {}
            (Work::Verbatim, Some(_)) if self.backend.supports(op) => {
                let detail = "an input shares its buffer with an output".into();
                return Err(Error::Overlap {
                    op: op.name(),
                    detail,
                });
            }
            (Work::Verbatim, _) => self.push(op.clone(), places.to_vec())?,
            (_, Some(slot)) => self.add_with_input_copied(op, places, slot)?,
            (Work::Instead(recipe), None) => self.follow(op, places, recipe?)?,
            (Work::Ordinary, None) => self.add_ordinary(op, places)?,
        }
        self.temporaries_in_use = in_use;
        Ok(())
    }

    fn add_ordinary(&mut self, op: &Op, places: &[Place]) -> Result<()> {
        if self.backend.supports(op) {
            return self.push(op.clone(), places.to_vec());
        }
        if let Some(staged) = self.least_staged(op) {
            return match Cut::to_limit_expansion(op, &staged) {
                Some(cut) => cut.pieces(op).try_for_each(|op| self.add(&op?, places)),
                None => self.add_staged(op, places, staged),
            };
        }
        match op.decomposition() {
            Some(recipe) => self.follow(op, places, recipe?),
            None => Err(self.unsupported(op)),
        }
    }

    fn add_with_input_copied(&mut self, op: &Op, places: &[Place], slot: usize) -> Result<()> {
        let input = &op.inputs()[slot];
        let layout = input.layout().packed(input.shape().len())?;
        let mut places = places.to_vec();
        places[slot] = self.copy_in(input, places[slot], &layout)?;
        self.add(&op.with_layout(slot, layout), &places)
    }

    /// `op` with layouts that the backend takes. It starts from contiguous operands, and gives
    /// each its own layout back, or else as much of its broadcast as the backend agrees to.
    fn least_staged(&self, op: &Op) -> Option<Op> {
        let mut staged = op.with_contiguous_operands();
        if !self.backend.supports(&staged) {
            return None;
        }
        for (index, operand) in op.all_operands().iter().enumerate() {
            let own = *operand.layout();
            let packed = (1..=own.rank()).rev().flat_map(|axes| own.packed(axes));
            let better = std::iter::once(own)
                .chain(packed.filter(|layout| !layout.is_contiguous()))
                .map(|layout| staged.with_layout(index, layout))
                .find(|candidate| self.backend.supports(candidate));
            staged = better.unwrap_or(staged);
        }
        Some(staged)
    }

    /// Copies the operands whose layouts differ in `staged` to temporaries, and the outputs back.
    fn add_staged(&mut self, op: &Op, places: &[Place], staged: Op) -> Result<()> {
        let mut staged_places = places.to_vec();
        let mut copies_back = Vec::new();
        let pairs = op.all_operands().iter().zip(staged.all_operands());
        for (index, (given, wanted)) in pairs.enumerate() {
            if given.layout() == wanted.layout() {
                continue;
            }
            let is_input = index < op.inputs().len();
            staged_places[index] = if is_input || op.reads_output(given.slot()) {
                self.copy_in(given, places[index], wanted.layout())?
            } else {
                self.temporary(wanted.buffer_size())
            };
            if !is_input {
                let copy = StridedCopy::new(**wanted, **given)?;
                copies_back.push((copy, vec![staged_places[index], places[index]]));
            }
        }
        self.push(staged, staged_places)?;
        copies_back
            .into_iter()
            .try_for_each(|(copy, places)| self.push(copy.into(), places))
    }

    /// Adds the steps of a recipe for `op`.
    fn follow(&mut self, op: &Op, places: &[Place], recipe: Recipe) -> Result<()> {
        let sizes = recipe.temporaries.iter();
        let temporaries: Vec<_> = sizes.map(|&size| self.temporary(size)).collect();
        let resolve = |place: &Place| match *place {
            Place::Input(slot) => places[slot],
            Place::Output(slot) => places[op.inputs().len() + slot],
            Place::Temporary(index) => temporaries[index],
            Place::Constant(_) => *place,
        };
        for (step, places) in &recipe.steps {
            match self.add(step, &places.iter().map(resolve).collect::<Vec<_>>()) {
                Err(Error::Unsupported { .. }) => return Err(self.unsupported(op)),
                other => other?,
            }
        }
        Ok(())
    }

    /// Copies `operand` to a new temporary, in which it has the [`Layout::packed`] `layout`.
    fn copy_in(&mut self, operand: &Operand, source: Place, layout: &Layout) -> Result<Place> {
        let (x, y) = operand.layout().paired_without_repeats(layout)?;
        let [x, y] = [x, y].map(|layout| TensorSpec::new(operand.dtype(), layout));
        let target = self.temporary(y.buffer_size());
        if !y.layout().is_empty() {
            self.push(StridedCopy::new(x, y)?.into(), vec![source, target])?;
        }
        Ok(target)
    }

    fn temporary(&mut self, size: usize) -> Place {
        let index = self.temporaries_in_use;
        self.temporaries_in_use += 1;
        match self.route.temporaries.get_mut(index) {
            Some(largest) => *largest = size.max(*largest),
            None => self.route.temporaries.push(size),
        }
        Place::Temporary(index)
    }

    /// The one way into a route, so that the backend has agreed to every step.
    fn push(&mut self, op: Op, places: Vec<Place>) -> Result<()> {
        if !self.backend.supports(&op) {
            return Err(self.unsupported(&op));
        }
        self.route.steps.push((op, places));
        Ok(())
    }

    fn unsupported(&self, op: &Op) -> Error {
        Error::Unsupported {
            device: self.backend.info().id.clone(),
            what: op.to_string(),
        }
    }
}

/// A division of an op into pieces along an independent label.
struct Cut {
    label: usize,
    steps: usize,
    steps_per_piece: usize,
}

impl Cut {
    /// The cut that is needed if `staged` expands a broadcast input of `op` past the limit.
    fn to_limit_expansion(op: &Op, staged: &Op) -> Option<Self> {
        let mut pairs = op.inputs().iter().zip(staged.inputs());
        pairs.find_map(|(given, wanted)| {
            let (own, size) = (given.layout(), wanted.buffer_size());
            let expanded = own != wanted.layout()
                && wanted.layout().extent() > own.packed(own.rank()).ok()?.extent();
            let pieces = size.div_ceil(EXPANSION_LIMIT);
            if !expanded || !(2..=MOST_PIECES).contains(&pieces) {
                return None;
            }
            // The outermost axis, since a cut along it leaves contiguous operands so.
            let mut stored = (0..own.rank()).filter(|&axis| wanted.layout().strides()[axis] != 0);
            stored.find_map(|axis| match op.axis(given.name(), axis) {
                Axis::Independent { label, step } if own.shape()[axis] > step => {
                    let steps = own.shape()[axis] / step;
                    Some(Self {
                        label,
                        steps,
                        steps_per_piece: (steps / pieces).max(1),
                    })
                }
                _ => None,
            })
        })
    }

    fn pieces(self, op: &Op) -> impl Iterator<Item = Result<Op>> {
        let starts = (0..self.steps).step_by(self.steps_per_piece);
        starts.map(move |start| {
            let len = self.steps_per_piece.min(self.steps - start);
            op.narrowed(self.label, start, len)
        })
    }
}
