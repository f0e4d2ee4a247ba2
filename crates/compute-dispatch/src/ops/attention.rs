use compute_core::op::Attention;
use compute_core::{Result, TensorSpec};

use super::operands::Inputs;
use crate::Tensor;

/// The scale, cap and masks of [`Tensor::attention`]. By default every query sees every key.
///
/// Query `i` stands at position `i + length - queries`, so the queries are the last tokens in use.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct AttentionOptions<'a> {
    scale: Option<f64>,
    causal: bool,
    window: Option<usize>,
    softcap: Option<f64>,
    mask: Option<&'a Tensor>,
    lengths: Option<&'a Tensor>,
}

impl<'a> AttentionOptions<'a> {
    /// Plain attention, with a scale of `1 / sqrt(size)`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies `q k^T` by `scale`.
    pub fn scale(self, scale: f64) -> Self {
        let scale = Some(scale);
        Self { scale, ..self }
    }

    /// Hides the keys after a query's position.
    pub fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// Hides the keys that are `window` or more places before a query's position.
    pub fn window(self, window: usize) -> Self {
        let window = Some(window);
        Self { window, ..self }
    }

    /// Turns each scaled score `z` into `softcap * tanh(z / softcap)`.
    pub fn softcap(self, softcap: f64) -> Self {
        let softcap = Some(softcap);
        Self { softcap, ..self }
    }

    /// Adds `mask` after the softcap, broadcast to `[batch, heads, queries, keys]`: 0 keeps a key,
    /// and negative infinity hides it. It may be f32 beside f16 or bf16.
    pub fn mask(self, mask: &'a Tensor) -> Self {
        let mask = Some(mask);
        Self { mask, ..self }
    }

    /// Uses only the first `lengths[b]` keys of sequence `b`; the rest may hold anything, and cost
    /// nothing. They are i32 on the device, so one graph serves a cache as it fills.
    ///
    /// A length that is negative or more than the keys gives zeros, and is reported like a bad
    /// index of [`Tensor::gather_rows`].
    pub fn lengths(self, lengths: &'a Tensor) -> Self {
        let lengths = Some(lengths);
        Self { lengths, ..self }
    }

    /// The op, and the buffers of its inputs.
    fn op(self, [q, k, v]: [&'a Tensor; 3], y: TensorSpec) -> Result<(Attention, Inputs<'a, 5>)> {
        let mut op = Attention::new(q.spec(), k.spec(), v.spec(), y)?.with_causal(self.causal);
        if let Some(scale) = self.scale {
            op = op.with_scale(scale)?;
        }
        if let Some(window) = self.window {
            op = op.with_window(window)?;
        }
        if let Some(softcap) = self.softcap {
            op = op.with_softcap(softcap)?;
        }
        if let Some(mask) = self.mask {
            op = op.with_mask(mask.spec())?;
        }
        if let Some(lengths) = self.lengths {
            op = op.with_lengths(lengths.spec())?;
        }
        let inputs = [Some(q), Some(k), Some(v), self.mask, self.lengths];
        Ok((op, Inputs::new(inputs)))
    }
}

/// Attention, in memory that is linear in the tokens. A GPU takes f16, bf16 and f32.
impl Tensor {
    /// `softmax(scale * q k^T) v` for each head, with this tensor as `q`.
    ///
    /// `q` is `[batch, heads, queries, size]`, and `k` and `v` are `[batch, kv heads, keys, size]`.
    /// Neighbouring query heads share a KV head. The size of `v`, which the result has, may differ;
    /// neither may pass 256. A query that sees no key gives zeros.
    ///
    /// ```
    /// use compute_dispatch::{AttentionOptions, DType, Tensor};
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let q = Tensor::zeros(&device, DType::F32, &[1, 1, 2, 8])?;
    /// let k = Tensor::zeros(&device, DType::F32, &[1, 1, 4, 8])?;
    /// let v = Tensor::from_slice(&device, &[1.0, 2.0, 6.0, f32::NAN], &[1, 1, 4, 1])?;
    /// let lengths = Tensor::from_slice(&device, &[3i32], &[1])?;
    /// let y = q.attention(&k, &v, AttentionOptions::new().causal(true).lengths(&lengths))?;
    /// assert_eq!(y.to_vec::<f32>()?, [1.5, 3.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "scaled_dot_product_attention", alias = "flash_attention")]
    pub fn attention(&self, k: &Self, v: &Self, options: AttentionOptions<'_>) -> Result<Self> {
        let y = match (self.shape(), v.shape()) {
            (&[batch, heads, queries, _], &[.., size]) => {
                TensorSpec::contiguous(self.dtype(), &[batch, heads, queries, size])?
            }
            // The descriptor says what is wrong.
            _ => self.new_spec(),
        };
        let (op, inputs) = options.op([self, k, v], y)?;
        self.output_of(op, &inputs, y)
    }

    /// Writes [`Tensor::attention`] into `out`. If that is a transposed view of
    /// `[batch, queries, heads, size]`, the next layer reads its tokens with no copy.
    pub fn attention_into(
        &self,
        k: &Self,
        v: &Self,
        options: AttentionOptions<'_>,
        out: &Self,
    ) -> Result<()> {
        let (op, inputs) = options.op([self, k, v], out.spec())?;
        out.receive(op, &inputs)
    }
}
