//! The other Rust libraries.

use std::mem::MaybeUninit;

use candle_core::{Device, Tensor};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{ApproxGelu, Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use crate::{Case, EPS, Kind, Result};

pub fn matrixmultiply(case: Case, y: &mut [f32]) -> Result<f64> {
    let Case { m, k, n, a, b, .. } = case;
    let (b_rows, b_columns) = case.b_strides();
    let (a, b, y) = (a.as_ptr(), b.as_ptr(), y.as_mut_ptr());
    case.best_of(|| {
        // SAFETY: the slices hold matrices of these sizes.
        unsafe {
            matrixmultiply::sgemm(
                m, k, n, 1.0, a, k as _, 1, b, b_rows, b_columns, 0.0, y, n as _, 1,
            );
        }
        Ok(())
    })
}

pub fn gemm(case: Case, y: &mut [f32]) -> Result<f64> {
    let Case { m, k, n, a, b, .. } = case;
    let (b_rows, b_columns) = case.b_strides();
    let (a, b, y) = (a.as_ptr(), b.as_ptr(), y.as_mut_ptr());
    let threads = match rayon::current_num_threads() {
        1 => gemm::Parallelism::None,
        threads => gemm::Parallelism::Rayon(threads),
    };
    case.best_of(|| {
        // SAFETY: the slices hold matrices of these sizes.
        unsafe {
            gemm::gemm(
                m, n, k, y, 1, n as _, false, a, 1, k as _, b, b_columns, b_rows, 0.0, 1.0, false,
                false, false, threads,
            );
        }
        Ok(())
    })
}

pub fn rten(case: Case, y: &mut [f32]) -> Result<f64> {
    match case.kind {
        Kind::GeluErf => by_rows(case, y, |x, y| _ = Gelu {}.map(x, y)),
        Kind::GeluTanh => by_rows(case, y, |x, y| _ = ApproxGelu {}.map(x, y)),
        Kind::Softmax => by_rows(case, y, |x, y| _ = Softmax::new(x, y).dispatch()),
        Kind::LayerNorm => by_rows(case, y, |x, y| {
            let (weight, bias) = case.b.split_at(case.n);
            let mean = Sum::new(x).dispatch() / x.len() as f32;
            let variance = SumSquareSub::new(x, mean).dispatch() / x.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: 1.0 / (variance + EPS).sqrt(),
                element_scale: Some(weight),
                bias: 0.0,
                element_bias: Some(bias),
            };
            Normalize::new(x, y, options).dispatch();
        }),
        Kind::Matmul => {
            let Case { m, k, n, .. } = case;
            let a = GemmInputA::Unpacked(NdTensorView::from_data([m, k], case.a));
            let b = GemmInputB::Unpacked(match case.transposed {
                true => NdTensorView::from_data([n, k], case.b).transposed(),
                false => NdTensorView::from_data([k, n], case.b),
            });
            let executor = GemmExecutor::<f32, f32, f32>::new();
            case.best_of(|| Ok(executor.gemm(y, a, b, GemmOptions::default())?))
        }
    }
}

/// Runs one of rten's kernels, which have no threads of their own, over the rows.
fn by_rows(
    case: Case,
    y: &mut [f32],
    kernel: impl Fn(&[f32], &mut [MaybeUninit<f32>]) + Sync,
) -> Result<f64> {
    // SAFETY: the kernels write only initialised values.
    let y = unsafe { &mut *(y as *mut [f32] as *mut [MaybeUninit<f32>]) };
    case.best_of(|| {
        let rows = case.a.par_chunks(case.n).zip(y.par_chunks_mut(case.n));
        rows.for_each(|(x, y)| kernel(x, y));
        Ok(())
    })
}

/// candle has no form that writes into the caller's memory, so its time includes an allocation.
pub fn candle(case: Case, y: &mut [f32]) -> Result<f64> {
    let Case { m, k, n, .. } = case;
    let a = Tensor::from_slice(case.a, (m, k), &Device::Cpu)?;
    let b = match case.transposed {
        true => Tensor::from_slice(case.b, (n, k), &Device::Cpu)?.t()?,
        false => Tensor::from_slice(case.b, (case.b.len() / n, n), &Device::Cpu)?,
    };
    let run = || match case.kind {
        Kind::GeluErf => a.gelu_erf(),
        Kind::GeluTanh => a.gelu(),
        Kind::LayerNorm => candle_nn::ops::layer_norm(&a, &b.get(0)?, &b.get(1)?, EPS),
        Kind::Softmax => candle_nn::ops::softmax_last_dim(&a),
        Kind::Matmul => a.matmul(&b),
    };
    y.copy_from_slice(&run()?.flatten_all()?.to_vec1()?);
    case.best_of(|| Ok(run().map(drop)?))
}
