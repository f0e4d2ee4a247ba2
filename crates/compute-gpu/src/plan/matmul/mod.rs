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

#[cfg(test)]
mod tests {
    use compute_core::{DType, TensorSpec};

    use super::*;
    use crate::plan::Command;
    use crate::plan::test_card::{Card, MEMORY};

    /// The dtype that each call of BLAS writes, for a bf16 product.
    fn blas_outputs(architecture: &str, [m, k, n]: [usize; 3], beta: f64) -> Result<Vec<DType>> {
        let [a, b, y] =
            [[m, k], [k, n], [m, n]].map(|shape| TensorSpec::contiguous(DType::BF16, &shape));
        let op = Matmul::new(a?, b?, y?)?.with_beta(beta)?.into();
        let plan = Card::new(architecture).plan(&op, &[MEMORY; 2], &[MEMORY])?;
        let outputs = plan.commands.iter().filter_map(|command| match command {
            Command::Gemm(gemm) => Some(gemm.output),
            _ => None,
        });
        Ok(outputs.collect())
    }

    #[test]
    fn blas_never_adds_beta_times_y_in_16_bits() -> Result<()> {
        for architecture in ["sm_90", "gfx942"] {
            for shape in [[23, 56, 40], [64; 3], [1024; 3], [1, 4096, 4097]] {
                assert_eq!(blas_outputs(architecture, shape, 0.0)?, [DType::BF16]);
                let outputs = blas_outputs(architecture, shape, 1.0)?;
                assert!(!outputs.contains(&DType::BF16), "{architecture} {shape:?}");
            }
        }
        Ok(())
    }
}
