//! The recordings that are open on a device, and which of its work belongs to each.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::locking::Link;
use super::stale::Watched;
use super::stealing::Markers;
use super::stray::{Recorder, Strays};
use super::temporaries::Use;
use crate::{Buffer, Caller, Device, Error, Op, Result};

#[derive(Clone)]
pub(super) struct Step {
    pub(super) op: Op,
    /// Those of its inputs, then of its outputs.
    pub(super) buffers: Vec<Buffer>,
    /// Whether it and the step before are parts of one op, which nothing may come between.
    pub(super) is_joined: bool,
    /// One for each buffer, once it is in a graph.
    pub(super) uses: Vec<Use>,
}

impl Step {
    pub(super) fn with_buffers<R>(&self, run: impl FnOnce(&[&Buffer], &[&Buffer]) -> R) -> R {
        let buffers: Vec<&Buffer> = self.buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(self.op.inputs().len());
        run(inputs, outputs)
    }

    pub(super) fn link(&self) -> Link<'_> {
        (&self.op, self.buffers.iter().collect())
    }

    pub(super) fn outputs(&self) -> &[Buffer] {
        &self.buffers[self.op.inputs().len()..]
    }
}

/// What decides whether an op belongs to a recording.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// The thread that gives it.
    Thread,
    /// The handle through which it, or one of its buffers, reaches the device.
    Handle,
}

struct Recording {
    id: u64,
    scope: Scope,
    thread: Caller,
    /// For [`Scope::Thread`] on a rayon worker.
    markers: Option<Markers>,
    /// Whether its thread used the device when it may have been running another task.
    is_in_doubt: bool,
    steps: Vec<Step>,
    strays: Strays,
}

impl Recording {
    /// Whether it takes what this thread now gives to `device`.
    fn takes(&mut self, device: &Device) -> bool {
        if self.scope == Scope::Handle {
            return device.recording == self.id;
        }
        if self.thread.number() != Caller::current_number() {
            return false;
        }
        self.is_in_doubt = self.markers.as_ref().is_some_and(Markers::may_have_stolen);
        !self.is_in_doubt
    }
}

#[derive(Default)]
pub(super) struct Recordings {
    /// Spares ordinary calls the lock.
    any_open: AtomicBool,
    open: Mutex<Vec<Recording>>,
    last_id: AtomicU64,
}

impl Recordings {
    #[inline]
    pub(super) fn any_open(&self) -> bool {
        self.any_open.load(Ordering::Relaxed)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Recording>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove(&self, id: u64) -> Option<Recording> {
        let mut open = self.lock();
        let place = open.iter().position(|recording| recording.id == id)?;
        self.any_open.store(open.len() > 1, Ordering::Relaxed);
        Some(open.remove(place))
    }
}

/// An open recording. It ends also when the recorded code fails or unwinds.
pub(super) struct Session {
    /// The handle of [`Scope::Handle`]. It is an ordinary one for the other scope, and afterwards.
    pub(super) handle: Device,
}

impl Session {
    pub(super) fn open(device: &Device, scope: Scope) -> Result<Self> {
        if device.is_recording() {
            let detail = format!("a recording on {device} is already open here");
            return Err(Error::argument("graph", detail));
        }
        let recordings = device.recordings();
        let id = recordings.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let recording = Recording {
            id,
            scope,
            thread: Caller::current(),
            markers: (scope == Scope::Thread).then(Markers::place).flatten(),
            is_in_doubt: false,
            steps: Vec::new(),
            strays: Strays::default(),
        };
        let mut open = recordings.lock();
        open.push(recording);
        recordings.any_open.store(true, Ordering::Relaxed);
        let handle = device.with_recording(id);
        Ok(Self { handle })
    }

    /// The steps, and the work of other threads that their replays must keep an eye on.
    pub(super) fn close(self) -> Result<(Vec<Step>, Watched)> {
        let recording = self.handle.recordings().remove(self.handle.recording);
        let recording = recording.expect("only its session ends a recording");
        if recording.is_in_doubt {
            let detail = "the closure waited for rayon on a rayon worker, which runs other tasks \
                meanwhile, so its ops cannot be told from theirs; use `record_parallel`, or do \
                the rayon work before `record`";
            return Err(Error::argument("graph", detail));
        }
        let may_have_shared = recording.markers.is_none_or(|it| it.may_have_shared());
        let recorder = Recorder {
            thread: recording.thread,
            may_have_helpers: recording.scope == Scope::Thread && may_have_shared,
        };
        let buffers = recording.steps.iter().flat_map(|step| &step.buffers);
        let outputs = recording.steps.iter().flat_map(Step::outputs);
        let watched = recording.strays.review(&recorder, buffers, outputs)?;
        Ok((recording.steps, watched))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.handle.recordings().remove(self.handle.recording);
    }
}

impl Device {
    /// Whether an op that this thread gave this handle now would be recorded.
    #[doc(hidden)]
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recordings().any_open() && self.tell_recordings(|_| (), |_| ())
    }

