use std::any::Any;
use std::sync::Arc;

use super::describe::{Axis, Describe, Work};
use super::operand::Operands;
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// Work that only one backend understands, described by a payload of that backend's own type.
///
/// As an op it gets the same checks as the others, and can be part of a graph. Its operands are
/// passed exactly as given, even when empty, and its outputs may be read.
#[derive(Clone, Debug)]
pub struct Custom {
    pub(super) operands: Operands,
    payload: Arc<dyn Any + Send + Sync>,
}

impl Custom {
    /// The work that `payload` describes, on these operands.
    pub fn new(
        payload: Arc<dyn Any + Send + Sync>,
        inputs: &[TensorSpec],
        outputs: &[TensorSpec],
    ) -> Result<Self> {
        let mut operands = Operands::new("custom");
        for input in inputs {
            operands = operands.input("input", input, DType::ALL)?;
        }
        for output in outputs {
            operands = operands.output("output", output, DType::ALL)?;
        }
        Ok(Self { operands, payload })
    }

    /// The payload, if it is a `P`.
    pub fn payload<P: Any>(&self) -> Option<&P> {
        self.payload.downcast_ref()
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.payload, &other.payload) && self.operands == other.operands
    }
}

impl Describe for Custom {
    fn reads_output(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn work(&self) -> Work {
        Work::Verbatim
    }

    fn axis(&self, _: &str, _: usize) -> Axis {
        Axis::Fixed
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
