//! Chooses how a matmul runs. Each way declines what it cannot do, or does slowly, and one of two
//! general kernels takes whatever is left.

/// The kernel in the file of this name, after what all of matmul's kernels share and any `$shared`.
macro_rules! family {
    ($name:literal $(, $shared:literal)*) => {
        Family::new(
            $name,
            &[
                kernel_files!("activation"),
                kernel_files!("matmul"),
                $(kernel_files!($shared),)*
                kernel_files!($name),
            ],
        )
    };
}

mod argument;
pub(super) mod conv;
mod finish;
mod fma;
mod product;
pub(super) mod quantized;
mod shapes;
mod skinny;
mod split;
mod tiles;
mod vendor;

use compute_core::op::{Matmul, Precision, WideningMatmul};
use compute_core::{DType, Result};
use product::Product;

use super::{Module, Planner};
use crate::abilities::Abilities;

pub(super) fn supports(op: &Matmul) -> bool {
    use DType::{BF16, F16, F32, F64};
    use Precision::{Full, Split, Tf32};
    matches!(op.a().dtype(), F16 | BF16 | F32 | F64)
        && matches!(op.precision(), Full | Split | Tf32)
        && argument::activation_code(op.activation()).is_ok()
}

pub(super) fn supports_widening(op: &WideningMatmul) -> bool {
    supports(op.matmul())
}

pub(super) fn plan_widening(planner: &mut Planner<'_>, op: &WideningMatmul) -> Result<()> {
    plan(planner, op.matmul())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Matmul) -> Result<()> {
    plan_product(planner, Product::of(planner, op), op.precision())
}

fn plan_product(planner: &mut Planner<'_>, product: Product, precision: Precision) -> Result<()> {
    if tiles::streams(&product, planner.abilities()) {
        return tiles::plan(planner, &product);
    }
    if skinny::plan(planner, &product)? {
        return Ok(());
    }
    if tiles::is_small(&product, planner.gpu(), planner.abilities()) {
        return match vendor::plan_one_call(planner, &product)? {
            true => Ok(()),
            false => tiles::plan(planner, &product),
        };
    }
    if precision == Precision::Split && split::plan(planner, &product)? {
        return Ok(());
    }
    if !fma::is_fastest(&product, planner.gpu()) && vendor::plan(planner, &product)? {
        return Ok(());
    }
    plan_general(planner, &product)
}

fn plan_general(planner: &mut Planner<'_>, product: &Product) -> Result<()> {
    if product.dtype.is_half() {
        tiles::plan(planner, product)
    } else {
        fma::plan(planner, product)
    }
}

pub(super) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    [
        finish::modules(),
        tiles::modules(abilities),
        skinny::modules(),
        split::modules(),
        fma::modules(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use compute_core::TensorSpec;

    use super::*;
    use crate::abilities::TileUnit;
    use crate::plan::Command;
    use crate::plan::test_card::{Card, MEMORY};

    /// The dtype that each call of BLAS writes, for a bf16 product.
    fn blas_outputs(unit: TileUnit, [m, k, n]: [usize; 3], beta: f64) -> Result<Vec<DType>> {
        let [a, b, y] =
            [[m, k], [k, n], [m, n]].map(|shape| TensorSpec::contiguous(DType::BF16, &shape));
        let op = Matmul::new(a?, b?, y?)?.with_beta(beta)?.into();
        let plan = Card::new(unit).plan(&op, &[MEMORY; 2], &[MEMORY])?;
        let outputs = plan.commands.iter().filter_map(|command| match command {
            Command::Gemm(gemm) => Some(gemm.output),
            _ => None,
        });
        Ok(outputs.collect())
    }

    #[test]
    fn blas_never_adds_beta_times_y_in_16_bits() -> Result<()> {
        for unit in [TileUnit::Mma, TileUnit::Mfma, TileUnit::Fma] {
            for shape in [[43, 56, 40], [64; 3], [1024; 3], [1, 4096, 4097]] {
                assert_eq!(blas_outputs(unit, shape, 0.0)?, [DType::BF16]);
                let outputs = blas_outputs(unit, shape, 1.0)?;
                assert!(!outputs.contains(&DType::BF16), "{unit:?} {shape:?}");
            }
        }
        Ok(())
    }
}
