//! Ops as data. Each descriptor is checked when it is built, and cannot be changed afterwards.
//!
//! A constructor takes its inputs first and its outputs last, broadcasts the inputs where the op
//! allows it, and fails with [`Error::Shape`](crate::Error::Shape),
//! [`Error::DType`](crate::Error::DType), [`Error::Overlap`](crate::Error::Overlap),
//! [`Error::TooLarge`](crate::Error::TooLarge), [`Error::InvalidArgument`](crate::Error::InvalidArgument)
//! or, for an empty table, [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange). Numeric options are
//! rounded to f32 unless the data is f64, so that every backend sees the same values.

mod attention;
mod binary;
mod block_format;
mod block_weight;
mod cache_write;
mod cast;
mod compare;
mod conv;
mod conv_pass;
mod copy;
mod cumsum;
mod custom;
mod dequantize;
mod describe;
mod draw;
mod fill;
mod function;
mod gated;
mod gather;
mod gather_along;
mod integer_binary;
mod matmul;
mod matmul_sizes;
mod norm;
mod operand;
mod pool;
mod quantized_matmul;
mod random;
mod recipe;
mod reduce;
mod reduce_axes;
mod rope;
mod sample;
mod scatter;
mod scatter_along;
mod select;
mod softmax;
mod sort;
mod unary;
mod upsample;
mod widening_matmul;
mod window;

use std::fmt;

pub use attention::Attention;
pub use binary::{Binary, BinaryInPlace};
pub use block_format::BlockFormat;
#[doc(hidden)]
pub use block_weight::BlockWeight;
pub use cache_write::CacheWrite;
pub use cast::Cast;
pub use compare::{Compare, Comparison};
pub use conv::Conv;
pub use copy::StridedCopy;
pub use cumsum::Cumsum;
pub use custom::Custom;
pub use dequantize::Dequantize;
#[doc(hidden)]
pub use describe::Axis;
use describe::Describe;
pub(crate) use describe::Work;
pub use draw::Draw;
pub use fill::Fill;
pub use function::{BinaryFunction, GeluForm, UnaryFunction};
#[doc(hidden)]
pub use function::{BinaryKind, UnaryKind};
pub use gated::Gated;
pub use gather::Gather;
pub use gather_along::GatherAlong;
pub use integer_binary::IntegerBinary;
pub use matmul::{Activation, Matmul, Precision};
pub use norm::{Norm, NormKind};
pub use operand::Operand;
use operand::Operands;
pub use pool::{Pool, Pooling};
pub use quantized_matmul::{ActivationRounding, QuantizedMatmul};
pub use random::{Distribution, Random, UniformRange, philox};
pub(crate) use recipe::{Place, Recipe};
pub use reduce::{Reduce, Reduction};
pub use reduce_axes::ReduceAxes;
pub use rope::Rope;
pub use sample::Sample;
pub use scatter::Scatter;
pub use scatter_along::ScatterAlong;
pub use select::Select;
pub use softmax::Softmax;
pub use sort::Sort;
#[doc(hidden)]
pub use sort::SortKeys;
pub use unary::{Unary, UnaryInPlace};
pub use upsample::{Interpolation, Upsample};
pub use widening_matmul::WideningMatmul;
pub use window::Window;
#[doc(hidden)]
pub use {conv_pass::ConvPass, upsample::Stretch, window::Sweep, window::planar};

use crate::{Layout, Result};

