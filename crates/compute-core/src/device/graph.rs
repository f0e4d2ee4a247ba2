use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;

use super::locking::Link;
use super::recording::{Scope, Session, Step};
use super::stale::Watched;
use super::temporaries;
use crate::index_error::{self, Deferred};
use crate::{Buffer, Device, Error, Op, Replay, Result};

/// A recorded sequence of ops; see [`Device::record`]. It keeps alive every buffer that they use,
/// except that results which nothing else holds share their memory.
pub struct Graph {
    // Declared first, so that the backend's graph goes before the memory that it points to.
    native: Option<Box<dyn Replay>>,
    steps: Vec<Step>,
    /// The outputs that something other than the steps holds too.
    shared_outputs: Vec<Buffer>,
    watched: Watched,
    /// Held by the replay that goes step by step through the graph's own temporaries.
    temporaries: Mutex<()>,
    device: Device,
}

impl Device {
    /// Runs `work` once, and keeps the ops that this thread gives this device as a [`Graph`].
    ///
    /// Create the inputs first. To run again, write new values into them, call
    /// [`Graph::replay`] and read the buffers that `work` returned. Whatever `work` took from the
    /// host, uploads and random seeds included, is the same in every replay.
    ///
    /// Other threads may use the device meanwhile, and are not recorded. So if `work` hands ops to
    /// other threads, as through rayon, use [`Device::record_parallel`].
    ///
    /// # Errors
    /// That of `work`, or of the backend. [`Error::InvalidArgument`] if this thread is already
    /// recording on this device, if `work` seems to have handed ops to another thread, or if it
    /// waited for rayon on a rayon worker, which runs other tasks meanwhile.
    pub fn record<T, E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let session = Session::open(self, Scope::Thread)?;
        let result = work()?;
        Ok((Graph::new(session)?, result))
    }

    /// Like [`Device::record`], but on any number of threads.
    ///
    /// `work` is given a *recorder*: another handle to this device, equal to it. An op is recorded
    /// if it is given to the recorder, or has an operand that was made on the recorder or is
    /// [seen through](Buffer::seen_through) it; its results are then on the recorder too. No other
    /// op is, whichever thread runs it. Afterwards the recorder is an ordinary handle.
    ///
    /// # Errors
    /// That of `work`, or of the backend. [`Error::InvalidArgument`] inside another recording on
    /// this device, or if an op that was not recorded would leave every replay wrong.
    pub fn record_parallel<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let session = Session::open(self, Scope::Handle)?;
        let result = work(&session.handle)?;
        Ok((Graph::new(session)?, result))
    }
}

impl Graph {
    fn new(session: Session) -> Result<Self> {
        let device = session.handle.clone();
        let (mut steps, watched) = session.close()?;
        temporaries::share(&mut steps);
        let native = if steps.is_empty() {
            None
        } else {
            device.erased().build_graph(&steps)?
        };
        Ok(Self {
            native,
            shared_outputs: shared_outputs(&steps),
            steps,
            watched,
            temporaries: Mutex::default(),
            device,
        })
    }

    /// Runs the ops again, on what their buffers hold now. On a GPU this is a single launch,
    /// which does not wait for a read or write that another thread has under way on those buffers.
    ///
    /// # Errors
    /// The backend's error. After [`Error::IndexOutOfRange`] all the ops have still run.
    /// [`Error::InvalidArgument`], with none run, if the results would be stale: part of the
    /// recorded closure's work was done on another thread, and its inputs have changed.
    pub fn replay(&self) -> Result<()> {
        let _span = tracing::trace_span!("replay", steps = self.steps.len()).entered();
        self.watched.check()?;
        match &self.native {
            // Inside another recording the steps go one by one, to become part of it.
            Some(native) if !self.device.is_recording() => self.replay_native(&**native),
            _ => self.replay_steps(),
        }
    }

    fn replay_native(&self, native: &dyn Replay) -> Result<()> {
        let result = index_error::from_backend(|| native.replay());
        if self.device.recordings().any_open() {
            self.device.tell_of_links(&links(&self.steps));
        }
        self.shared_outputs.iter().for_each(Buffer::note_write);
        result
    }

    fn replay_steps(&self) -> Result<()> {
        match self.temporaries.try_lock() {
            Ok(_own) if !self.device.is_recording() => self.submit(&self.steps),
            _ => self.submit(&temporaries::renewed(&self.device, &self.steps)?),
        }
    }

    fn submit(&self, steps: &[Step]) -> Result<()> {
        let mut deferred = Deferred::default();
        for parts in steps.chunk_by(|_, next| next.is_joined) {
            deferred.step(match parts {
                [step] => step.with_buffers(|x, y| self.device.submit(&step.op, x, y)),
                _ => self.device.submit_sequence(&links(parts)),
            })?;
        }
        deferred.finish()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The recorded ops, with the copies that the device added.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = &Op> {
        self.steps.iter().map(|step| &step.op)
    }
}

fn links(steps: &[Step]) -> Vec<Link<'_>> {
    steps.iter().map(Step::link).collect()
}

fn shared_outputs(steps: &[Step]) -> Vec<Buffer> {
    let mut held = HashMap::<usize, usize>::new();
    for buffer in steps.iter().flat_map(|step| &step.buffers) {
        *held.entry(buffer.identity()).or_default() += 1;
    }
    let outputs = steps.iter().flat_map(Step::outputs);
    let is_shared = |it: &&Buffer| {
        held.remove(&it.identity())
            .is_some_and(|n| it.holders() > n)
    };
    outputs.filter(is_shared).cloned().collect()
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} ops on {})", self.steps.len(), self.device)
    }
}
