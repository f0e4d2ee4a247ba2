//! The epilogue as a kernel of its own, for sums that were made elsewhere.

use compute_core::{DType, Result};

use super::argument::Argument;
use super::product::Product;
use crate::plan::module::{Family, dtype_code};
use crate::plan::{Module, Planner};

const THREADS: u32 = 256;

static FAMILY: Family = Family {
    name: "matmul_finish",
    sources: &[
        include_str!("../../../kernels/activation.hip"),
        include_str!("../../../kernels/matmul.hip"),
        include_str!("../../../kernels/matmul_finish.hip"),
    ],
    parameters: &["DTYPE"],
};

fn module(dtype: DType) -> Module {
    FAMILY.module([dtype_code(dtype)])
}

pub(super) fn modules() -> Vec<Module> {
    DType::FLOATS.iter().copied().map(module).collect()
}

/// Writes `y` from the argument's sums, if it has any.
pub(super) fn from_sums(planner: &mut Planner<'_>, product: &Product, argument: &Argument) {
    if argument.sums != 0 {
        launch(planner, product, argument);
    }
}

/// Multiplies what `y` holds by `scale`, and then applies the bias and the activation.
pub(super) fn in_place(planner: &mut Planner<'_>, product: &Product, scale: f64) -> Result<()> {
    if scale != 1.0 || product.has_bias_or_activation() {
        let mut argument = Argument::whole(&Product {
            alpha: 0.0,
            beta: scale,
            ..*product
        })?;
        argument.parts = 0;
        launch(planner, product, &argument);
    }
    Ok(())
}

fn launch(planner: &mut Planner<'_>, product: &Product, argument: &Argument) {
    let items = product.batch() * product.m * product.n.div_ceil(4);
    let blocks = items.div_ceil(THREADS as usize);
    planner.launch(
        module(product.dtype),
        "matmul_finish",
        blocks,
        THREADS,
        argument,
    );
}
