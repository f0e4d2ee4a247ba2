//! Quantised weights. A product's shape is MxKxN.

use compute_core::op::{ActivationRounding, BlockFormat, Dequantize, QuantizedMatmul, philox};
use compute_core::{DType, Op, Result, TensorSpec, f16};

use super::workload::{Request, Sliced, Workload};

/// For each format: its product, that with `_bits16` and `_bits8` rounding, and `_dequantize`.
macro_rules! workloads {
    ($($name:literal = $format:ident),*) => {
        &[$(
            workloads!(@product $name, $format, None),
            workloads!(@product concat!($name, "_bits16"), $format, Bits16),
            workloads!(@product concat!($name, "_bits8"), $format, Bits8),
            Workload {
                name: concat!($name, "_dequantize"),
                ranks: &[2],
                gpu_shape: &[14336, 4096],
                cpu_shape: &[512, 768],
                build: |request| dequantize(request, BlockFormat::$format),
                ..workloads!(@product $name, $format, None)
            },
        )*]
    };
    (@product $name:expr, $format:ident, $rounding:ident) => {
        Workload {
            name: $name,
            by_default: false,
            ranks: &[3],
            sliced: Sliced::First(1),
            gpu_shape: &[1, 4096, 14336],
            cpu_shape: &[1, 1536, 576],
            build: |request| product(request, BlockFormat::$format, ActivationRounding::$rounding),
        }
    };
}

pub const WORKLOADS: &[Workload] = workloads!(
    "q4_0" = Q4_0,
    "q4_1" = Q4_1,
    "q5_0" = Q5_0,
    "q5_1" = Q5_1,
    "q8_0" = Q8_0,
    "q2_k" = Q2K,
    "q3_k" = Q3K,
    "q4_k" = Q4K,
    "q5_k" = Q5K,
    "q6_k" = Q6K
);

fn blocks(format: BlockFormat, n: usize, k: usize) -> Result<TensorSpec> {
    TensorSpec::contiguous(DType::U8, &[n, format.row_bytes(k)?])
}

fn product(request: &Request<'_>, format: BlockFormat, rounding: ActivationRounding) -> Result<Op> {
    let (m, k, n) = (request.shape[0], request.shape[1], request.shape[2]);
    let (a, y) = (request.input(&[m, k])?, request.output(&[m, n])?);
    let op = QuantizedMatmul::new(format, a, blocks(format, n, k)?, y)?;
    Ok(op.with_rounding(rounding).into())
}

fn dequantize(request: &Request<'_>, format: BlockFormat) -> Result<Op> {
    let w = blocks(format, request.shape[0], request.shape[1])?;
    Ok(Dequantize::new(format, w, request.output(request.shape)?)?.into())
}

/// The format of the blocks that `op` reads, if any.
pub fn format_of(op: &Op) -> Option<BlockFormat> {
    match op {
        Op::Dequantize(op) => Some(op.format()),
        Op::QuantizedMatmul(op) => Some(op.format()),
        _ => None,
    }
}

/// A prime number of blocks with random codes, and scales as small as a model's. Weights repeat them.
pub fn random_blocks(format: BlockFormat) -> Vec<u8> {
    let bytes = (0..).flat_map(|block| philox(0, block).map(u32::to_le_bytes).concat());
    let mut bytes: Vec<u8> = bytes.take(4099 * format.block_bytes()).collect();
    for block in bytes.chunks_mut(format.block_bytes()) {
        for &offset in format.scale_offsets() {
            let scale = f16::from_f32((256.0 + f32::from(block[offset])) / 1048576.0);
            block[offset..][..2].copy_from_slice(&scale.to_le_bytes());
        }
    }
    bytes
}
