use super::describe::{Axis, Describe, Work};
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Error, Result, TensorSpec, index_error};

/// Rotary position embedding, in a float dtype. The inputs are `cos`, `sin`, `positions`, then `x`
/// unless it works in place.
///
/// With tables of `r / 2` columns, the first `r` elements of each head form pairs, and the rest
/// pass unchanged. Pair `i` is elements `i` and `i + r / 2`, or if interleaved `2i` and `2i + 1`.
/// With `c` and `s` from column `i` of the row that the token's position names, the pair `(a, b)`
/// becomes `(a c - b s, b c + a s)`.
///
/// A position out of range turns its token's pairs into zeros, and is reported like a bad index of
/// a [`Gather`](super::Gather).
#[derive(Clone, Debug, PartialEq)]
pub struct Rope {
    pub(super) operands: Operands,
    interleaved: bool,
}

impl Rope {
    /// `x` and `y` are `[batch, heads, tokens, size]`. `cos` and `sin` are `[rows, r / 2]`, both in
    /// that dtype or both f32 beside f16 or bf16. `positions` is broadcast to `[batch, tokens]`,
    /// and has one of [`DType::INDICES`].
    pub fn new(
        x: TensorSpec,
        cos: TensorSpec,
        sin: TensorSpec,
        positions: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands = Self::angles(("x", &x), cos, sin, positions)?;
        operands.check_shape("y", &y, x.shape())?;
        let operands = operands.input("x", &x, DType::FLOATS)?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            interleaved: false,
        })
    }

    /// Turns `y` where it is.
    pub fn in_place(
        cos: TensorSpec,
        sin: TensorSpec,
        positions: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands = Self::angles(("y", &y), cos, sin, positions)?;
        Ok(Self {
            operands: operands.output("y", &y, DType::FLOATS)?,
            interleaved: false,
        })
    }

    /// The inputs that both forms have, checked against the tensor that is turned.
    fn angles(
        (name, data): (&'static str, &TensorSpec),
        cos: TensorSpec,
        sin: TensorSpec,
        positions: TensorSpec,
    ) -> Result<Operands> {
        let mut operands = Operands::new("rope");
        operands.check_dtype(name, data, DType::FLOATS)?;
        let [batch, _, tokens, size] = operands.heads_shape(name, data)?;
        if !matches!(*cos.shape(), [_, pairs] if (1..=size / 2).contains(&pairs)) {
            let (shape, most) = (cos.shape(), size / 2);
            let detail = format!(
                "`cos` has shape {shape:?}, but must be [positions, pairs], \
                 with 1 to {most} pairs for heads of size {size}"
            );
            return Err(Error::shape(operands.op(), detail));
        }
        operands.check_shape("sin", &sin, cos.shape())?;
        operands.parameter_at(0, "cos", &cos, data.dtype())?;
        let positions = operands.broadcast("positions", &positions, &[batch, tokens])?;
        let operands = operands.input("sin", &sin, &[cos.dtype()])?;
        let operands = operands.input("positions", &positions, DType::INDICES)?;
        if cos.layout().is_empty() && !data.layout().is_empty() {
            return Err(index_error::empty_table());
        }
        Ok(operands)
    }

    /// Pairs neighbours, and not an element of each half.
    #[must_use]
    pub fn with_interleaved(mut self, interleaved: bool) -> Self {
        self.interleaved = interleaved;
        self
    }

    /// Whether neighbours are paired.
    pub fn interleaved(&self) -> bool {
        self.interleaved
    }

    accessors! {
        /// The cosine of each position's angle for each pair.
        cos = inputs[0];
        /// The sines.
        sin = inputs[1];
        /// Each token's row of the tables, as `[batch, tokens]`.
        positions = inputs[2];
        /// The turned heads.
        y = outputs[0];
    }

    /// The heads to turn, or `None` if they are what `y` holds.
    pub fn x(&self) -> Option<&Operand> {
        self.operands.inputs().get(3)
    }
}

impl Describe for Rope {
    fn reads_output(&self, _: usize) -> bool {
        self.x().is_none()
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match (operand, axis) {
            ("cos" | "sin", _) | (_, 3) => Axis::Fixed,
            ("positions", 1) => Axis::independent(2),
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
