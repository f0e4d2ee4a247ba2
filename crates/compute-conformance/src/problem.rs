//! The data of one call. Everything else in the kit works on this.

use compute_core::op::Operand;
use compute_core::{Op, TensorSpec};

use crate::tensor::Tensor;

/// An op with the values that it reads.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) op: Op,
    /// For each of [`operands`], its values if they are read. They have the operand's shape, but a
    /// layout of their own: the operand's says where they go in the device's buffer.
    pub(crate) data: Vec<Option<Tensor>>,
}

/// One operand of a problem that was taken apart, to be put together in another way.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) name: &'static str,
    pub(crate) is_output: bool,
    /// Where it lies in the device's buffer.
    pub(crate) placement: TensorSpec,
    /// Its values, in the same shape, if they are read.
    pub(crate) data: Option<Tensor>,
}

/// The inputs, then the outputs.
pub(crate) fn operands(op: &Op) -> impl Iterator<Item = &Operand> {
    op.inputs().iter().chain(op.outputs())
}

/// Whether `op` reads the operand at `index` of [`operands`].
pub(crate) fn is_read(op: &Op, index: usize) -> bool {
    let slot = index.checked_sub(op.inputs().len());
    slot.is_none_or(|slot| op.reads_output(slot))
}

impl Problem {
    /// The operands that are read, with their values.
    pub(crate) fn read(&self) -> impl Iterator<Item = (&Operand, &Tensor)> {
        let pairs = operands(&self.op).zip(&self.data);
        pairs.filter_map(|(operand, data)| Some((operand, data.as_ref()?)))
    }

    /// The values of an input, or those that an output holds beforehand, if the op reads them.
    pub(crate) fn find(&self, name: &str) -> Option<&Tensor> {
        let found = self.read().find(|(operand, _)| operand.name() == name);
        found.map(|(_, data)| data)
    }

    pub(crate) fn input(&self, operand: &Operand) -> &Tensor {
        self.find(operand.name()).expect("an input is read")
    }

    pub(crate) fn parts(&self) -> Vec<Part> {
        let part = |(index, operand): (usize, &Operand)| Part {
            name: operand.name(),
            is_output: index >= self.op.inputs().len(),
            placement: **operand,
            data: self.data[index].clone(),
        };
        operands(&self.op).enumerate().map(part).collect()
    }
}
