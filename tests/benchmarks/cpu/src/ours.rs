//! This library, through `Device::run` on the caller's memory.

use compute_core::op::{GeluForm, Matmul, Norm, NormKind, Softmax, Unary, UnaryFunction};
use compute_core::{DType, Layout, Op, TensorSpec};

use crate::{Case, EPS, Kind, Result};

pub fn time(case: Case, y: &mut [f32]) -> Result<f64> {
    let device = compute_cpu::device()?;
    let op = describe(case)?;
    // SAFETY: the slices outlive the buffers, and are not used meanwhile.
    let (a, b, y) = unsafe {
        (
            compute_cpu::borrow_memory(&device, case.a.as_ptr().cast(), size_of_val(case.a))?,
            compute_cpu::borrow_memory(&device, case.b.as_ptr().cast(), size_of_val(case.b))?,
            compute_cpu::borrow_memory_mut(&device, y.as_mut_ptr().cast(), size_of_val(y))?,
        )
    };
    let inputs = &[&a, &b, &b][..op.inputs().len()];
    case.best_of(|| Ok(device.run(&op, inputs, &[&y])?))
}

fn describe(case: Case) -> compute_core::Result<Op> {
    let Case { m, k, n, .. } = case;
    let view = |offset, shape: &[usize], strides: &[isize]| {
        Layout::new(offset, shape, strides).map(|layout| TensorSpec::new(DType::F32, layout))
    };
    let a = TensorSpec::contiguous(DType::F32, &[m, k])?;
    let y = TensorSpec::contiguous(DType::F32, &[m, n])?;
    Ok(match case.kind {
        Kind::GeluErf => Unary::new(UnaryFunction::Gelu(GeluForm::Erf), a, y)?.into(),
        Kind::GeluTanh => Unary::new(UnaryFunction::Gelu(GeluForm::Tanh), a, y)?.into(),
        Kind::LayerNorm => Norm::new(NormKind::Layer, EPS.into(), a, y)?
            .with_weight(view(0, &[n], &[1])?)?
            .with_bias(view(n, &[n], &[1])?)?
            .into(),
        Kind::Softmax => Softmax::new(a, y)?.into(),
        Kind::Matmul => {
            let (rows, columns) = case.b_strides();
            Matmul::new(a, view(0, &[k, n], &[rows, columns])?, y)?.into()
        }
    })
}
