//! The ops of `Tensor`, one file for each descriptor of `compute_core::op`.

mod attention;
mod binary;
mod cache_write;
mod cast;
mod copy;
mod dequantize;
mod draw;
mod fill;
mod gated;
mod gather;
mod matmul;
mod norm;
mod operands;
mod quantized_matmul;
mod random;
mod reduce;
mod rope;
mod sample;
mod scatter;
mod select;
mod softmax;
mod sort;
mod unary;

pub use attention::AttentionOptions;
pub use dequantize::QuantizedTensor;
pub use draw::Generator;
pub use matmul::MatmulOptions;
pub(crate) use matmul::MatmulSettings;
pub use norm::{AddNorm, NormOptions};
pub use quantized_matmul::QuantizedMatmulOptions;
pub use rope::RopeOptions;
pub use sample::SampleOptions;
pub use softmax::SoftmaxOptions;
pub use sort::{Order, Sorted};
