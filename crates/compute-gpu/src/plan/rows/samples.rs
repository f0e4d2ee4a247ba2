//! The row kernels that stand for all the others.

use compute_core::DType;

use super::{Alignment, Class, Limits, Parameters, Sharing};
use crate::abilities::Abilities;
use crate::plan::Module;
use crate::plan::module::Family;

/// Modules of `family` for every dtype, among them the classes that need the most registers.
pub(in crate::plan) fn sample_modules(
    family: &'static Family<Parameters>,
    is_norm: bool,
    abilities: &Abilities,
) -> Vec<Module> {
    use DType::{BF16, F16, F32, F64};
    // The dtypes, whether it is ragged and shifted, whether it has a second input, and the width.
    let samples = [
        (F32, F32, false, false, 768),
        (F32, F32, false, false, 32768),
        (F32, F32, true, false, 32767),
        (F32, F32, true, true, 100_001),
        (F16, F16, true, false, 65),
        (F16, F32, true, true, 32767),
        (BF16, BF16, false, true, 4096),
        (BF16, BF16, true, false, 65535),
        (BF16, F32, true, false, 100_001),
        (F64, F64, true, true, 1001),
    ];
    let module = |(dtype, parameter_dtype, uneven, second_input, width)| {
        let alignment = Alignment {
            ragged: uneven,
            shifted: uneven,
        };
        let class = Class {
            family,
            dtype,
            parameter_dtype,
            alignment,
            second_input,
            is_norm,
        };
        Sharing::new(&class, &Limits::of_one_unit(abilities), width).module(&class)
    };
    samples.map(module).into()
}
