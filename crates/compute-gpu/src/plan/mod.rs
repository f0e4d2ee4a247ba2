//! Launch plans: from an op and its addresses to commands for the stream. No driver is called.

/// The sources of these names in `kernels/`, one after another.
macro_rules! kernel_files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name, ".hip"))),*)
    };
}

mod attention;
mod binary;
mod brick;
mod brick_rows;
mod cache_write;
mod cast;
mod compare;
mod copy;
mod cumsum;
mod dequantize;
mod divisor;
mod draw;
mod elementwise;
mod fused;
mod gated;
mod gather;
mod gather_along;
mod gemm;
mod heads;
mod indices;
mod matmul;
mod module;
mod nest;
mod norm;
mod planes;
mod planner;
mod pool;
mod random;
mod reduce;
mod reduce_bricks;
mod reduce_columns;
mod rope;
mod rows;
mod sample;
mod scatter_along;
mod scatter_cells;
mod select;
mod softmax;
mod sort;
#[cfg(test)]
mod test_card;
mod unary;
mod upsample;

use compute_core::{Op, Result};
pub(crate) use fused::{Fused, Step};
pub(crate) use gemm::plan_gemm;
use matmul::{conv, quantized};
pub(crate) use module::{Module, PRELUDE};
use planner::Planner;
pub(crate) use planner::{Command, Plan, Region, Resources};

use crate::abilities::Abilities;

/// A row names a module's `supports` and `plan`, and its sample modules unless another row has.
macro_rules! families {
    ($($variant:ident => $module:ident::{$supports:ident, $plan:ident $(, $samples:ident)?},)*) => {
        /// Whether [`plan`] takes this op. It takes all that it knows once their operands are
        /// contiguous.
        pub(crate) fn supports(op: &Op) -> bool {
            match op {
                $(Op::$variant(op) => $module::$supports(op),)*
                _ => false,
            }
        }

        fn plan_op(planner: &mut Planner<'_>, op: &Op) -> Result<()> {
            match op {
                $(Op::$variant(op) => $module::$plan(planner, op),)*
                _ => Err(planner.unsupported(op.name())),
            }
        }

        /// Modules that between them cover every family, dtype and kind of specialisation.
        pub(crate) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
            let mut modules = vec![fused::sample_module()];
            $($(modules.extend($module::$samples(abilities));)?)*
            modules
        }
    };
}

families! {
    Attention => attention::{supports, plan, sample_modules},
    Binary => binary::{supports, plan, sample_modules},
    BinaryInPlace => binary::{supports_in_place, plan_in_place},
    CacheWrite => cache_write::{supports, plan, sample_modules},
    Cast => cast::{supports, plan, sample_modules},
    Compare => compare::{supports, plan, sample_modules},
    Conv => conv::{supports, plan, sample_modules},
    Copy => copy::{supports, plan, sample_modules},
    Cumsum => cumsum::{supports, plan, sample_modules},
    Dequantize => dequantize::{supports, plan, sample_modules},
    Draw => draw::{supports, plan},
    Fill => copy::{supports_fill, plan_fill},
    Gated => gated::{supports, plan, sample_modules},
    Gather => gather::{supports, plan, sample_modules},
    GatherAlong => gather_along::{supports, plan, sample_modules},
    IntegerBinary => binary::{supports_integers, plan_integers},
    Matmul => matmul::{supports, plan, sample_modules},
    Norm => norm::{supports, plan, sample_modules},
    Pool => pool::{supports, plan, sample_modules},
    QuantizedMatmul => quantized::{supports, plan, sample_modules},
    Random => random::{supports, plan, sample_modules},
    Reduce => reduce::{supports, plan, sample_modules},
    ReduceAxes => reduce::{supports_axes, plan_axes},
    Rope => rope::{supports, plan, sample_modules},
    Sample => sample::{supports, plan, sample_modules},
    Scatter => gather::{supports_scatter, plan_scatter},
    ScatterAlong => scatter_along::{supports, plan, sample_modules},
    Select => select::{supports, plan, sample_modules},
    Softmax => softmax::{supports, plan, sample_modules},
    Sort => sort::{supports, plan, sample_modules},
    Unary => unary::{supports, plan, sample_modules},
    UnaryInPlace => unary::{supports_in_place, plan_in_place},
    Upsample => upsample::{supports, plan},
    WideningMatmul => matmul::{supports_widening, plan_widening},
}

/// Whether an output may have the very elements of an input: each is read, once, by the block that
/// then writes it.
pub(crate) fn runs_in_place(op: &Op) -> bool {
    let is_one_segment = || op.outputs()[0].shape().last() <= Some(&rows::WIDEST_IN_PLACE);
    match op {
        Op::Binary(_) | Op::BinaryInPlace(_) | Op::Cast(_) | Op::Compare(_) | Op::Gated(_) => true,
        Op::IntegerBinary(_) | Op::Select(_) | Op::Unary(_) => true,
        Op::Norm(_) | Op::Softmax(_) => is_one_segment(),
        _ => false,
    }
}

/// Adds to `plan` the commands that run a supported op on these buffers.
pub(crate) fn plan(
    op: &Op,
    inputs: &[Region],
    outputs: &[Region],
    resources: &mut dyn Resources,
    plan: &mut Plan,
) -> Result<()> {
    let mut planner = Planner {
        resources,
        inputs,
        outputs,
        plan,
    };
    plan_op(&mut planner, op)
}
