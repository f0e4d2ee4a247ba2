//! Notices, at a replay, that a stray (see `stray.rs`) no longer follows from its sources.

use std::sync::{Mutex, PoisonError};

use super::buffer::WeakBuffer;
use crate::{Buffer, Caller, Error, Result};

/// A buffer as it was when the recording ended.
pub(super) struct Version {
    buffer: WeakBuffer,
    writes: u64,
}

impl Version {
    pub(super) fn of(buffer: &Buffer) -> Self {
        Self {
            buffer: buffer.downgrade(),
            writes: buffer.writes(),
        }
    }

    fn if_unchanged(&self) -> Option<Buffer> {
        let buffer = self.buffer.upgrade()?;
        (buffer.writes() == self.writes).then_some(buffer)
    }

    fn changed_by(&self) -> Option<u64> {
        let buffer = self.buffer.upgrade()?;
        (buffer.writes() != self.writes).then(|| buffer.last_writer())
    }
}

/// Here *tied* means known, or feared, to be the closure's own. Threads go by their numbers.
pub(super) struct WatchedStray {
    pub(super) version: Version,
    pub(super) worker: u64,
    pub(super) is_tied: bool,
    pub(super) sources: Vec<WatchedSource>,
}

pub(super) struct WatchedSource {
    pub(super) version: Version,
    pub(super) is_tied: bool,
    pub(super) is_graph_output: bool,
}

/// The strays of one graph. Nearly every graph has none.
pub(super) struct Watched {
    recorder: u64,
    strays: Option<Mutex<Vec<WatchedStray>>>,
}

impl Watched {
    pub(super) fn new(recorder: &Caller, mut strays: Vec<WatchedStray>) -> Self {
        strays.retain(|stray| !stray.sources.is_empty());
        Self {
            recorder: recorder.number(),
            strays: (!strays.is_empty()).then(|| Mutex::new(strays)),
        }
    }

    /// Refuses the replay that this thread is about to make, or marks what it leaves stale.
    pub(super) fn check(&self) -> Result<()> {
        let Some(strays) = &self.strays else {
            return Ok(());
        };
        let mut strays = strays.lock().unwrap_or_else(PoisonError::into_inner);
        // One that was written again is kept up to date by someone.
        strays.retain(|stray| stray.version.if_unchanged().is_some());
        let users = [self.recorder, Caller::current_number()];
        for stray in strays.iter() {
            for source in &stray.sources {
                let writer = source.version.changed_by();
                let by_user = writer.is_some_and(|writer| users.contains(&writer));
                // A thread that refills a source of its own is going about its own business.
                let by_other = writer.is_some_and(|writer| writer != stray.worker);
                if (stray.is_tied && (by_user || by_other)) || (source.is_tied && by_user) {
                    return Err(Error::stale("a tensor"));
                }
                if ((by_user && by_other) || source.is_graph_output)
                    && let Some(buffer) = stray.version.if_unchanged()
                {
                    buffer.mark_stale(stray.worker);
                }
            }
        }
        Ok(())
    }
}
