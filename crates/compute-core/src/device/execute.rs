//! From an op and its buffers to calls that the backend can take.

use super::locking::Few;
use super::route;
use crate::op::{Operand, Place, Work};
use crate::{Buffer, Device, Error, Op, Result};

impl Device {
    /// Runs `op`, with one buffer for each of [`Op::inputs`] and [`Op::outputs`], in their order.
    ///
    /// An operand whose layout the backend refuses goes through a contiguous copy on the device.
    /// An input that shares its buffer with an output is read as it was before the op, through
    /// such a copy unless a GPU can do without.
    /// An op that the backend lacks may run as simpler ones. No other op comes between these steps.
    ///
    /// # Errors
    /// [`Error::DeviceMismatch`], [`Error::OutOfBounds`] or [`Error::Overlap`] if the buffers do
    /// not fit the op; [`Error::Unsupported`] if the backend lacks it; or the backend's error.
    pub fn run(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        self.check_buffers(op, "inputs", op.inputs(), inputs)?;
        self.check_buffers(op, "outputs", op.outputs(), outputs)?;
        if (1..outputs.len()).any(|slot| outputs[..slot].contains(&outputs[slot])) {
            let detail = "two outputs are in one buffer".into();
            return Err(Error::Overlap {
                op: op.name(),
                detail,
            });
        }
        self.handle_for(inputs, outputs)?
            .execute(op, inputs, outputs)
    }

    /// Like [`Device::run`], but into new buffers, one for each output. Where the op reads an
    /// output, or leaves gaps in it, it starts as zeros.
    pub fn run_new(&self, op: &Op, inputs: &[&Buffer]) -> Result<Vec<Buffer>> {
        self.check_buffers(op, "inputs", op.inputs(), inputs)?;
        let device = self.handle_for(inputs, &[])?;
        let allocated = op.outputs().iter().map(|y| device.allocate_output(op, y));
        let outputs = allocated.collect::<Result<Vec<_>>>()?;
        device.execute(op, inputs, &outputs.iter().collect::<Few<_>>())?;
        Ok(outputs)
    }

    /// [`Device::run_new`] for an op with one output, which saves the list.
    #[doc(hidden)]
    pub fn run_new_single(&self, op: &Op, inputs: &[&Buffer]) -> Result<Buffer> {
        self.check_buffers(op, "inputs", op.inputs(), inputs)?;
        let [output] = op.outputs() else {
            return Err(Error::argument(
                op.name(),
                "it does not have just one output",
            ));
        };
        let device = self.handle_for(inputs, &[])?;
        let output = device.allocate_output(op, output)?;
        device.execute(op, inputs, &[&output])?;
        Ok(output)
    }

    /// Whether [`Device::run`] can run `op`: directly, through copies or as simpler ops.
    pub fn supports(&self, op: &Op) -> bool {
        self.takes_directly(op) || {
            let inputs = (0..op.inputs().len()).map(Place::Input);
            let places = inputs.chain((0..op.outputs().len()).map(Place::Output));
            route::find(self.erased(), op, &places.collect::<Few<_>>()).is_ok()
        }
    }

    #[inline]
    fn takes_directly(&self, op: &Op) -> bool {
        matches!(op.work(), Work::Ordinary | Work::Verbatim) && self.erased().supports(op)
    }

    #[inline]
    fn allocate_output(&self, op: &Op, output: &Operand) -> Result<Buffer> {
        let layout = output.layout();
        if op.reads_output(output.slot()) || layout.len() != layout.extent() {
            self.alloc(output.buffer_size())
        } else {
            self.allocate(output.buffer_size(), false)
        }
    }

    fn check_buffers(
        &self,
        op: &Op,
        role: &str,
        operands: &[Operand],
        buffers: &[&Buffer],
    ) -> Result<()> {
        if operands.len() != buffers.len() {
            let (wanted, given) = (operands.len(), buffers.len());
            let detail = format!("its {role} need {wanted} buffers, but {given} were given");
            return Err(Error::argument(op.name(), detail));
        }
        for (operand, buffer) in operands.iter().zip(buffers) {
            if buffer.device() != self {
                let (expected, found) = (self.id().into(), buffer.device().id().into());
                return Err(Error::DeviceMismatch { expected, found });
            }
            if buffer.is_stale() && (role == "inputs" || op.reads_output(operand.slot())) {
                return Err(Error::stale(&format!(
                    "`{}` of {}",
                    operand.name(),
                    op.name()
                )));
            }
            if operand.buffer_size() > buffer.size() {
                let what = format!("{}: `{}`, {},", op.name(), operand.name(), **operand);
                let needed = operand.buffer_size() as u128;
                return Err(Error::OutOfBounds {
                    what,
                    needed,
                    size: buffer.size(),
                });
            }
        }
        Ok(())
    }

    fn execute(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        if self.takes_directly(op) && !inputs.iter().any(|input| outputs.contains(input)) {
            return self.submit(op, inputs, outputs);
        }
        self.execute_route(op, inputs, outputs)
    }

    #[cold]
    fn execute_route(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        if let Some(inputs) = self.aliased(op, inputs, outputs) {
            return self.submit(op, &inputs.iter().collect::<Few<_>>(), outputs);
        }
        let place = |(index, buffer)| {
            let output = outputs.iter().position(|output| output == buffer);
            output.map_or(Place::Input(index), Place::Output)
        };
        let places: Few<_> = inputs
            .iter()
            .chain(outputs)
            .enumerate()
            .map(place)
            .collect();
        let route = route::find(self.erased(), op, &places)?;

        // All memory is found first, so that a lack of it leaves the outputs as they were.
        let mut made = Few::new();
        for (index, &size) in route.temporaries.iter().enumerate() {
            made.push((Place::Temporary(index), self.allocate(size, false)?));
        }
        for &place in route.steps.iter().flat_map(|(_, places)| places) {
            if let Place::Constant(bytes) = place
                && made.iter().all(|(known, _)| *known != place)
            {
                made.push((place, self.constant(&bytes)?));
            }
        }
        let buffer = |place: &Place| match *place {
            Place::Input(slot) => inputs[slot],
            Place::Output(slot) => outputs[slot],
            Place::Temporary(_) | Place::Constant(_) => {
                let found = made.iter().find(|(known, _)| known == place);
                &found.expect("it was made above").1
            }
        };
        let steps = route.steps.iter();
        let links = steps.map(|(op, places)| (op, places.iter().map(buffer).collect()));
        self.submit_sequence(&links.collect::<Vec<_>>())
    }

    pub(super) fn submit(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        if self.recording != 0 && self.recordings().any_open() {
            // Several threads may record, so the step is noted under the locks that order them.
            return self.submit_sequence(&[(op, inputs.iter().chain(outputs).copied().collect())]);
        }
        let _span = tracing::trace_span!("op", name = op.name(), device = self.id()).entered();
        let result = self.erased().run(op, inputs, outputs);
        // An op that met a bad index has run all the same.
        if matches!(result, Ok(()) | Err(Error::IndexOutOfRange)) {
            self.note_step(op, inputs, outputs);
        }
        result
    }
}
