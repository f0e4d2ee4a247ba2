//! Locks the buffers of a call, without deadlock.

use std::sync::{RwLockReadGuard, RwLockWriteGuard};

use smallvec::SmallVec;

use super::buffer::{AnyStorage, Buffer};
use super::erased::foreign;
use crate::{Call, Op, Result};

/// One item for each operand, off the heap for every op of ours.
pub(super) type Few<T> = SmallVec<[T; 6]>;

/// An op that the backend supports, with the buffers of its inputs and then its outputs.
pub(super) type Link<'a> = (&'a Op, Few<&'a Buffer>);

/// Locks the buffers and lends them as a call. No output may be another operand's buffer.
pub(super) fn with_call<S: 'static>(
    op: &Op,
    inputs: &[&Buffer],
    outputs: &[&Buffer],
    run: impl FnOnce(Call<'_, S>) -> Result<()>,
) -> Result<()> {
    let mut locks = Locks::default();
    if locks.try_take(inputs, outputs).is_none() {
        locks.wait_for(inputs, outputs);
    }
    let (mut read, mut written) = (Few::<&S>::new(), SmallVec::new());
    for input in inputs {
        let locked = locks.shared.iter().find(|(buffer, _)| buffer == input);
        let storage = locked.and_then(|(_, guard)| guard.downcast_ref());
        read.push(storage.ok_or_else(foreign)?);
    }
    for (_, guard) in &mut locks.exclusive {
        written.push(guard.downcast_mut().ok_or_else(foreign)?);
    }
    run(Call {
        op,
        inputs: &read,
        outputs: written,
    })
}

#[derive(Default)]
struct Locks<'a> {
    shared: Few<(&'a Buffer, RwLockReadGuard<'a, AnyStorage>)>,
    /// The outputs' guards with their slots, in that order.
    exclusive: Few<(usize, RwLockWriteGuard<'a, AnyStorage>)>,
}

impl<'a> Locks<'a> {
    /// Takes the locks if all are free. It never waits, so their order does not matter.
    #[inline]
    fn try_take(&mut self, inputs: &[&'a Buffer], outputs: &[&'a Buffer]) -> Option<()> {
        for &input in inputs {
            self.shared.push((input, input.try_lock_shared()?));
        }
        for (slot, output) in outputs.iter().enumerate() {
            self.exclusive.push((slot, output.try_lock_exclusive()?));
        }
        Some(())
    }

    /// Starts again in one global order, so that no two threads each hold what the other wants.
    #[cold]
    fn wait_for(&mut self, inputs: &[&'a Buffer], outputs: &[&'a Buffer]) {
        *self = Self::default();
        let mut order: Few<&Buffer> = inputs.iter().chain(outputs).copied().collect();
        order.sort_unstable_by_key(|buffer| buffer.identity());
        order.dedup();
        for buffer in order {
            match outputs.iter().position(|output| *output == buffer) {
                Some(slot) => self.exclusive.push((slot, buffer.lock_exclusive())),
                None => self.shared.push((buffer, buffer.lock_shared())),
            }
        }
        self.exclusive.sort_unstable_by_key(|(slot, _)| *slot);
    }
}
