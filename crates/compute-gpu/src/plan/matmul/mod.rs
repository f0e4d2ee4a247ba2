//! Chooses how a matmul runs: on a skinny kernel, on the vendor's BLAS, or on the tiled kernel,
//! which takes whatever the others do not.

mod argument;
mod finish;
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
    if skinny::plan(planner, &product)? {
        return Ok(());
    }
    if op.precision() == Precision::Split && split::plan(planner, &product)? {
        return Ok(());
    }
    if vendor::plan(planner, &product)? {
        return Ok(());
    }
    tiled::plan(planner, &product)
}

pub(super) fn sample_modules(_architecture: &str) -> Vec<Module> {
    [
        finish::modules(),
        skinny::modules(),
        split::modules(),
        tiled::modules(),
    ]
    .concat()
}
