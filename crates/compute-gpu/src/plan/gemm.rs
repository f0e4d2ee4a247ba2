//! A call that the vendor's BLAS failed, as ops for our own kernels.

use compute_core::op::Matmul;
use compute_core::{DType, Layout, Result, TensorSpec};

use super::{Plan, Region, Resources};
use crate::blas::{Gemm, Matrix};
use crate::driver::DevicePtr;

type Tensor = (TensorSpec, Region);

/// Adds to `plan` the commands that do the work of `gemm`. `resources` must offer no BLAS.
pub(crate) fn plan_gemm(gemm: &Gemm, resources: &mut dyn Resources, plan: &mut Plan) -> Result<()> {
    let [batch, m, n, k] = [gemm.batch, gemm.m, gemm.n, gemm.k].map(|size| size as usize);
    // To row-major eyes, each matrix is its transpose, and the operands change places.
    let left = matrices(&gemm.b, gemm.input, [batch, n, k])?;
    let right = matrices(&gemm.a, gemm.input, [batch, k, m])?;
    let result = matrices(&gemm.c, gemm.output, [batch, n, m])?;
    let product = if gemm.input == gemm.output {
        Matmul::new
    } else {
        Matmul::widening
    };

    let mut inputs = vec![left.1, right.1];
    let mut op = product(left.0, right.0, result.0)?
        .with_alpha(gemm.alpha)?
        .with_beta(gemm.beta)?;
    if let Some(address) = gemm.bias {
        let (spec, region) = tensor(address, gemm.output, Layout::contiguous(&[m])?);
        op = op.with_bias(spec)?;
        inputs.push(region);
    }
    if let Some(activation) = gemm.activation {
        op = op.with_activation(activation);
    }
    super::plan(&op.into(), &inputs, &[result.1], resources, plan)
}

fn matrices(matrix: &Matrix, dtype: DType, shape: [usize; 3]) -> Result<Tensor> {
    let (next, leading) = (matrix.batch_stride as isize, matrix.leading as isize);
    let strides = if matrix.transposed {
        [next, 1, leading]
    } else {
        [next, leading, 1]
    };
    let layout = Layout::new(0, &shape, &strides)?;
    Ok(tensor(matrix.address, dtype, layout))
}

fn tensor(address: DevicePtr, dtype: DType, layout: Layout) -> Tensor {
    let readable = layout.extent() * dtype.size();
    (TensorSpec::new(dtype, layout), Region { address, readable })
}
