//! The ops of `Tensor`, one file for each descriptor of `compute_core::op`.

mod binary;
mod cast;
mod copy;
mod draw;
mod fill;
mod gather;
mod matmul;
mod norm;
mod operands;
mod random;
mod reduce;
mod scatter;
mod select;
mod softmax;
mod unary;

pub use draw::Generator;
pub use matmul::MatmulOptions;
pub(crate) use matmul::MatmulSettings;
pub use norm::{AddNorm, NormOptions};
pub use softmax::SoftmaxOptions;
