//! Work that a device does during a recording, but outside it.
//!
//! A *stray* is a buffer that such work wrote, and its *sources* are the buffers that it was
//! computed from. The work may be the closure's, handed to another thread, and then a replay would
//! leave it out. Or it may have nothing to do with the closure, and must go on undisturbed. Only
//! the flow of data tells them apart, so each is refused at the first moment that it shows:
//!
//! 1. by `record`, if the stray is tied to the closure, and any replay would leave it wrong;
//! 2. by `replay`, if it is tied to the closure, and a source has since been given new values;
//! 3. else by the stray's next use, after such a replay, on any thread but the one that wrote it.

use std::collections::{HashMap, HashSet};

use super::buffer::WeakBuffer;
use super::stale::{Version, Watched, WatchedSource, WatchedStray};
use crate::{Buffer, Caller, Error, Op, Result};

struct Stray {
    buffer: WeakBuffer,
    worker: Caller,
    /// Whether it was made during the recording.
    is_new: bool,
    /// Whether an op wrote it over what the recording thread had put there.
    overwrote_recorders: bool,
    /// Only the first of each chain, by identity: strays in between are left out.
    sources: HashMap<usize, Source>,
}

#[derive(Clone)]
struct Source {
    buffer: WeakBuffer,
    /// Whether the recording thread was the last to write it.
    is_recorders: bool,
}

/// What one recording has seen of the work outside it. Buffers go by their identities, which the
/// weak references keep from being used again.
#[derive(Default)]
pub(super) struct Strays {
    strays: HashMap<usize, Stray>,
    /// The buffers that the recording itself made.
    recorded: HashMap<usize, WeakBuffer>,
    /// Whether one of those was read to the host.
    was_read: bool,
}

/// Who made a recording.
pub(super) struct Recorder {
    pub(super) thread: Caller,
    /// Whether the closure's ops may have gone to other threads, and so out of the recording.
    pub(super) may_have_helpers: bool,
}

impl Strays {
    pub(super) fn note_recorded_buffer(&mut self, buffer: &Buffer) {
        self.recorded.insert(buffer.identity(), buffer.downgrade());
    }

    pub(super) fn note_host_read(&mut self, buffer: &Buffer) {
        self.was_read |= self.recorded.contains_key(&buffer.identity());
    }

    pub(super) fn note_host_write(&mut self, buffer: &Buffer, is_new: bool) {
        self.stray(buffer).is_new |= is_new;
    }

    pub(super) fn note_op(
        &mut self,
        op: &Op,
        inputs: &[&Buffer],
        outputs: &[&Buffer],
        recorder: &Caller,
    ) {
        let is_recorders = |buffer: &Buffer| buffer.last_writer() == recorder.number();
        let updated = (0..outputs.len()).filter(|&slot| op.reads_output(slot));
        let mut sources = HashMap::new();
        for input in inputs
            .iter()
            .copied()
            .chain(updated.map(|slot| outputs[slot]))
        {
            let stray = self.strays.get(&input.identity());
            if let Some(stray) = stray.filter(|stray| !stray.sources.is_empty()) {
                sources.extend(stray.sources.clone());
            } else {
                let (buffer, is_recorders) = (input.downgrade(), is_recorders(input));
                sources.insert(
                    input.identity(),
                    Source {
                        buffer,
                        is_recorders,
                    },
                );
            }
        }
        for output in outputs {
            let stray = self.stray(output);
            stray.overwrote_recorders |= !stray.is_new && is_recorders(output);
            stray.sources.extend(sources.clone());
            stray.sources.retain(|_, source| source.buffer.is_alive());
        }
    }

    fn stray(&mut self, buffer: &Buffer) -> &mut Stray {
        // Other threads may get through any number of buffers while a recording is open.
        if self.strays.len() == self.strays.capacity() {
            self.strays.retain(|_, stray| stray.buffer.is_alive());
            self.strays.reserve(self.strays.len());
        }
        let stray = self
            .strays
            .entry(buffer.identity())
            .or_insert_with(|| Stray {
                buffer: buffer.downgrade(),
                worker: Caller::current(),
                is_new: false,
                overwrote_recorders: false,
                sources: HashMap::new(),
            });
        stray.worker = Caller::current();
        stray
    }

    /// Judges the strays of a graph that has these buffers and outputs.
    pub(super) fn review<'a>(
        &self,
        recorder: &Recorder,
        buffers: impl Iterator<Item = &'a Buffer>,
        outputs: impl Iterator<Item = &'a Buffer>,
    ) -> Result<Watched> {
        if self.was_read {
            let detail = "another thread read a tensor that the recording made, which a replay \
                cannot repeat; read after the recording has ended";
            return Err(Error::argument("graph", detail));
        }
        let used: HashSet<usize> = buffers.map(Buffer::identity).collect();
        let written: HashSet<usize> = outputs.map(Buffer::identity).collect();
        let mut results = Vec::new();
        for (identity, stray) in &self.strays {
            let Some(buffer) = stray.buffer.upgrade() else {
                continue;
            };
            let worker = &stray.worker;
            // On the recording thread itself, this is work that missed the recorder's handle.
            let is_closures = *worker == recorder.thread && !worker.is_pool_worker();
            let is_tied = is_closures || used.contains(identity);
            // Nothing says whose task a rayon worker runs, and an empty graph is of no use.
            let is_suspect = (recorder.may_have_helpers && worker.is_pool_worker())
                || (used.is_empty()
                    && (recorder.may_have_helpers || !recorder.thread.is_pool_worker()));
            let is_wrong = |(identity, source): (&usize, &Source)| {
                let changes = written.contains(identity) || self.updates_itself(*identity);
                let is_tied = is_tied || (is_suspect && source.is_recorders);
                self.recorded.contains_key(identity) || (is_tied && (changes || used.is_empty()))
            };
            if written.contains(identity)
                || (is_suspect && stray.overwrote_recorders)
                || stray.sources.iter().any(is_wrong)
            {
                return Err(Error::unrecorded(
                    "work outside the recording, as on another thread, used the closure's tensors \
                     while it ran, and a replay would leave that work out",
                ));
            }
            // A thread that is gone already was most likely started by the closure.
            let is_suspect = is_suspect || (recorder.may_have_helpers && worker.has_ended());
            let input = |(identity, source): (&usize, &Source)| {
                Some(WatchedSource {
                    version: Version::of(&source.buffer.upgrade()?),
                    is_tied: is_suspect && source.is_recorders,
                    is_graph_output: written.contains(identity),
                })
            };
            results.push(WatchedStray {
                version: Version::of(&buffer),
                worker: worker.number(),
                is_tied,
                sources: stray.sources.iter().filter_map(input).collect(),
            });
        }
        Ok(Watched::new(&recorder.thread, results))
    }

    /// Whether the work outside changed an older buffer in place, as it would do again each time.
    fn updates_itself(&self, identity: usize) -> bool {
        let stray = self.strays.get(&identity);
        stray.is_some_and(|stray| !stray.is_new && stray.sources.contains_key(&identity))
    }
}
