//! Ops on host data, which run wherever a policy sends them.

use compute_core::Result;
use compute_core::op::GeluForm;

use crate::host::{Float, HostView, HostViewMut, Job, Kind};
use crate::ops::{MatmulOptions, NormOptions};
use crate::routing::{Policy, Route, route};

/// `out = a b` on host data, by NumPy's rules for rank 1 and batches.
///
/// The CPU works on the caller's memory, with no copy. On a GPU, a product too large for the free
/// memory runs in tiles. To upload an operand only once, make it a
/// [`Weight`](crate::Weight).
///
/// ```
/// use compute_dispatch::{HostView, HostViewMut, Policy, dispatch_matmul};
///
/// let (a, mut c) = (vec![1.0f32; 2 * 3], vec![0.0f32; 2 * 2]);
/// let a = HostView::new(&a, &[2, 3])?;
/// let out = HostViewMut::new(&mut c, &[2, 2])?;
/// let route = dispatch_matmul(&a, a.t()?, out, &Policy::CpuOnly)?;
/// assert_eq!((c, route.device().id()), (vec![3.0; 4], "cpu"));
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
///
/// # Errors
/// [`Error::Shape`](crate::Error::Shape) and the other errors of bad input, which are the same
/// under every policy and leave `out` as it was. After an error of the device, part of `out` may
/// have been written. A graph cannot hold host data, so a call on a device that this thread is
/// recording fails with [`Error::InvalidArgument`](crate::Error::InvalidArgument).
pub fn dispatch_matmul<'a, T: Float>(
    a: impl Into<HostView<'a, T>>,
    b: impl Into<HostView<'a, T>>,
    out: impl Into<HostViewMut<'a, T>>,
    policy: &Policy,
) -> Result<Route> {
    dispatch_matmul_with(a, b, MatmulOptions::new(), out, policy)
}

/// [`dispatch_matmul`] with alpha, beta, a bias, an activation or a precision.
pub fn dispatch_matmul_with<'a, T: Float>(
    a: impl Into<HostView<'a, T>>,
    b: impl Into<HostView<'a, T>>,
    options: MatmulOptions<HostView<'a, T>>,
    out: impl Into<HostViewMut<'a, T>>,
    policy: &Policy,
) -> Result<Route> {
    let inputs = [Some(a.into()), Some(b.into()), options.bias];
    dispatch(Kind::Matmul(options.settings), inputs, out.into(), policy)
}

/// GELU of each element of host data. It is routed, and fails, like [`dispatch_matmul`].
///
/// ```
/// use compute_dispatch::{GeluForm, Policy, dispatch_gelu};
///
/// let mut y = [0.0f32; 2];
/// dispatch_gelu(&[0.0, 10.0], GeluForm::Erf, &mut y, &Policy::Auto)?;
/// assert_eq!(y, [0.0, 10.0]);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
pub fn dispatch_gelu<'a, T: Float>(
    x: impl Into<HostView<'a, T>>,
    form: GeluForm,
    out: impl Into<HostViewMut<'a, T>>,
    policy: &Policy,
) -> Result<Route> {
    let inputs = [Some(x.into()), None, None];
    dispatch(Kind::Gelu(form), inputs, out.into(), policy)
}

/// LayerNorm along the last axis of host data. It is routed, and fails, like [`dispatch_matmul`].
///
/// ```
/// use compute_dispatch::{NormOptions, Policy, dispatch_layer_norm};
///
/// let (bias, mut y) = ([1.0f32, 2.0], [0.0f32; 2]);
/// dispatch_layer_norm(&[7.0, 7.0], NormOptions::new(1e-5).bias(&bias), &mut y, &Policy::Auto)?;
/// assert_eq!(y, bias);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
pub fn dispatch_layer_norm<'a, T: Float>(
    x: impl Into<HostView<'a, T>>,
    options: NormOptions<HostView<'a, T>>,
    out: impl Into<HostViewMut<'a, T>>,
    policy: &Policy,
) -> Result<Route> {
    let inputs = [Some(x.into()), options.weight, options.bias];
    let kind = Kind::LayerNorm { eps: options.eps };
    dispatch(kind, inputs, out.into(), policy)
}

fn dispatch<T: Float>(
    kind: Kind,
    inputs: [Option<HostView<'_, T>>; 3],
    out: HostViewMut<'_, T>,
    policy: &Policy,
) -> Result<Route> {
    route(Job::of_views(kind, inputs, out)?, policy)
}
