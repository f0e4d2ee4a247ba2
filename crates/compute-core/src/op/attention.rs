use std::ops::Range;

use super::describe::{Axis, Describe, Work};
use super::fill::Fill;
use super::operand::{Operand, Operands, accessors};
use super::recipe::{Place, Recipe};
use crate::{DType, Error, Result, TensorSpec};

/// `y = softmax(cap(scale * q k^T) + mask) v` for each head, in a float dtype, without ever holding
/// all the scores. The inputs are `q`, `k`, `v`, then any `mask`, then any `lengths`.
///
/// Neighbouring query heads share a *KV head*: one head of `k` and `v`. A sequence's *length* is
/// how many of its keys are in use, and query `i` stands at position `i + length - queries`.
///
/// Keys and values past the length may hold anything, and so may a hidden key and its mask. A value
/// within the length that is not finite may spoil its column for every query of its KV head. A
/// query that sees no key, or only scores of negative infinity, gives zeros. One that sees a score
/// of NaN or positive infinity gives NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    pub(super) operands: Operands,
    scale: f64,
    causal: bool,
    window: Option<usize>,
    softcap: Option<f64>,
}

impl Attention {
    /// The largest head of `q`, `k` or `v`. Later versions may raise it.
    pub const MAX_HEAD_SIZE: usize = 256;

    /// All four have one dtype, and these shapes, in which `kv heads` divides `heads`:
    ///
    /// | | |
    /// |---|---|
    /// | `q` | `[batch, heads, queries, size]` |
    /// | `k` | `[batch, kv heads, keys, size]` |
    /// | `v` | `[batch, kv heads, keys, value size]` |
    /// | `y` | `[batch, heads, queries, value size]` |
    ///
    /// The scale starts as `1 / sqrt(size)`.
    pub fn new(q: TensorSpec, k: TensorSpec, v: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("attention")
            .input("q", &q, DType::FLOATS)?
            .input("k", &k, &[q.dtype()])?
            .input("v", &v, &[q.dtype()])?;
        let [batch, heads, queries, size] = operands.heads_shape("q", &q)?;
        let [_, kv_heads, keys, _] = operands.heads_shape("k", &k)?;
        let [.., value_size] = operands.heads_shape("v", &v)?;
        operands.check_rank("q", &q, size > 0, "a head size of 1 or more")?;
        operands.check_shape("k", &k, &[batch, kv_heads, keys, size])?;
        operands.check_shape("v", &v, &[batch, kv_heads, keys, value_size])?;
        operands.check_shape("y", &y, &[batch, heads, queries, value_size])?;
        if !heads.is_multiple_of(kv_heads) {
            let detail = format!("`q` has {heads} heads, no multiple of the {kv_heads} of `k`");
            return Err(Error::shape(operands.op(), detail));
        }
        if size.max(value_size) > Self::MAX_HEAD_SIZE {
            return Err(Error::TooLarge {
                what: format!("attention with a head size of {}", size.max(value_size)),
                limit: Self::MAX_HEAD_SIZE as u64,
            });
        }
        Ok(Self {
            scale: operands.option("scale", (size as f64).sqrt().recip(), q.dtype())?,
            operands: operands.output("y", &y, &[q.dtype()])?,
            causal: false,
            window: None,
            softcap: None,
        })
    }

    /// Multiplies `q k^T` by `scale`, which must be finite.
    pub fn with_scale(self, scale: f64) -> Result<Self> {
        let scale = self.operands.option("scale", scale, self.q().dtype())?;
        Ok(Self { scale, ..self })
    }

    /// Hides the keys after a query's position.
    #[must_use]
    pub fn with_causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// Hides the keys that are `window` or more places before a query's position. It is not 0.
    pub fn with_window(self, window: usize) -> Result<Self> {
        if window == 0 {
            let detail = "window is 0, but must be 1 or more";
            return Err(Error::argument(self.operands.op(), detail));
        }
        let window = Some(window);
        Ok(Self { window, ..self })
    }

    /// Turns each scaled score `z` into `softcap * tanh(z / softcap)`. It is positive and finite.
    pub fn with_softcap(self, softcap: f64) -> Result<Self> {
        let rounded = self.operands.option("softcap", softcap, self.q().dtype())?;
        if rounded < f32::MIN_POSITIVE.into() {
            let detail = format!("softcap is {softcap:e}, but must be a positive, normal f32");
            return Err(Error::argument(self.operands.op(), detail));
        }
        let softcap = Some(rounded);
        Ok(Self { softcap, ..self })
    }

