//! The bad indices that someone has yet to hear of, and the rules for who that is.

use compute_core::{BadIndex, Caller, Result};
use rustc_hash::FxHashSet;

struct Failure {
    bad: BadIndex,
    /// The thread that queued the op or replay.
    giver: Caller,
    owed_to_giver: bool,
    heard: bool,
    /// The serial numbers of the live memory that came of it, until one of them has been read.
    carriers: FxHashSet<u64>,
}

/// The failures, in the order of their ops.
#[derive(Default)]
pub(super) struct Ledger(Vec<Failure>);

impl Ledger {
    pub(super) fn add(&mut self, bad: BadIndex, giver: Caller, written: &[u64]) {
        self.0.push(Failure {
            bad,
            giver,
            owed_to_giver: true,
            heard: false,
            carriers: written.iter().copied().collect(),
        });
    }

    /// Follows work that made `written` of `read`.
    #[inline]
    pub(super) fn spread(&mut self, read: &[u64], written: &[u64]) {
        for Failure { carriers, .. } in &mut self.0 {
            if read.iter().any(|serial| carriers.contains(serial)) {
                carriers.extend(written);
            }
        }
    }

    /// Forgets dropped memory, and each failure that an earlier one would always be reported before.
    pub(super) fn forget(&mut self, dropped: &[u64]) {
        for mut failure in std::mem::take(&mut self.0) {
            for serial in dropped {
                failure.carriers.remove(serial);
            }
            let hides = |earlier: &Failure| {
                earlier.giver == failure.giver
                    && earlier.owed_to_giver
                    && earlier.carriers.is_superset(&failure.carriers)
            };
            if !self.0.iter().any(hides) {
                self.0.push(failure);
            }
        }
    }

    pub(super) fn has_carriers(&self) -> bool {
        self.0.iter().any(|failure| !failure.carriers.is_empty())
    }

    /// Takes out what this thread is to hear, as it reads this memory or else synchronizes.
    pub(super) fn judge(&mut self, read: Option<u64>) -> Verdict {
        let mut verdict = Verdict::default();
        self.0.retain_mut(|failure| {
            let is_giver = failure.giver == Caller::current();
            let is_carried = read.is_some_and(|serial| failure.carriers.contains(&serial));
            // A rayon worker may have gone on to another task, so there the result's reader hears.
            let in_pool = failure.giver.is_pool_worker();
            let left_to_reader = in_pool && read.is_some() && !failure.carriers.is_empty();
            if is_carried || (is_giver && failure.owed_to_giver && !left_to_reader) {
                // Behind another error, a result that was not read keeps its own for its reader.
                if is_carried || read.is_none() || verdict.first.is_none() {
                    failure.carriers.clear();
                }
                verdict.first.get_or_insert(failure.bad);
                failure.owed_to_giver &= !is_giver && !in_pool;
                failure.heard = true;
            }
            let awaits_giver = failure.owed_to_giver && !failure.giver.has_ended();
            let is_kept = awaits_giver || !failure.carriers.is_empty();
            if !is_kept && !failure.heard {
                verdict.unheard.push(failure.bad);
            }
            is_kept
        });
        verdict
    }
}

/// What a wait found. It is delivered outside the device's lock, since that may trace.
#[derive(Default)]
#[must_use]
pub(in crate::runtime) struct Verdict {
    first: Option<BadIndex>,
    /// Those whose thread has ended, and whose results were all dropped.
    unheard: Vec<BadIndex>,
}

impl Verdict {
    pub(in crate::runtime) fn deliver(self) -> Result<()> {
        for bad in self.unheard {
            tracing::warn!(%bad, "a thread ended before it could hear of an index out of range");
        }
        self.first.map_or(Ok(()), |bad| Err(bad.report()))
    }
}
