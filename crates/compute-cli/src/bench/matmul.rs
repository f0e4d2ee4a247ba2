//! Matrix products. A shape is MxKxN, or BxMxKxN for a batch.

use compute_core::op::{Activation, GeluForm, Matmul, Precision};
use compute_core::{Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

/// A name that ends in `_nk` stores `b` as `[n, k]`, as PyTorch's linear layers do.
pub const WORKLOADS: &[Workload] = &[
    product("matmul", true, |request| {
        Ok(plain(request, Stored::KByN)?.into())
    }),
    product("matmul_nk", false, |request| {
        Ok(plain(request, Stored::NByK)?.into())
    }),
    product("matmul_split", false, |request| {
        at_precision(request, Precision::Split)
    }),
    product("matmul_tf32", false, |request| {
        at_precision(request, Precision::Tf32)
    }),
    product("linear_tanh", false, |request| {
        linear(request, Stored::KByN, GeluForm::Tanh)
    }),
    product("linear_tanh_nk", false, |request| {
        linear(request, Stored::NByK, GeluForm::Tanh)
    }),
    product("linear_erf_nk", false, |request| {
        linear(request, Stored::NByK, GeluForm::Erf)
    }),
];

const fn product(
    name: &'static str,
    by_default: bool,
    build: fn(&Request<'_>) -> Result<Op>,
) -> Workload {
    Workload {
        name,
        by_default,
        ranks: &[3, 4],
        sliced: Sliced::First(1),
        gpu_shape: &[4096; 3],
        cpu_shape: &[512; 3],
        build,
    }
}

enum Stored {
    KByN,
    NByK,
}

fn plain(request: &Request<'_>, stored: Stored) -> Result<Matmul> {
    let (batch, sizes) = request.shape.split_at(request.shape.len() - 3);
    let (m, k, n) = (sizes[0], sizes[1], sizes[2]);
    let matrices = |rows, columns| [batch, &[rows, columns]].concat();
    let b = match stored {
        Stored::KByN => request.input(&matrices(k, n))?,
        Stored::NByK => {
            let transposed = request
                .input(&matrices(n, k))?
                .layout()
                .transpose(batch.len(), batch.len() + 1)?;
            TensorSpec::new(request.dtype, transposed)
        }
    };
    Matmul::new(
        request.input(&matrices(m, k))?,
        b,
        request.output(&matrices(m, n))?,
    )
}

fn at_precision(request: &Request<'_>, precision: Precision) -> Result<Op> {
    Ok(plain(request, Stored::KByN)?
        .with_precision(precision)
        .into())
}

/// With a bias and GELU.
fn linear(request: &Request<'_>, stored: Stored, form: GeluForm) -> Result<Op> {
    let matmul = plain(request, stored)?;
    let bias = TensorSpec::contiguous(request.dtype, &[matmul.n()])?;
    Ok(matmul
        .with_bias(bias)?
        .with_activation(Activation::Gelu(form))
        .into())
}
