//! A graph's *temporaries*: buffers that nothing else can see, and that each replay overwrites
//! before it reads them. One whose last use is past gives its memory to a later one.

use std::collections::hash_map::{Entry, HashMap};

use super::recording::Step;
use crate::{Buffer, Device, Op, Result};

/// What a step's operand is to its graph.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Something else may read it.
    Kept,
    /// A temporary that a later step uses.
    Temporary,
    /// A temporary that no later step uses.
    Last,
}

struct Life {
    holders: usize,
    last_step: usize,
    is_temporary: bool,
}

fn lives(steps: &[Step]) -> HashMap<usize, Life> {
    let mut lives = HashMap::new();
    for (number, Step { op, buffers, .. }) in steps.iter().enumerate() {
        for (place, (buffer, operand)) in buffers.iter().zip(op.all_operands()).enumerate() {
            let life = lives.entry(buffer.identity()).or_insert_with(|| Life {
                holders: 0,
                last_step: number,
                is_temporary: place >= op.inputs().len()
                    && !op.reads_output(operand.slot())
                    && operand.layout().len() * operand.dtype().size() == buffer.size(),
            });
            (life.holders, life.last_step) = (life.holders + 1, number);
            // A user's kernel may keep an address.
            life.is_temporary &= !matches!(op, Op::Custom(_));
        }
    }
    for buffer in steps.iter().flat_map(|step| &step.buffers) {
        let life = lives
            .get_mut(&buffer.identity())
            .expect("it was seen above");
        life.is_temporary &= buffer.holders() == life.holders && !buffer.is_exposed();
    }
    lives
}

/// Fills in each step's `uses`, and lets temporaries of one size take turns at a buffer.
pub(super) fn share(steps: &mut [Step]) {
    let lives = lives(steps);
    let mut living = HashMap::<usize, Buffer>::new();
    let mut free = HashMap::<usize, Vec<Buffer>>::new();
    for (number, step) in steps.iter_mut().enumerate() {
        let mut ended = Vec::new();
        for buffer in &mut step.buffers {
            let (identity, life) = (buffer.identity(), &lives[&buffer.identity()]);
            if !life.is_temporary {
                step.uses.push(Use::Kept);
                continue;
            }
            let spare = || {
                free.get_mut(&buffer.size())
                    .and_then(Vec::pop)
                    .unwrap_or_else(|| buffer.clone())
            };
            *buffer = living.entry(identity).or_insert_with(spare).clone();
            let is_last = life.last_step == number;
            step.uses
                .push(if is_last { Use::Last } else { Use::Temporary });
            ended.extend(is_last.then_some(identity));
        }
        for buffer in ended.iter().filter_map(|identity| living.remove(identity)) {
            free.entry(buffer.size()).or_default().push(buffer);
        }
    }
}

/// The same steps with temporaries of their own, for a replay that may overlap another.
pub(super) fn renewed(device: &Device, steps: &[Step]) -> Result<Vec<Step>> {
    let (mut steps, mut new) = (steps.to_vec(), HashMap::new());
    for step in &mut steps {
        let uses = std::mem::take(&mut step.uses);
        for (buffer, _) in step
            .buffers
            .iter_mut()
            .zip(uses)
            .filter(|(_, it)| *it != Use::Kept)
        {
            if let Entry::Vacant(place) = new.entry(buffer.identity()) {
                place.insert(device.allocate(buffer.size(), false)?);
            }
            *buffer = new[&buffer.identity()].clone();
        }
    }
    Ok(steps)
}
