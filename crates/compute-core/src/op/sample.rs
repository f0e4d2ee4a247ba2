use super::describe::{Axis, Describe, Work};
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use super::sort::Sort;
use crate::{DType, Error, Result, TensorSpec};

/// Chooses one column of each row of logits, by a number that was drawn for that row.
///
/// A column weighs `exp(x / temperature)`. The fewest leading columns that have `top_p` of the
/// row's weight are kept, so a nucleus needs a [`Sort`] first. The choice is the first column at
/// which the running weight passes `draw` times the kept weight. A column of no weight is never
/// chosen: a draw of 1 or more takes the last with any, and one of NaN or below 0 the first.
///
/// A row whose largest logit is NaN or infinite gives its argmax.
/// The inputs are `x`, `draws`, then any `labels`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub(super) operands: Operands,
    temperature: f64,
    top_p: f64,
}

impl Sample {
    /// `x` is a float with 1 to [`Sort::MAX_LEN`] columns. `draws`, which is f32, and `y`, which
    /// has one of [`DType::INDICES`], have its shape without the last axis.
    pub fn new(x: TensorSpec, draws: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("sample").input("x", &x, DType::FLOATS)?;
        let (&columns, rows) = x.shape().split_last().unwrap_or((&0, &[]));
        operands.check_rank("x", &x, columns > 0, "a last axis of one logit or more")?;
        if columns > Sort::MAX_LEN {
            return Err(Error::TooLarge {
                what: format!("sample from {columns} logits"),
                limit: Sort::MAX_LEN as u64,
            });
        }
        operands.check_shape("draws", &draws, rows)?;
        operands.check_shape("y", &y, rows)?;
        let operands = operands.input("draws", &draws, &[DType::F32])?;
        Ok(Self {
            operands: operands.output("y", &y, DType::INDICES)?,
            temperature: 1.0,
            top_p: 1.0,
        })
    }

    /// Divides the logits by `temperature`, which must lie from 1e-30 to 1e30.
    pub fn with_temperature(self, temperature: f64) -> Result<Self> {
        let rounded = temperature as f32;
        if !(1e-30..=1e30).contains(&rounded) {
            let detail = format!("temperature is {temperature}, but must lie from 1e-30 to 1e30");
            return Err(Error::argument("sample", detail));
        }
        let dtype = self.x().dtype();
        Ok(Self {
            temperature: self.operands.option("temperature", temperature, dtype)?,
            ..self
        })
    }

    /// The share of a row's weight to keep, from 0, which keeps one column, to 1, which keeps all.
    pub fn with_top_p(self, top_p: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&top_p) {
            let detail = format!("top_p is {top_p}, but must lie from 0 to 1");
            return Err(Error::argument("sample", detail));
        }
        Ok(Self {
            top_p: self.operands.option("top_p", top_p, self.x().dtype())?,
            ..self
        })
    }

    /// Gives the chosen column's element of `labels` in place of its number, as for the indices of
    /// a sort. They have the shape of `x`, and the dtype of `y`.
    pub fn with_labels(mut self, labels: TensorSpec) -> Result<Self> {
        let (operands, dtype) = (&self.operands, self.y().dtype());
        operands.check_absent("labels")?;
        operands.check_shape("labels", &labels, self.x().shape())?;
        self.operands.input_at(2, "labels", &labels, &[dtype])?;
        Ok(self)
    }

    /// The divisor of the logits.
    pub fn temperature(&self) -> f64 {
        self.temperature
    }

    /// The share of a row's weight that is kept.
    pub fn top_p(&self) -> f64 {
        self.top_p
    }

    accessors! {
        /// The logits.
        x = inputs[0];
        /// A number from 0 up to 1 for each row.
        draws = inputs[1];
        /// The choices.
        y = outputs[0];
    }

    /// What stands for each column in `y`.
    pub fn labels(&self) -> Option<&Operand> {
        self.operands.inputs().get(2)
    }
}

impl Describe for Sample {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        Axis::leading(self.y().shape().len(), axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
