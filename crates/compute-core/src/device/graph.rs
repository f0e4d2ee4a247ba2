use std::cell::RefCell;
use std::fmt;

use crate::{Buffer, Device, Error, Op, Replay, Result};

/// A recorded sequence of ops; see [`Device::record`]. It keeps alive every buffer that they use.
pub struct Graph {
    // Declared first, so that the backend's graph goes before the memory that it points to.
    native: Option<Box<dyn Replay>>,
    steps: Vec<Step>,
    device: Device,
}

pub(super) struct Step {
    pub(super) op: Op,
    buffers: Vec<Buffer>,
}

impl Step {
    pub(super) fn with_buffers<R>(&self, run: impl FnOnce(&[&Buffer], &[&Buffer]) -> R) -> R {
        let buffers: Vec<&Buffer> = self.buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(self.op.inputs().len());
        run(inputs, outputs)
    }
}

thread_local! {
    /// The recordings that this thread has open, innermost last: one at most for each device.
    static RECORDINGS: RefCell<Vec<(Device, Vec<Step>)>> = const { RefCell::new(Vec::new()) };
}

/// Changes the open recording of `device`. There is none while the thread is being torn down.
fn with_recording(device: &Device, change: impl FnOnce(&mut Vec<Step>)) -> bool {
    let found = RECORDINGS.try_with(|recordings| {
        let mut recordings = recordings.borrow_mut();
        let open = recordings
            .iter_mut()
            .find(|(recorded, _)| recorded == device);
        open.map(|(_, steps)| change(steps)).is_some()
    });
    found.unwrap_or(false)
}

pub(super) fn is_recording(device: &Device) -> bool {
    with_recording(device, |_| ())
}

pub(super) fn note_step(device: &Device, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) {
    with_recording(device, |steps| {
        let buffers = inputs
            .iter()
            .chain(outputs)
            .map(|&buffer| buffer.clone())
            .collect();
        steps.push(Step {
            op: op.clone(),
            buffers,
        });
    });
}

/// Ends the innermost recording, also when the recorded code fails or unwinds.
struct Recording;

impl Drop for Recording {
    fn drop(&mut self) {
        drop(RECORDINGS.with_borrow_mut(Vec::pop));
    }
}

impl Device {
    /// Runs `work` once, and keeps the ops that this thread gives this device as a [`Graph`].
    ///
    /// Create the inputs first. To run again, write new values into them, call
    /// [`Graph::replay`] and read the buffers that `work` returned. Whatever `work` took from the
    /// host, uploads and random seeds included, is the same in every replay.
    ///
    /// # Errors
    /// That of `work`, or of the backend; [`Error::InvalidArgument`] if this thread is already
    /// recording on this device.
    pub fn record<T, E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        if is_recording(self) {
            let detail = format!("this thread is already recording on {self}");
            return Err(Error::argument("graph", detail).into());
        }
        RECORDINGS
            .try_with(|recordings| recordings.borrow_mut().push((self.clone(), Vec::new())))
            .map_err(|_| Error::argument("graph", "a thread that is ending cannot record"))?;
        let recording = Recording;
        let result = work()?;
        let mut steps = Vec::new();
        with_recording(self, |recorded| steps = std::mem::take(recorded));
        drop(recording);

        let native = if steps.is_empty() {
            None
        } else {
            self.erased().build_graph(&steps)?
        };
        Ok((
            Graph {
                native,
                steps,
                device: self.clone(),
            },
            result,
        ))
    }
}

impl Graph {
    /// Runs the ops again, on what their buffers hold now. On a GPU this is a single launch,
    /// which does not wait for a read or write that another thread has under way on those buffers.
    ///
    /// # Errors
    /// The backend's error.
    pub fn replay(&self) -> Result<()> {
        let _span = tracing::trace_span!("replay", steps = self.steps.len()).entered();
        match &self.native {
            // Inside another recording the steps go one by one, to become part of it.
            Some(native) if !is_recording(&self.device) => native.replay(),
            _ => self.steps.iter().try_for_each(|step| {
                step.with_buffers(|inputs, outputs| self.device.submit(&step.op, inputs, outputs))
            }),
        }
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

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} ops on {})", self.steps.len(), self.device)
    }
}
