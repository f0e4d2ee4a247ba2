use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec, index_error};

/// `y[b, h, slots[b, t]] = x[b, h, t]`: new tokens written into a KV cache, in any dtype. The
/// inputs are `x`, `slots`.
///
/// The other slots of `y` keep their values. A token whose slot is [`CacheWrite::PADDING`] is
/// skipped. Of a sequence's equal slots, the last wins. Any other slot out of range writes nothing,
/// and is reported like a bad index of a [`Gather`](super::Gather).
#[derive(Clone, Debug, PartialEq)]
pub struct CacheWrite {
    pub(super) operands: Operands,
}

impl CacheWrite {
    /// The slot of a token that is not to be written.
    pub const PADDING: i64 = -1;

    /// `x` is `[batch, heads, tokens, size]`, and `y` is `[batch, heads, slots, size]`. `slots` is
    /// broadcast to `[batch, tokens]`, and has one of [`DType::INDICES`].
    pub fn new(x: TensorSpec, slots: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("cache_write").input("x", &x, DType::ALL)?;
        let [batch, heads, tokens, size] = operands.heads_shape("x", &x)?;
        let [_, _, capacity, _] = operands.heads_shape("y", &y)?;
        operands.check_shape("y", &y, &[batch, heads, capacity, size])?;
        let slots = operands.broadcast("slots", &slots, &[batch, tokens])?;
        let operands = operands.input("slots", &slots, DType::INDICES)?;
        if capacity == 0 && !x.layout().is_empty() {
            return Err(index_error::empty_table());
        }
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
        })
    }

    accessors! {
        /// The new keys or values.
        x = inputs[0];
        /// Where each token goes, as `[batch, tokens]`.
        slots = inputs[1];
        /// The cache.
        y = outputs[0];
    }
}

impl Describe for CacheWrite {
    fn reads_output(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.x())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match (operand, axis) {
            ("y", 2) => Axis::Fixed,
            ("x", 2) | ("slots", 1) => Axis::coupled(2),
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
