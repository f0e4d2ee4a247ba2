//! The ops of a language model's layer. Their tokens' indices count up from 0.

use compute_core::op::{Activation, Attention, CacheWrite, Gated, GeluForm, Rope};
use compute_core::{DType, Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

pub const WORKLOADS: &[Workload] = &[
    attention("attention", |request| attend(request, false)),
    attention("causal_attention", |request| attend(request, true)),
    heads("rope", rope),
    heads("cache_write", cache_write),
    halves("swiglu", |request| gated(request, Activation::Silu)),
    halves("geglu", |request| {
        gated(request, Activation::Gelu(GeluForm::Tanh))
    }),
];

type Build = fn(&Request<'_>) -> Result<Op>;

/// The shape is all the batch's KV heads, the query heads of each, queries, keys and size.
const fn attention(name: &'static str, build: Build) -> Workload {
    Workload {
        name,
        by_default: false,
        ranks: &[5],
        sliced: Sliced::First(3),
        gpu_shape: &[8, 4, 1024, 1024, 128],
        cpu_shape: &[4, 4, 256, 256, 64],
        build,
    }
}

/// The shape is batch, tokens, heads and size, as a projection gives them.
const fn heads(name: &'static str, build: Build) -> Workload {
    Workload {
        name,
        by_default: false,
        ranks: &[4],
        sliced: Sliced::First(1),
        gpu_shape: &[4, 2048, 40, 128],
        cpu_shape: &[1, 512, 12, 64],
        build,
    }
}

/// The shape is that of the result, and each input is half of a row twice as wide.
const fn halves(name: &'static str, build: Build) -> Workload {
    Workload {
        name,
        by_default: false,
        ranks: &[2],
        sliced: Sliced::First(1),
        gpu_shape: &[8192, 14336],
        cpu_shape: &[512, 768],
        build,
    }
}

fn attend(request: &Request<'_>, causal: bool) -> Result<Op> {
    let [kv_heads, group, queries, keys, size] = [0, 1, 2, 3, 4].map(|axis| request.shape[axis]);
    let shape = [kv_heads, group, queries, size];
    let (q, kv) = (
        request.input(&shape)?,
        request.input(&[kv_heads, 1, keys, size])?,
    );
    let op = Attention::new(q, kv, kv, request.output(&shape)?)?;
    Ok(op.with_causal(causal).into())
}

/// The multiplications and additions of a prompt. One query's speed is that of memory.
pub fn operations(op: &Attention) -> Option<f64> {
    let visible = (0..op.queries()).map(|query| op.visible_keys(query, op.keys()).len());
    let per_key = 2 * op.batch() * op.heads() * (op.head_size() + op.value_size());
    (op.queries() > 1).then(|| visible.sum::<usize>() as f64 * per_key as f64)
}

/// As `[batch, heads, tokens, size]`.
fn by_head(stored: TensorSpec) -> Result<TensorSpec> {
    Ok(TensorSpec::new(
        stored.dtype(),
        stored.layout().transpose(1, 2)?,
    ))
}

fn rope(request: &Request<'_>) -> Result<Op> {
    let (tokens, size) = (request.shape[1], request.shape[3]);
    let dtype = if request.dtype.is_half() {
        DType::F32
    } else {
        request.dtype
    };
    let table = TensorSpec::contiguous(dtype, &[tokens, size / 2])?;
    let (x, y) = (
        request.input(request.shape)?,
        request.output(request.shape)?,
    );
    let positions = TensorSpec::contiguous(DType::I32, &[tokens])?;
    Ok(Rope::new(by_head(x)?, table, table, positions, by_head(y)?)?.into())
}

fn cache_write(request: &Request<'_>) -> Result<Op> {
    let x = by_head(request.input(request.shape)?)?;
    let slots = TensorSpec::contiguous(DType::I32, &request.shape[1..2])?;
    Ok(CacheWrite::new(x, slots, request.output(x.shape())?)?.into())
}

fn gated(request: &Request<'_>, activation: Activation) -> Result<Op> {
    let (rows, width) = (request.shape[0], request.shape[1]);
    let both = request.input(&[rows, width.saturating_mul(2)])?;
    let half = |start| {
        let layout = both.layout().narrow(1, start, width);
        layout.map(|layout| TensorSpec::new(request.dtype, layout))
    };
    Ok(Gated::new(
        activation,
        half(0)?,
        half(width)?,
        request.output(request.shape)?,
    )?
    .into())
}
