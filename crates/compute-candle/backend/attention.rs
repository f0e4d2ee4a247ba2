//! Fused attention, which stock models do not have.

use compute_dispatch::Tensor as Ours;

use super::convert;
use crate::op::BackpropOp;
use crate::{bail, Device, Result, Storage, Tensor};

/// The rest of [`attention`]. The default sees every key.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct AttentionOptions<'a> {
    settings: compute_dispatch::AttentionOptions<'static>,
    mask: Option<&'a Tensor>,
}

impl<'a> AttentionOptions<'a> {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the scores are multiplied by; by default 1 / sqrt(size).
    pub fn scale(mut self, scale: f64) -> Self {
        self.settings = self.settings.scale(scale);
        self
    }

    /// Hides the keys after each query. The last query stands at the last key.
    pub fn causal(mut self, causal: bool) -> Self {
        self.settings = self.settings.causal(causal);
        self
    }

    /// Hides the keys that are this many places before a query, or more.
    pub fn window(mut self, window: usize) -> Self {
        self.settings = self.settings.window(window);
        self
    }

    /// Makes each score `softcap * tanh(score / softcap)`.
    pub fn softcap(mut self, softcap: f64) -> Self {
        self.settings = self.settings.softcap(softcap);
        self
    }

    /// Added to the scores last, broadcast to `[batch, heads, queries, keys]`.
    pub fn mask(mut self, mask: &'a Tensor) -> Self {
        self.mask = Some(mask);
        self
    }
}

/// `softmax(scale * q k^T + mask) v`, without storing the scores.
///
/// `q` is `[batch, heads, queries, size]`; `k` and `v` are `[batch, kv heads, keys, size]`, and need
/// no repeating where several heads share one. None need be contiguous. Tensors on candle's CPU are
/// computed on the CPU, through copies. It has no gradient, so it refuses tensors that track theirs.
pub fn attention(q: &Tensor, k: &Tensor, v: &Tensor, options: AttentionOptions) -> Result<Tensor> {
    if [q, k, v]
        .into_iter()
        .chain(options.mask)
        .any(Tensor::track_op)
    {
        bail!("fused attention has no gradient; `detach` its operands");
    }
    let mask = options
        .mask
        .map(|mask| ours(mask, q.device()))
        .transpose()?;
    let with = mask
        .as_ref()
        .map_or(options.settings, |mask| options.settings.mask(mask));
    let y = ours(q, q.device())?.attention(&ours(k, q.device())?, &ours(v, q.device())?, with)?;
    let shape = y.shape().to_vec();
    let storage = match q.device() {
        Device::Cuda(device) => Storage::Cuda(device.storage(y)),
        _ => Storage::Cpu(convert::download(&y)?),
    };
    Ok(Tensor::from_storage(
        storage,
        shape,
        BackpropOp::none(),
        false,
    ))
}

fn ours(tensor: &Tensor, device: &Device) -> Result<Ours> {
    if !tensor.device().same_device(device) {
        let (lhs, rhs) = (device.location(), tensor.device().location());
        return Err(crate::Error::DeviceMismatchBinaryOp {
            lhs,
            rhs,
            op: "attention",
        }
        .bt());
    }
    let (storage, layout) = tensor.storage_and_layout();
    match &*storage {
        Storage::Cuda(storage) => storage.view(layout),
        Storage::Cpu(values) => convert::view(
            &convert::upload(&compute_dispatch::device("cpu")?, values)?,
            layout,
        ),
        Storage::Metal(_) => Err(super::unsupported("attention on Metal")),
    }
}
