//! Our LayerNorm and GELU as custom ops on candle's CPU tensors, of any layout and float dtype.
//!
//! The ops read candle's memory where it lies. Their policy may send the work to a GPU that candle
//! itself has no backend for.

use candle_core::{CpuStorage, CustomOp1, CustomOp3, Error, Result, Shape, WithDType};
use compute_dispatch::{
    Float, GeluForm, HostView, HostViewMut, Layout, NormOptions, Policy, Route, dispatch_gelu,
    dispatch_layer_norm,
};

type Operand<'a> = (&'a CpuStorage, &'a candle_core::Layout);

/// For `Tensor::apply_op1_no_bwd`.
pub struct Gelu {
    pub form: GeluForm,
    pub policy: Policy,
}

/// For `Tensor::apply_op3_no_bwd`, whose other two tensors are the weight and the bias.
pub struct LayerNorm {
    pub eps: f64,
    pub policy: Policy,
}

/// Calls a generic method with the element type of `$storage`.
macro_rules! by_dtype {
    ($storage:expr, $op:ident.$method:ident($($argument:expr),*)) => {
        match $storage {
            CpuStorage::F16(_) => $op.$method::<compute_dispatch::f16>($($argument),*),
            CpuStorage::BF16(_) => $op.$method::<compute_dispatch::bf16>($($argument),*),
            CpuStorage::F32(_) => $op.$method::<f32>($($argument),*),
            CpuStorage::F64(_) => $op.$method::<f64>($($argument),*),
            _ => candle_core::bail!("{} takes f16, bf16, f32 or f64", $op.name()),
        }
    };
}

impl CustomOp1 for Gelu {
    fn name(&self) -> &'static str {
        "compute-gelu"
    }

    fn cpu_fwd(&self, x: &CpuStorage, layout: &candle_core::Layout) -> Result<(CpuStorage, Shape)> {
        by_dtype!(x, self.forward((x, layout)))
    }
}

impl Gelu {
    fn forward<T: Float + WithDType>(&self, x: Operand) -> Result<(CpuStorage, Shape)> {
        let input = view::<T>(x)?;
        output(x.1.shape(), |y| {
            dispatch_gelu(input, self.form, y, &self.policy)
        })
    }
}

impl CustomOp3 for LayerNorm {
    fn name(&self) -> &'static str {
        "compute-layer-norm"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &candle_core::Layout,
        weight: &CpuStorage,
        weight_layout: &candle_core::Layout,
        bias: &CpuStorage,
        bias_layout: &candle_core::Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let operands = [(x, x_layout), (weight, weight_layout), (bias, bias_layout)];
        by_dtype!(x, self.forward(operands))
    }
}

impl LayerNorm {
    fn forward<T: Float + WithDType>(&self, operands: [Operand; 3]) -> Result<(CpuStorage, Shape)> {
        let [x, weight, bias] = operands.map(view::<T>);
        let (x, options) = (x?, NormOptions::new(self.eps).weight(weight?).bias(bias?));
        output(operands[0].1.shape(), |y| {
            dispatch_layer_norm(x, options, y, &self.policy)
        })
    }
}

fn view<'a, T: Float + WithDType>((storage, layout): Operand<'a>) -> Result<HostView<'a, T>> {
    let data = storage.as_slice()?;
    let strides: Vec<isize> = layout.stride().iter().map(|s| s.cast_signed()).collect();
    Layout::new(layout.start_offset(), layout.dims(), &strides)
        .and_then(|layout| HostView::with_layout(data, layout))
        .map_err(Error::wrap)
}

fn output<T: Float + WithDType>(
    shape: &Shape,
    write: impl FnOnce(HostViewMut<T>) -> compute_dispatch::Result<Route>,
) -> Result<(CpuStorage, Shape)> {
    let mut data = vec![T::from_f64(0.0); shape.elem_count()];
    let written = HostViewMut::new(&mut data, shape.dims()).and_then(write);
    written.map_err(Error::wrap)?;
    Ok((T::to_cpu_storage_owned(data), shape.clone()))
}

#[cfg(test)]
mod tests {
    use candle_core::{D, DType, Device, Tensor};

    use super::*;

    /// Each dtype, with the error that it may have on values of up to 8.
    const DTYPES: [(DType, f64); 4] = [
        (DType::F16, 8e-3),
        (DType::BF16, 7e-2),
        (DType::F32, 1e-5),
        (DType::F64, 1e-9),
    ];

    /// A sliced and transposed `[2, 7, 5]`.
    fn strided(dtype: DType) -> Result<Tensor> {
        let waves = (Tensor::arange(0.0, 90.0, &Device::Cpu)?.sin()? * 4.0)?;
        waves
            .to_dtype(dtype)?
            .reshape((2, 5, 9))?
            .narrow(2, 1, 7)?
            .t()
    }

    fn distance(found: &Tensor, expected: &Tensor) -> Result<f64> {
        let gaps = (found.to_dtype(DType::F64)? - expected)?.abs()?;
        let gaps = gaps.flatten_all()?.to_vec1::<f64>()?;
        Ok(gaps.into_iter().max_by(f64::total_cmp).unwrap_or(f64::NAN))
    }

    #[test]
    fn gelu_agrees_with_candle() -> Result<()> {
        for (dtype, bound) in DTYPES {
            let x = strided(dtype)?;
            let wide = x.to_dtype(DType::F64)?;
            let forms = [
                (GeluForm::Erf, wide.gelu_erf()?),
                (GeluForm::Tanh, wide.gelu()?),
            ];
            for (form, expected) in forms {
                let policy = Policy::Auto;
                let found = x.apply_op1_no_bwd(&Gelu { form, policy })?;
                assert!(distance(&found, &expected)? < bound, "{dtype:?} {form:?}");
            }
        }
        Ok(())
    }

    #[test]
    fn layer_norm_agrees_with_candle() -> Result<()> {
        let (eps, policy) = (1e-5, Policy::Auto);
        let op = LayerNorm { eps, policy };
        for (dtype, bound) in DTYPES {
            let x = strided(dtype)?;
            let found = x.apply_op3_no_bwd(&x.get(0)?.get(1)?, &x.get(1)?.get(2)?, &op)?;

            let x = x.to_dtype(DType::F64)?;
            let centred = x.broadcast_sub(&x.mean_keepdim(D::Minus1)?)?;
            let deviation = (centred.sqr()?.mean_keepdim(D::Minus1)? + eps)?.sqrt()?;
            let scaled = centred
                .broadcast_div(&deviation)?
                .broadcast_mul(&x.get(0)?.get(1)?)?;
            let expected = scaled.broadcast_add(&x.get(1)?.get(2)?)?;
            assert!(distance(&found, &expected)? < bound, "{dtype:?}");
        }
        Ok(())
    }

    #[test]
    fn our_errors_reach_the_caller() -> Result<()> {
        let (x, eps, policy) = (strided(DType::F32)?, 1e-5, Policy::Auto);
        let error = x
            .apply_op3_no_bwd(&x, &x, &LayerNorm { eps, policy })
            .unwrap_err();
        assert!(error.to_string().contains("must have [5]"), "{error}");
        Ok(())
    }
}
