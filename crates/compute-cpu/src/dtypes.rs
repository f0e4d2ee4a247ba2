//! The dtypes that the kernels know. Core's own lists may grow, so `supports` never relies on them.

use compute_core::DType::{self, BF16, F8E4M3, F16, F32, F64, I16, I32, I64, U8, U32};
use compute_core::op::Operand;

/// Whether it can be moved, filled and cast.
pub(crate) fn is_stored(dtype: DType) -> bool {
    is_number(dtype) || dtype == F8E4M3
}

pub(crate) fn is_float(dtype: DType) -> bool {
    matches!(dtype, F16 | BF16 | F32 | F64)
}

pub(crate) fn is_integer(dtype: DType) -> bool {
    matches!(dtype, U8 | U32 | I16 | I32 | I64)
}

pub(crate) fn is_number(dtype: DType) -> bool {
    is_float(dtype) || is_integer(dtype)
}

pub(crate) fn is_index(dtype: DType) -> bool {
    matches!(dtype, U32 | I32 | I64)
}

/// Whether the operands all have one dtype, of which `is_known` is true.
pub(crate) fn share<const N: usize>(is_known: fn(DType) -> bool, operands: [&Operand; N]) -> bool {
    let dtype = operands[0].dtype();
    is_known(dtype) && operands.iter().all(|operand| operand.dtype() == dtype)
}

/// Whether a weight, bias or mask is absent, or computes in the same type as `data`.
pub(crate) fn suits(parameter: Option<&Operand>, data: &Operand) -> bool {
    parameter.is_none_or(|parameter| match (parameter.dtype(), data.dtype()) {
        (F32, F16 | BF16) => true,
        (own, data) => own == data,
    })
}
