//! One call: an op and the values of its operands.

use std::fmt;

use compute_core::{Error, Op, Result};

use crate::problem::{Problem, is_read, operands};
use crate::tensor::Tensor;
use crate::{execute, op};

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
pub struct Case(pub(crate) Problem);

impl Case {
    /// A case from the bytes of each input's buffer, then of each output's that the op reads.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] or [`Error::OutOfBounds`] if the buffers do not fit the op;
    /// [`Error::Unsupported`] for [`Op::Custom`], which has no reference.
    pub fn new(op: impl Into<Op>, buffers: impl IntoIterator<Item = Vec<u8>>) -> Result<Self> {
        let op = op.into();
        op::options(&op)?;
        let buffers: Vec<_> = buffers.into_iter().collect();
        let wanted = (0..operands(&op).count())
            .filter(|&index| is_read(&op, index))
            .count();
        if buffers.len() != wanted {
            return Err(Error::InvalidArgument {
                op: op.name(),
                detail: format!("it reads {wanted} buffers, not {}", buffers.len()),
            });
        }
        let (mut buffers, mut data) = (buffers.into_iter(), Vec::new());
        for (index, operand) in operands(&op).enumerate() {
            let bytes = is_read(&op, index).then(|| buffers.next()).flatten();
            if let Some(short) = bytes
                .as_ref()
                .filter(|bytes| bytes.len() < operand.buffer_size())
            {
                return Err(Error::OutOfBounds {
                    what: format!("{}: `{}`", op.name(), operand.name()),
                    needed: operand.buffer_size() as u128,
                    size: short.len(),
                });
            }
            data.push(bytes.map(|bytes| Tensor::new(**operand, bytes)));
        }
        Ok(Self(Problem { op, data }))
    }

    /// What is computed.
    pub fn op(&self) -> &Op {
        &self.0.op
    }

    /// The buffers that [`Case::new`] takes. What lies between an input's elements is NaN.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn buffers(&self) -> Result<Vec<Vec<u8>>> {
        let buffers = execute::initial_buffers(&self.0, 0)?.into_iter();
        let read = buffers.zip(&self.0.data).filter(|(_, data)| data.is_some());
        Ok(read.map(|(bytes, _)| bytes).collect())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = op::options(self.op()).map_err(|_| fmt::Error)?;
        write!(f, "{} {options}", self.op())
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Case({self})")
    }
}
