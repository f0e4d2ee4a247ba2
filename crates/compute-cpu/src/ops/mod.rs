//! One module for each op, named as in core. Each has a `supports`, which lists the dtypes and
//! options that its kernels know and so refuses any that core adds later, and a `run`, which takes
//! every layout as it is, except quantised blocks whose bytes are not neighbours.

mod attention;
mod binary;
mod cache_write;
mod cast;
mod columns;
mod compare;
mod conv;
mod copy;
mod cumsum;
mod dequantize;
mod draw;
mod elementwise;
mod fill;
mod gated;
mod gather;
mod gather_along;
mod indices;
mod integer_binary;
mod lines;
mod matmul;
mod norm;
mod planes;
mod pool;
mod quantized_matmul;
mod random;
mod reduce;
mod rope;
mod sample;
mod scatter;
mod scatter_along;
mod select;
mod softmax;
mod sort;
mod unary;
mod upsample;

use compute_core::{Op, Result};

use crate::error::unsupported;
use crate::simd::Isa;
use crate::view::Call;

macro_rules! families {
    ($($variant:ident => $module:ident::{$supports:ident, $run:ident},)*) => {
        pub(crate) fn supports(op: &Op) -> bool {
            match op {
                $(Op::$variant(op) => $module::$supports(op),)*
                _ => false,
            }
        }

        pub(crate) fn run(isa: Isa, call: &mut Call<'_>) -> Result<()> {
            match call.op() {
                $(Op::$variant(op) => $module::$run(isa, op, call),)*
                other => Err(unsupported(other)),
            }
        }
    };
}

families! {
    Attention => attention::{supports, run},
    Binary => binary::{supports, run},
    BinaryInPlace => binary::{supports_in_place, run_in_place},
    CacheWrite => cache_write::{supports, run},
    Cast => cast::{supports, run},
    Compare => compare::{supports, run},
    Conv => conv::{supports, run},
    Copy => copy::{supports, run},
    Cumsum => cumsum::{supports, run},
    Dequantize => dequantize::{supports, run},
    Draw => draw::{supports, run},
    Fill => fill::{supports, run},
    Gated => gated::{supports, run},
    Gather => gather::{supports, run},
    GatherAlong => gather_along::{supports, run},
    IntegerBinary => integer_binary::{supports, run},
    Matmul => matmul::{supports, run},
    Norm => norm::{supports, run},
    Pool => pool::{supports, run},
    QuantizedMatmul => quantized_matmul::{supports, run},
    Random => random::{supports, run},
    Reduce => reduce::{supports, run},
    ReduceAxes => reduce::{supports_axes, run_axes},
    Rope => rope::{supports, run},
    Sample => sample::{supports, run},
    Scatter => scatter::{supports, run},
    ScatterAlong => scatter_along::{supports, run},
    Select => select::{supports, run},
    Softmax => softmax::{supports, run},
    Sort => sort::{supports, run},
    Unary => unary::{supports, run},
    UnaryInPlace => unary::{supports_in_place, run_in_place},
    Upsample => upsample::{supports, run},
    WideningMatmul => matmul::{supports_widening, run_widening},
}
