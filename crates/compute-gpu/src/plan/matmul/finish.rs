//! The epilogue as a kernel of its own, for sums that were made elsewhere.

use compute_core::{DType, Result};

use super::argument::Argument;
use super::product::Product;
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

const THREADS: u32 = 256;
const MOST_ROWS: usize = 4;

/// What a compute unit holds at once. With fewer items than that, each gets a thread of its own.
const THREADS_PER_UNIT: usize = 2048;

parameters! {
    struct Parameters { dtype: DType, output_dtype: DType }
}

static FAMILY: Family<Parameters> = family!("matmul_finish");

fn module(dtype: DType, output_dtype: DType) -> Module {
    FAMILY.module(Parameters {
        dtype,
        output_dtype,
    })
}

pub(super) fn modules() -> Vec<Module> {
    let same = DType::FLOATS.iter().map(|&dtype| module(dtype, dtype));
    same.chain([module(DType::BF16, DType::F32)]).collect()
}

/// Writes `y` from the argument's sums, if it has any.
pub(super) fn from_sums(planner: &mut Planner<'_>, product: &Product, argument: &Argument) {
    if argument.sums != 0 {
        launch(planner, product, argument);
    }
}

/// Multiplies what an f32 or f64 `y` holds by `alpha`, and then applies the bias and the activation.
pub(super) fn in_place(planner: &mut Planner<'_>, product: &Product, alpha: f64) -> Result<()> {
    if alpha != 1.0 || product.has_bias_or_activation() {
        let mut argument = Argument::whole(&Product {
            alpha,
            beta: 0.0,
            ..*product
        })?;
        argument.parts = 0;
        launch(planner, product, &argument);
    }
    Ok(())
}

fn launch(planner: &mut Planner<'_>, product: &Product, argument: &Argument) {
    let per_band = product.batch() * product.n.div_ceil(4);
    let fills_the_card =
        per_band * product.m >= THREADS_PER_UNIT * planner.gpu().compute_units as usize;
    let rows = if fills_the_card && argument.parts <= 1 {
        MOST_ROWS
    } else {
        1
    };
    let bands = product.m.div_ceil(rows);
    let blocks = (per_band * bands).div_ceil(THREADS as usize);
    let kernel = (module(product.dtype, product.output), "matmul_finish");
    argument.launch(
        planner,
        kernel,
        blocks,
        (THREADS, 0),
        [rows as u64, bands as u64],
    );
}