/// A row is a variant with its descriptor, and the field that has the operands if it wraps another.
macro_rules! ops {
    ($($(#[$doc:meta])* $variant:ident($descriptor:ident) $(in $inner:ident)?,)*) => {
        /// One computation, with the dtypes and layouts of its operands but not their data.
        ///
        /// Variants will be added, here and in the enums of options. An option that changes
        /// results always arrives as a new variant, so a backend that refuses what it does not
        /// know stays correct.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Op {
            $($(#[$doc])* $variant($descriptor),)*
        }

        impl Op {
            /// The name of every variant, for tools that must cover them all.
            #[doc(hidden)]
            pub const VARIANTS: &[&str] = &[$(stringify!($variant)),*];

            /// This op's entry in [`Op::VARIANTS`].
            #[doc(hidden)]
            pub fn variant(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($variant),)*
                }
            }

            /// Whether what output `slot` held before has a part in what it holds after.
            #[doc(hidden)]
            #[inline]
            pub fn reads_output(&self, slot: usize) -> bool {
                match self {
                    $(Self::$variant(op) => op.reads_output(slot),)*
                }
            }

            /// What `axis` of the operand of this name is.
            #[doc(hidden)]
            pub fn axis(&self, operand: &str, axis: usize) -> Axis {
                match self {
                    $(Self::$variant(op) => Describe::axis(op, operand, axis),)*
                }
            }

            #[inline]
            pub(crate) fn work(&self) -> Work {
                match self {
                    $(Self::$variant(op) => op.work(),)*
                }
            }

            pub(crate) fn decomposition(&self) -> Option<Result<Recipe>> {
                match self {
                    $(Self::$variant(op) => op.decomposition(),)*
                }
            }

            #[inline]
            fn operands(&self) -> &Operands {
                match self {
                    $(Self::$variant(op) => &op$(.$inner)?.operands,)*
                }
            }

            fn operands_mut(&mut self) -> &mut Operands {
                match self {
                    $(Self::$variant(op) => &mut op$(.$inner)?.operands,)*
                }
            }
        }

        $(from_descriptor!($variant($descriptor));)*
    };
}

macro_rules! from_descriptor {
    (Matmul(Matmul)) => {
        impl From<Matmul> for Op {
            #[inline]
            fn from(matmul: Matmul) -> Self {
                if matmul.widens() {
                    Self::WideningMatmul(WideningMatmul { matmul })
                } else {
                    Self::Matmul(matmul)
                }
            }
        }
    };
    ($variant:ident($descriptor:ident)) => {
        impl From<$descriptor> for Op {
            fn from(op: $descriptor) -> Self {
                Self::$variant(op)
            }
        }
    };
}

ops! {
    /// A strided copy: the one op that every backend has.
    Copy(StridedCopy),
    /// A change of dtype.
    Cast(Cast),
    /// One value everywhere.
    Fill(Fill),
    /// Uniform or normal random numbers.
    Random(Random),
    /// A function of each element, such as GELU.
    Unary(Unary),
    /// The same in place. A backend that lacks it gets a copy and [`Op::Unary`].
    UnaryInPlace(UnaryInPlace),
    /// Arithmetic on pairs of elements.
    Binary(Binary),
    /// The same in place. A backend that lacks it gets a copy and [`Op::Binary`].
    BinaryInPlace(BinaryInPlace),
    /// A choice between two tensors, element by element.
    Select(Select),
    /// LayerNorm or RMSNorm, with or without a residual add.
    Norm(Norm),
    /// Softmax, with scale and masks.
    Softmax(Softmax),
    /// A sum, mean, extreme or its index, along one axis of floats.
    Reduce(Reduce),
    /// Rows read from a table.
    Gather(Gather),
    /// Rows written into a table.
    Scatter(Scatter),
    /// A batched matrix product, with bias and activation.
    Matmul(Matmul),
    /// Work that only one backend understands, such as a user's kernel.
    Custom(Custom),
    /// A matrix product of f16 or bf16 with an f32 result. A backend that lacks it gets
    /// [`Op::Cast`] and an f32 [`Op::Matmul`].
    WideningMatmul(WideningMatmul) in matmul,
    /// Random numbers from a state on the device, which they advance.
    Draw(Draw),
    /// Attention, with grouped heads, masks and lengths.
    Attention(Attention),
    /// Rotary position embedding, also in place.
    Rope(Rope),
    /// An activation times a second tensor. A backend that lacks it gets the two apart.
    Gated(Gated),
    /// Tokens written into a KV cache, but for padding.
    CacheWrite(CacheWrite),
    /// Quantised weights as floats.
    Dequantize(Dequantize),
    /// A product with quantised weights. A backend that lacks it gets [`Op::Dequantize`] and a
    /// matmul.
    QuantizedMatmul(QuantizedMatmul),
    /// A stable sort along an axis, or its first k elements, with their indices.
    Sort(Sort),
    /// A choice from each row of logits, by a number that was drawn.
    Sample(Sample),
    /// Arithmetic on pairs of integers.
    IntegerBinary(IntegerBinary),
    /// A comparison of pairs of elements.
    Compare(Compare),
    /// A reduction of integers, or over several axes. For floats, a backend that lacks it gets a
    /// copy and [`Op::Reduce`].
    ReduceAxes(ReduceAxes),
    /// Elements or slices, read by their indices along an axis.
    GatherAlong(GatherAlong),
    /// Elements or slices, written or added at their indices along an axis.
    ScatterAlong(ScatterAlong),
    /// Running sums along an axis.
    Cumsum(Cumsum),
    /// A convolution or its transpose, with bias and activation.
    Conv(Conv),
    /// The largest or the mean of each window.
    Pool(Pool),
    /// Images or signals at another size.
    Upsample(Upsample),
}

impl Op {
    /// What it computes, such as `gelu_erf`, `layer_norm` or `matmul`.
    pub fn name(&self) -> &'static str {
        self.operands().op()
    }

    /// The operands that are only read, in the order that the descriptor documents.
    #[inline]
    pub fn inputs(&self) -> &[Operand] {
        self.operands().inputs()
    }

    /// The operands that are written.
    #[inline]
    pub fn outputs(&self) -> &[Operand] {
        self.operands().outputs()
    }

    /// Whether what the outputs held before has a part in what they hold after.
    pub fn reads_outputs(&self) -> bool {
        (0..self.outputs().len()).any(|slot| self.reads_output(slot))
    }

    /// The inputs, then the outputs.
    pub(crate) fn all_operands(&self) -> &[Operand] {
        self.operands().all()
    }

    /// Changes the layout, never the shape, of one of [`Op::all_operands`].
    pub(crate) fn with_layout(&self, index: usize, layout: Layout) -> Self {
        let mut changed = self.clone();
        changed.operands_mut().all_mut()[index].set_layout(layout);
        changed
    }

    pub(crate) fn with_contiguous_operands(&self) -> Self {
        let mut changed = self.clone();
        for operand in changed.operands_mut().all_mut() {
            operand.set_layout(operand.layout().to_contiguous());
        }
        changed
    }

    /// Keeps `len` steps of an [`Axis::Independent`] label, from `start` on.
    pub(crate) fn narrowed(&self, label: usize, start: usize, len: usize) -> Result<Self> {
        let mut changed = self.clone();
        for operand in changed.operands_mut().all_mut() {
            for axis in 0..operand.shape().len() {
                let meaning = self.axis(operand.name(), axis);
                if meaning.label() == Some(label) {
                    let step = meaning.step();
                    operand.set_layout(operand.layout().narrow(axis, start * step, len * step)?);
                }
            }
        }
        Ok(changed)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |operands: &[Operand]| {
            let each = operands
                .iter()
                .map(|operand| format!("{}: {}", operand.name(), **operand));
            each.collect::<Vec<_>>().join(", ")
        };
        write!(
            f,
            "{}({}) -> ({})",
            self.name(),
            list(self.inputs()),
            list(self.outputs())
        )
    }
}
