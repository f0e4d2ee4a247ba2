//! Chooses how a matmul runs. Each way declines what it cannot do, or does slowly, and the tiled
//! kernel takes whatever is left.

/// The kernel in the file of this name, after what all of matmul's kernels share.
macro_rules! family {
    ($name:literal, $parameters:expr) => {
        Family {
            name: $name,
            sources: &[
                include_str!("../../../kernels/activation.hip"),
                include_str!("../../../kernels/matmul.hip"),
                include_str!(concat!("../../../kernels/", $name, ".hip")),
            ],
            parameters: &$parameters,
        }
    };
}

mod argument;
mod finish;
mod mma;
mod product;
mod skinny;
mod split;
mod tiled;
mod vendor;

use compute_core::Result;
use compute_core::op::{Matmul, Precision};
use product::Product;

use super::{Module, Planner};

pub(super) fn supports(_op: &Matmul) -> bool {
    true
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Matmul) -> Result<()> {
    let product = Product::of(planner, op);
    if mma::plan(planner, &product)? || skinny::plan(planner, &product)? {
        return Ok(());
    }
    if op.precision() == Precision::Split && split::plan(planner, &product)? {
        return Ok(());
    }
    if !tiled::is_fastest(&product, planner.gpu()) && vendor::plan(planner, &product)? {
        return Ok(());
    }
    tiled::plan(planner, &product)
}

pub(super) fn sample_modules(architecture: &str) -> Vec<Module> {
    [
        finish::modules(),
        mma::modules(architecture),
        skinny::modules(),
        split::modules(),
        tiled::modules(),
    ]
    .concat()
}
