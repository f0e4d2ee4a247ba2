//! One call: an op and the values of its operands.

use std::fmt;

use compute_core::op::Operand;
use compute_core::{Device, Error, Op, Result, TensorSpec};

use crate::options::Options;
use crate::tensor::Tensor;
use crate::{Accuracy, Failure, execute};

/// An op with the values of its operands: all that is needed to repeat a call.
///
/// ```
/// use compute_conformance::Case;
/// use compute_core::op::Softmax;
/// use compute_core::{DType, TensorSpec};
///
/// let row = TensorSpec::contiguous(DType::F32, &[4])?;
/// let masked = [f32::NEG_INFINITY; 4].map(f32::to_ne_bytes).concat();
/// let case = Case::new(Softmax::new(row, row)?, [masked])?;
/// case.check(&compute_reference::device())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Case {
    op: Op,
    options: Options,
    /// The inputs, then the first output if the op reads it. Each has its operand's shape, but a
    /// layout of its own: the operand's says where the values go in the device's buffer.
    data: Vec<Tensor>,
}

impl Case {
    /// A case from the bytes of each input's buffer, then of the output's if the op reads it.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] or [`Error::OutOfBounds`] if the buffers do not fit the op;
    /// [`Error::Unsupported`] for [`Op::Custom`], which has no reference.
    pub fn new(op: impl Into<Op>, buffers: impl IntoIterator<Item = Vec<u8>>) -> Result<Self> {
        let op = op.into();
        let options = Options::of(&op)?;
        let buffers: Vec<_> = buffers.into_iter().collect();
        let wanted = op.inputs().len() + usize::from(op.reads_outputs());
        if buffers.len() != wanted {
            return Err(Error::InvalidArgument {
                op: op.name(),
                detail: format!("it reads {wanted} buffers, not {}", buffers.len()),
            });
        }
        let view = |(operand, bytes): (&Operand, Vec<u8>)| {
            if bytes.len() < operand.buffer_size() {
                return Err(Error::OutOfBounds {
                    what: format!("{}: `{}`", op.name(), operand.name()),
                    needed: operand.buffer_size() as u128,
                    size: bytes.len(),
                });
            }
            Ok(Tensor::new(**operand, bytes))
        };
        let data = operands(&op)
            .zip(buffers)
            .map(view)
            .collect::<Result<_>>()?;
        Ok(Self { op, options, data })
    }

    /// What is computed.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The buffers that [`Case::new`] takes. What lies between an input's elements is NaN.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn buffers(&self) -> Result<Vec<Vec<u8>>> {
        let mut buffers = execute::initial_buffers(self, 0)?;
        buffers.truncate(self.data.len());
        Ok(buffers)
    }

    /// Runs the case on `device`, twice and between guard bands, and judges the result.
    ///
    /// # Errors
    /// What was wrong. [`Failure::shrink`] looks for a smaller case that shows it.
    pub fn check(&self, device: &Device) -> Result<Accuracy, Failure> {
        execute::check(self, device, execute::GUARD)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    /// The values of the operands that are read, in the order of [`operands`].
    pub(crate) fn data(&self) -> &[Tensor] {
        &self.data
    }

    pub(crate) fn input(&self, operand: &Operand) -> &Tensor {
        &self.data[operand.slot()]
    }

    /// What the output holds beforehand, if the op reads it.
    pub(crate) fn previous(&self) -> Option<&Tensor> {
        self.data.get(self.op.inputs().len())
    }

    pub(crate) fn to_parts(&self) -> Parts {
        let part = |(index, operand): (usize, &Operand)| Part {
            name: operand.name(),
            placement: **operand,
            data: self.data.get(index).cloned(),
        };
        Parts {
            options: self.options.clone(),
            list: operands(&self.op).enumerate().map(part).collect(),
        }
    }
}

/// The inputs, then the outputs.
pub(crate) fn operands(op: &Op) -> impl Iterator<Item = &Operand> {
    op.inputs().iter().chain(op.outputs())
}

/// A case taken apart, to be put together in another way.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) options: Options,
    pub(crate) list: Vec<Part>,
}

#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) name: &'static str,
    /// Where it lies in the device's buffer.
    pub(crate) placement: TensorSpec,
    /// Its values, in the same shape, if they are read.
    pub(crate) data: Option<Tensor>,
}

impl Part {
    pub(crate) fn is_output(&self) -> bool {
        matches!(self.name, "y" | "sum")
    }
}

impl Parts {
    pub(crate) fn find(&self, name: &str) -> Option<&Part> {
        self.list.iter().find(|part| part.name == name)
    }

    pub(crate) fn assemble(&self) -> Result<Case> {
        let op = self
            .options
            .build(&|name| Some(self.find(name)?.placement))?;
        // A descriptor broadcasts and reorders its inputs. Building it over the data's own layouts
        // does the same to them.
        let over_data = self.options.build(&|name| match self.find(name)? {
            part if part.is_output() => Some(part.placement),
            part => Some(part.data.as_ref()?.spec),
        })?;
        let data_of = |name| {
            let data = self.find(name).and_then(|part| part.data.as_ref());
            data.ok_or_else(|| crate::options::missing(name))
        };
        let mut data = Vec::new();
        for input in over_data.inputs() {
            data.push(data_of(input.name())?.view(*input.layout()));
        }
        if op.reads_outputs() {
            let previous = data_of("y")?;
            let layout = previous.layout().reshape(op.outputs()[0].shape())?;
            data.push(previous.view(layout.expect("only axes of size 1 are added")));
        }
        let options = Options::of(&op)?;
        Ok(Case { op, options, data })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.op, self.options)
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Case({self})")
    }
}
