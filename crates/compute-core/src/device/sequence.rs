//! Runs several calls as one, so that no other thread's op comes between them.
//!
//! Without that, an op that reads its output through a copy would lose what others wrote there
//! between the copy and the copy back.

use std::sync::{RwLockReadGuard, RwLockWriteGuard};

use super::buffer::{AnyStorage, Buffer};
use super::locking::{Few, Link};
use crate::index_error::Deferred;
use crate::{Device, Result};

impl Device {
    /// Runs `links` in order, and holds the locks of all their buffers from first to last.
    pub(super) fn submit_sequence(&self, links: &[Link<'_>]) -> Result<()> {
        let mut locks = lock_all(links);
        let mut deferred = Deferred::default();
        for (op, buffers) in links {
            let _span = tracing::trace_span!("op", name = op.name(), device = self.id()).entered();
            let (inputs, outputs) = buffers.split_at(op.inputs().len());
            let (read, written) = lend(&mut locks, inputs, outputs);
            deferred.step(self.erased().run_locked(op, &read, written))?;
        }
        self.note_sequence(links);
        deferred.finish()
    }
}

enum Guard<'a> {
    Shared(RwLockReadGuard<'a, AnyStorage>),
    Exclusive(RwLockWriteGuard<'a, AnyStorage>),
}

/// Locks each buffer once, exclusively if a link writes it, in the order that single calls wait in.
fn lock_all<'a>(links: &[Link<'a>]) -> Few<(&'a Buffer, Guard<'a>)> {
    let mut uses = Few::new();
    for (op, buffers) in links {
        let each = buffers.iter().enumerate();
        uses.extend(each.map(|(index, &buffer)| (buffer, index >= op.inputs().len())));
    }
    uses.sort_unstable_by_key(|&(buffer, written)| (buffer.identity(), !written));
    uses.dedup_by_key(|(buffer, _)| buffer.identity());
    let lock = |(buffer, written): (&'a Buffer, bool)| {
        if written {
            (buffer, Guard::Exclusive(buffer.lock_exclusive()))
        } else {
            (buffer, Guard::Shared(buffer.lock_shared()))
        }
    };
    uses.into_iter().map(lock).collect()
}

/// The storage of one link's inputs and outputs, in their order.
fn lend<'a>(
    locks: &'a mut [(&Buffer, Guard<'_>)],
    inputs: &[&Buffer],
    outputs: &[&Buffer],
) -> (Few<&'a AnyStorage>, Few<&'a mut AnyStorage>) {
    let mut read: Few<_> = inputs.iter().map(|_| None).collect();
    let mut written: Few<_> = outputs.iter().map(|_| None).collect();
    for (buffer, guard) in locks {
        let storage: &AnyStorage = match (guard, outputs.iter().position(|it| it == buffer)) {
            (Guard::Exclusive(guard), Some(slot)) => {
                written[slot] = Some(&mut **guard);
                continue;
            }
            (Guard::Exclusive(guard), None) => &**guard,
            (Guard::Shared(guard), _) => &**guard,
        };
        for (lent, _) in read.iter_mut().zip(inputs).filter(|(_, it)| *it == buffer) {
            *lent = Some(storage);
        }
    }
    (
        read.into_iter().flatten().collect(),
        written.into_iter().flatten().collect(),
    )
}
