//! candle's functions of one and two elements.

use compute_dispatch::{DType, GeluForm, Tensor};

use super::{convert, unsupported};
use crate::op::CmpOp;
use crate::Result;

fn like(x: &Tensor, value: f64) -> Result<Tensor> {
    Ok(Tensor::full(x.device(), x.dtype(), &[], value)?)
}

/// From one integer to another, candle keeps the low bits, where we would saturate.
pub(super) fn cast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    if !(x.dtype().is_integer() && dtype.is_integer()) || dtype == x.dtype() || dtype == DType::I64
    {
        return Ok(x.cast(dtype)?);
    }
    let (wide, parts) = (
        x.cast(DType::I64)?.contiguous()?,
        DType::I64.size() / dtype.size(),
    );
    let low = convert::strided(
        &wide,
        dtype,
        wide.layout().offset() * parts,
        &[wide.len()],
        &[parts],
    )?;
    Ok(low.copy()?)
}

pub(super) fn affine(x: &Tensor, scale: f64, shift: f64) -> Result<Tensor> {
    if !x.dtype().is_integer() && (scale as f32).is_finite() && (shift as f32).is_finite() {
        return Ok(x.affine(scale, shift)?);
    }
    Ok(x.mul(&like(x, scale)?)?.add(&like(x, shift)?)?)
}

pub(super) fn unary(name: &str, x: &Tensor) -> Result<Tensor> {
    let is_integer = x.dtype().is_integer();
    Ok(match name {
        "sqr" => x.mul(x),
        // Unlike ours, it is 0 for NaN.
        "sign" => x
            .greater(0)?
            .cast(x.dtype())?
            .sub(&x.less(0)?.cast(x.dtype())?),
        "abs" if matches!(x.dtype(), DType::U8 | DType::U32) => x.copy(),
        "abs" if is_integer => x.maximum(like(x, 0.0)?.sub(x)),
        "neg" if is_integer => like(x, 0.0)?.sub(x),
        "relu" if is_integer => x.maximum(0),
        "ceil" | "floor" | "round" if is_integer => x.copy(),
        "abs" => x.abs(),
        "ceil" => x.ceil(),
        "cos" => x.cos(),
        "erf" => x.erf(),
        "exp" => x.exp(),
        "floor" => x.floor(),
        "gelu" => x.gelu(GeluForm::Tanh),
        "gelu_erf" => x.gelu(GeluForm::Erf),
        "log" => x.log(),
        "neg" => x.neg(),
        "recip" => x.recip(),
        "relu" => x.relu(),
        "round" => x.round_away(),
        "silu" => x.silu(),
        "sin" => x.sin(),
        "sqrt" => x.sqrt(),
        "tanh" => x.tanh(),
        _ => return Err(unsupported(format!("the function {name}"))),
    }?)
}

pub(super) fn binary(name: &str, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    Ok(match name {
        "add" => a.add(b),
        "sub" => a.sub(b),
        "mul" => a.mul(b),
        "div" => a.div(b),
        "minimum" => a.minimum(b),
        "maximum" => a.maximum(b),
        _ => return Err(unsupported(format!("the function {name}"))),
    }?)
}

pub(super) fn compare(op: CmpOp, a: &Tensor, b: Tensor) -> Result<Tensor> {
    Ok(match op {
        CmpOp::Eq => a.equal(b),
        CmpOp::Ne => a.not_equal(b),
        CmpOp::Lt => a.less(b),
        CmpOp::Le => a.less_equal(b),
        CmpOp::Gt => a.greater(b),
        CmpOp::Ge => a.greater_equal(b),
    }?)
}