    /// Adds `mask` to the scores, after the softcap. It is broadcast to
    /// `[batch, heads, queries, keys]`, and may be f32 beside f16 or bf16.
    pub fn with_mask(mut self, mask: TensorSpec) -> Result<Self> {
        let shape = [self.batch(), self.heads(), self.queries(), self.keys()];
        let mask = self.operands.broadcast("mask", &mask, &shape)?;
        let data = self.q().dtype();
        self.operands.parameter_at(3, "mask", &mask, data)?;
        Ok(self)
    }

    /// Uses only the first `lengths[b]` keys of sequence `b`. They are i32, broadcast to `[batch]`.
    ///
    /// A length that is negative or more than the keys counts as 0, and is reported like a bad
    /// index of a [`Gather`](super::Gather).
    pub fn with_lengths(mut self, lengths: TensorSpec) -> Result<Self> {
        self.operands.check_absent("lengths")?;
        let batch = [self.batch()];
        let lengths = self.operands.broadcast("lengths", &lengths, &batch)?;
        self.operands = self.operands.input("lengths", &lengths, &[DType::I32])?;
        Ok(self)
    }

    /// The factor of `q k^T`. It may be zero or negative.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Whether later keys are hidden.
    pub fn causal(&self) -> bool {
        self.causal
    }

    /// How far back a query sees, its own position included.
    pub fn window(&self) -> Option<usize> {
        self.window
    }

    /// The size that no score reaches before the mask is added.
    pub fn softcap(&self) -> Option<f64> {
        self.softcap
    }

    accessors! {
        /// The queries.
        q = inputs[0];
        /// The keys.
        k = inputs[1];
        /// The values.
        v = inputs[2];
        /// The weighted means of the values.
        y = outputs[0];
    }

    /// The additive mask, as `[batch, heads, queries, keys]`.
    pub fn mask(&self) -> Option<&Operand> {
        let first_optional = self.operands.inputs().get(3);
        first_optional.filter(|input| input.name() == "mask")
    }

    /// The keys in use, as `[batch]`.
    pub fn lengths(&self) -> Option<&Operand> {
        let last = self.operands.inputs().last();
        last.filter(|input| input.name() == "lengths")
    }

    /// The number of sequences.
    pub fn batch(&self) -> usize {
        self.q().shape()[0]
    }

    /// The heads of `q` and `y`.
    pub fn heads(&self) -> usize {
        self.q().shape()[1]
    }

    /// The heads of `k` and `v`.
    pub fn kv_heads(&self) -> usize {
        self.k().shape()[1]
    }

    /// How many query heads share a KV head: head `h` uses KV head `h / group`.
    pub fn group(&self) -> usize {
        (self.heads() / self.kv_heads().max(1)).max(1)
    }

    /// The queries of one head.
    pub fn queries(&self) -> usize {
        self.q().shape()[2]
    }

    /// The keys that one head has room for, in use or not.
    pub fn keys(&self) -> usize {
        self.k().shape()[2]
    }

    /// The elements of one query or key.
    pub fn head_size(&self) -> usize {
        self.q().shape()[3]
    }

    /// The elements of one value or result.
    pub fn value_size(&self) -> usize {
        self.v().shape()[3]
    }

    /// The keys that `query` sees in a sequence of `length`. Neither end falls as `query` rises.
    #[inline]
    pub fn visible_keys(&self, query: usize, length: usize) -> Range<usize> {
        let after_own = (query + 1 + length).saturating_sub(self.queries());
        let start = after_own.saturating_sub(self.window.unwrap_or(usize::MAX));
        start..if self.causal { after_own } else { length }
    }
}

impl Describe for Attention {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        if self.keys() > 0 || self.y().layout().is_empty() {
            return Work::unless_empty(self.y());
        }
        let zeros = Fill::new(0.0, **self.y());
        Work::Instead(zeros.map(|fill| Recipe::default().then(fill, [Place::Output(0)])))
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        const KEYS: usize = 4;
        const SIZE: usize = 5;
        match (operand, axis) {
            ("q" | "y" | "mask", 1) => Axis::Independent {
                label: 1,
                step: self.group(),
            },
            ("k" | "v", 2) | ("mask", 3) => Axis::coupled(KEYS),
            ("q" | "k", 3) => Axis::coupled(SIZE),
            // What is hidden depends on the query's place.
            (_, 2) if self.causal || self.window.is_some() => Axis::coupled(axis),
            _ => Axis::independent(axis),
        }
    }

    /// Matmuls and a softmax would take memory for every score, and read the keys not in use.
    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