    pub(super) fn is_open_recorder(&self) -> bool {
        let is_own = |recording: &Recording| recording.id == self.recording;
        self.recording != 0 && self.recordings().lock().iter().any(is_own)
    }

    /// The handle through which an op on these buffers goes: an open recording's, if any has one.
    #[doc(hidden)]
    #[inline]
    pub fn handle_for<'a>(
        &'a self,
        inputs: &[&'a Buffer],
        outputs: &[&'a Buffer],
    ) -> Result<&'a Self> {
        if !self.recordings().any_open() {
            return Ok(self);
        }
        let handles = inputs.iter().chain(outputs).map(|buffer| buffer.device());
        let own = handles.chain([self]).filter(|&handle| handle == self);
        let mut recording = own.filter(|handle| handle.is_open_recorder());
        let first = recording.next().unwrap_or(self);
        if recording.any(|other| other.recording != first.recording) {
            let detail = "an op has operands of two open recordings; end one of them first";
            return Err(Error::argument("graph", detail));
        }
        Ok(first)
    }

    /// Notes a call that the backend has run.
    #[inline]
    pub(super) fn note_step(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) {
        if self.recordings().any_open() {
            self.tell_of_links(&[(op, inputs.iter().chain(outputs).copied().collect())]);
        }
        outputs.iter().for_each(|output| output.note_write());
    }

    /// Notes calls that the backend has run as one.
    pub(super) fn note_sequence(&self, links: &[Link<'_>]) {
        if self.recordings().any_open() {
            self.tell_of_links(links);
        }
        let outputs = links.iter().flat_map(|(op, all)| &all[op.inputs().len()..]);
        outputs.for_each(|output| output.note_write());
    }

    #[cold]
    pub(super) fn tell_of_links(&self, links: &[Link<'_>]) {
        let step = |(place, (op, buffers)): (usize, &Link<'_>)| Step {
            op: (*op).clone(),
            buffers: buffers.iter().map(|&buffer| buffer.clone()).collect(),
            is_joined: place > 0,
            uses: Vec::new(),
        };
        self.tell_recordings(
            |own| own.steps.extend(links.iter().enumerate().map(step)),
            |other| {
                for (op, buffers) in links {
                    let (inputs, outputs) = buffers.split_at(op.inputs().len());
                    other.strays.note_op(op, inputs, outputs, &other.thread);
                }
            },
        );
    }

    #[inline]
    pub(super) fn note_new_buffer(&self, buffer: &Buffer) {
        if self.recordings().any_open() {
            self.tell_recordings(
                |own| own.strays.note_recorded_buffer(buffer),
                |other| other.strays.note_host_write(buffer, true),
            );
        }
    }

    /// Notes a write from the host that was not recorded.
    #[inline]
    pub(super) fn note_host_write(&self, buffer: &Buffer) {
        if self.recordings().any_open() {
            self.tell_recordings(|_| (), |other| other.strays.note_host_write(buffer, false));
        }
        buffer.note_write();
    }

    /// Refuses a read that would be part of a recording.
    #[inline]
    pub(super) fn note_host_read(&self, buffer: &Buffer) -> Result<()> {
        let note = |other: &mut Recording| other.strays.note_host_read(buffer);
        if self.recordings().any_open() && self.tell_recordings(|_| (), note) {
            let detail = "a replay cannot repeat a read; read after the recording has ended";
            return Err(Error::argument("graph", detail));
        }
        Ok(())
    }

    /// Shows some work to the recordings that take it, or else to all. Gives whether any took it.
    #[cold]
    fn tell_recordings(
        &self,
        mut own: impl FnMut(&mut Recording),
        other: impl FnMut(&mut Recording),
    ) -> bool {
        let mut open = self.recordings().lock();
        let mut is_taken = false;
        for recording in open.iter_mut() {
            if recording.takes(self) {
                own(recording);
                is_taken = true;
            }
        }
        if !is_taken {
            open.iter_mut().for_each(other);
        }
        is_taken
    }
}
