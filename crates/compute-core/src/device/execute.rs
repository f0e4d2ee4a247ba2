//! From an op and its buffers to calls that the backend can take.

use super::graph;
use super::locking::Few;
use crate::op::{Operand, StridedCopy};
use crate::{Buffer, Device, Error, Layout, Op, Result, TensorSpec};

impl Device {
    /// Runs `op`, with one buffer for each of [`Op::inputs`] and [`Op::outputs`], in their order.
    ///
    /// An operand whose layout the backend refuses goes through a contiguous copy on the device.
    /// So does an input that shares its buffer with an output: it is read as it was before the op.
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
        self.execute(op, inputs, outputs)
    }

    /// Like [`Device::run`], but into new buffers, one for each output. Where the op reads an
    /// output, or leaves gaps in it, it starts as zeros.
    pub fn run_new(&self, op: &Op, inputs: &[&Buffer]) -> Result<Vec<Buffer>> {
        self.check_buffers(op, "inputs", op.inputs(), inputs)?;
        let allocated = op.outputs().iter().map(|y| self.allocate_output(op, y));
        let outputs = allocated.collect::<Result<Vec<_>>>()?;
        self.execute(op, inputs, &outputs.iter().collect::<Few<_>>())?;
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
        let output = self.allocate_output(op, output)?;
        self.execute(op, inputs, &[&output])?;
        Ok(output)
    }

    /// Whether [`Device::run`] can run `op`, directly or through copies.
    pub fn supports(&self, op: &Op) -> bool {
        let backend = self.erased();
        op.writes_nothing()
            || backend.supports(op)
            || backend.supports(&op.with_contiguous_operands())
            || op
                .stand_in()
                .is_some_and(|(other, _)| self.supports(&other))
    }

    #[inline]
    fn allocate_output(&self, op: &Op, output: &Operand) -> Result<Buffer> {
        let layout = output.layout();
        if op.reads_outputs() || layout.len() != layout.extent() {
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
        if op.writes_nothing() {
            return Ok(());
        }
        if let Some((settled, value)) = op.without_empty_sum() {
            let constant = self.constant(&value)?;
            let mut inputs = inputs.to_vec();
            inputs[..op.summed_inputs()].fill(&constant);
            return self.execute_nonempty(&settled, &inputs, outputs);
        }
        self.execute_nonempty(op, inputs, outputs)
    }

    fn execute_nonempty(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        let backend = self.erased();
        let direct = backend.supports(op);
        if direct && !inputs.iter().any(|input| outputs.contains(input)) {
            return self.submit(op, inputs, outputs);
        }
        let may_stage = !matches!(op, Op::Custom(_)) && (direct || !matches!(op, Op::Copy(_)));
        if may_stage && backend.supports(&op.with_contiguous_operands()) {
            return self.execute_staged(op, inputs, outputs);
        }
        match op.stand_in() {
            Some((other, first_input)) if self.supports(&other) => {
                let first = match first_input {
                    Some(bytes) => self.constant(&bytes)?,
                    None => outputs[0].clone(),
                };
                self.execute_nonempty(&other, &[&[&first], inputs].concat(), outputs)
            }
            _ if direct => {
                let detail = "an input shares its buffer with an output".into();
                Err(Error::Overlap {
                    op: op.name(),
                    detail,
                })
            }
            _ => Err(self.unsupported(op)),
        }
    }

    /// Starts from contiguous operands, and gives each its own layout back if the backend agrees.
    fn execute_staged(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        let mut staged = op.with_contiguous_operands();
        let mut buffers = Vec::new();
        let mut copies_back = Vec::new();
        let operands = op.inputs().iter().chain(op.outputs());
        for (index, (operand, &buffer)) in operands.zip(inputs.iter().chain(outputs)).enumerate() {
            let is_input = index < inputs.len();
            let shares_an_output = is_input && outputs.contains(&buffer);
            let restored = staged.with_layout(index, *operand.layout());
            if !shares_an_output && self.erased().supports(&restored) {
                staged = restored;
                buffers.push(buffer.clone());
                continue;
            }
            let dense = TensorSpec::new(operand.dtype(), Layout::to_contiguous(operand.layout()));
            let copy = self.allocate(dense.buffer_size(), false)?;
            if is_input || op.reads_outputs() {
                self.copy(**operand, buffer, dense, &copy)?;
            }
            if !is_input {
                copies_back.push((dense, copy.clone(), **operand, buffer));
            }
            buffers.push(copy);
        }
        let buffers: Vec<&Buffer> = buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(inputs.len());
        self.submit(&staged, inputs, outputs)?;
        copies_back
            .iter()
            .try_for_each(|(x, source, y, target)| self.copy(*x, source, *y, target))
    }

    fn copy(&self, x: TensorSpec, source: &Buffer, y: TensorSpec, target: &Buffer) -> Result<()> {
        let op = StridedCopy::new(x, y)?.into();
        if !self.erased().supports(&op) {
            return Err(self.unsupported(&op));
        }
        self.submit(&op, &[source], &[target])
    }

    pub(super) fn submit(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        let _span = tracing::trace_span!("op", name = op.name(), device = self.id()).entered();
        self.erased().run(op, inputs, outputs)?;
        graph::note_step(self, op, inputs, outputs);
        Ok(())
    }

    fn unsupported(&self, op: &Op) -> Error {
        Error::Unsupported {
            device: self.id().into(),
            what: op.to_string(),
        }
    }
}
