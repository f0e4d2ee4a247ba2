//! A list of ops that does the work of one.

use super::Op;
use crate::{DType, Layout, Result, Scalar, TensorSpec};

/// The buffer that holds an operand of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// That of the replaced op's input with this slot.
    Input(usize),
    /// That of its output with this slot.
    Output(usize),
    /// One of [`Recipe::temporaries`]. It holds anything until a step writes it.
    Temporary(usize),
    /// One element with these bytes.
    Constant([u8; 8]),
}

/// Steps that run in order, with nothing between them that another thread could see.
///
/// A step may be any op, on any layouts: the device stages or decomposes it in its turn. No input
/// of the replaced op is in an output's buffer.
#[derive(Debug, Default)]
pub(crate) struct Recipe {
    /// The size of each temporary buffer, in bytes.
    pub(crate) temporaries: Vec<usize>,
    /// Each op, with the places of its inputs and then its outputs.
    pub(crate) steps: Vec<(Op, Vec<Place>)>,
}

impl Recipe {
    /// Adds a temporary that can hold `spec`.
    pub(super) fn temporary(&mut self, spec: &TensorSpec) -> Place {
        self.temporaries.push(spec.buffer_size());
        Place::Temporary(self.temporaries.len() - 1)
    }

    /// Adds a last step.
    pub(super) fn then(
        mut self,
        op: impl Into<Op>,
        places: impl IntoIterator<Item = Place>,
    ) -> Self {
        self.steps.push((op.into(), places.into_iter().collect()));
        self
    }
}

/// An input of `shape` with `value` everywhere.
pub(super) fn constant(
    value: Scalar,
    dtype: DType,
    shape: &[usize],
) -> Result<(TensorSpec, Place)> {
    let repeated = Layout::contiguous(&[])?.broadcast_to(shape)?;
    let place = Place::Constant(value.to_bytes(dtype));
    Ok((TensorSpec::new(dtype, repeated), place))
}
