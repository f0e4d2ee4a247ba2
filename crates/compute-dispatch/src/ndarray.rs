//! For programs built on ndarray 0.17.
//!
//! Any array or view converts to a [`HostView`] or [`HostViewMut`] with no copy, be it sliced,
//! transposed, broadcast or reversed, so the `dispatch_*` functions take it as it is. This module
//! adds shorter forms, which all use [`Policy::Auto`].
//!
//! ```
//! use compute_dispatch::ndarray::{ArrayExt, general_mat_mul};
//! use ndarray::{Array2, array, s};
//!
//! let a = array![[1.0f32, 2.0], [3.0, 4.0]];
//! assert_eq!(a.matmul(&a.t())?, array![[5.0, 11.0], [11.0, 25.0]]);
//!
//! let mut c = Array2::ones((2, 2));
//! general_mat_mul(2.0, &a.slice(s![..;-1, ..]), &Array2::eye(2), 1.0, &mut c)?;
//! assert_eq!(c, array![[7.0, 9.0], [3.0, 5.0]]);
//! # Ok::<(), compute_dispatch::Error>(())
//! ```

use ::ndarray::{
    Array, ArrayBase, ArrayD, ArrayRef, ArrayRef2, ArrayView, ArrayViewMut, Data, DataMut,
    Dimension, IxDyn,
};
use compute_core::op::Matmul;

use crate::tensor::host_vec;
use crate::{
    Element, Error, Float, GeluForm, HostView, HostViewMut, Layout, MatmulOptions, NormOptions,
    Policy, Result, Route, Tensor, dispatch_gelu, dispatch_layer_norm, dispatch_matmul,
    dispatch_matmul_with,
};

/// `c = alpha * a b + beta * c`, with the arguments of ndarray's function of this name.
///
/// # Errors
/// Those of [`dispatch_matmul`], where ndarray would panic.
pub fn general_mat_mul<T: Float>(
    alpha: T,
    a: &ArrayRef2<T>,
    b: &ArrayRef2<T>,
    beta: T,
    c: &mut ArrayRef2<T>,
) -> Result<Route> {
    let options = MatmulOptions::new().alpha(alpha.into()).beta(beta.into());
    dispatch_matmul_with(a, b, options, c, &Policy::Auto)
}

/// Ops on any array or view, each into a new array. The trait is sealed.
pub trait ArrayExt<T: Float, D: Dimension>: sealed::Sealed {
    /// `[.., k]` times `[k, n]` gives `[.., n]`. [`dispatch_matmul`] also takes a batch of `b`.
    fn matmul(&self, b: &ArrayRef2<T>) -> Result<Array<T, D>>;

    /// GELU of each element.
    fn gelu(&self, form: GeluForm) -> Result<Array<T, D>>;

    /// LayerNorm along the last axis.
    fn layer_norm(&self, options: NormOptions<HostView<'_, T>>) -> Result<Array<T, D>>;
}

mod sealed {
    pub trait Sealed {}
    impl<T, D> Sealed for super::ArrayRef<T, D> {}
    impl Sealed for super::Tensor {}
}

impl<T: Float, D: Dimension> ArrayExt<T, D> for ArrayRef<T, D> {
    fn matmul(&self, b: &ArrayRef2<T>) -> Result<Array<T, D>> {
        let shape = Matmul::output_shape(self.shape(), b.shape())?;
        let mut y = zeros(&shape)?;
        dispatch_matmul(self, b, &mut y, &Policy::Auto)?;
        Ok(y)
    }

    fn gelu(&self, form: GeluForm) -> Result<Array<T, D>> {
        let mut y = zeros(self.shape())?;
        dispatch_gelu(self, form, &mut y, &Policy::Auto)?;
        Ok(y)
    }

    fn layer_norm(&self, options: NormOptions<HostView<'_, T>>) -> Result<Array<T, D>> {
        let mut y = zeros(self.shape())?;
        dispatch_layer_norm(self, options, &mut y, &Policy::Auto)?;
        Ok(y)
    }
}

/// Reads a tensor as an array; [`Tensor::from_view`] goes the other way. The trait is sealed.
pub trait TensorExt: sealed::Sealed {
    /// Like [`Tensor::to_vec`], with the tensor's shape.
    fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>>;
}

impl TensorExt for Tensor {
    fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        array(self.shape(), self.to_vec()?)
    }
}

fn zeros<T: Element, D: Dimension>(shape: &[usize]) -> Result<Array<T, D>> {
    array(shape, host_vec(Layout::contiguous(shape)?.len())?)
}

fn array<T, D: Dimension>(shape: &[usize], data: Vec<T>) -> Result<Array<T, D>> {
    let array = Array::from_shape_vec(IxDyn(shape), data).and_then(Array::into_dimensionality);
    array.map_err(|error| Error::Shape {
        op: "ndarray",
        detail: format!("no array has shape {shape:?}: {error}"),
    })
}

impl<'a, T: Element, D: Dimension> From<&'a ArrayRef<T, D>> for HostView<'a, T> {
    fn from(array: &'a ArrayRef<T, D>) -> Self {
        // SAFETY: the array lends exactly these elements for `'a`.
        unsafe { Self::from_raw(array.as_ptr(), array.shape(), array.strides()) }
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for HostView<'a, T> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        // SAFETY: the view lends exactly these elements for `'a`.
        unsafe { Self::from_raw(view.as_ptr(), view.shape(), view.strides()) }
    }
}

impl<'a, S: Data<Elem: Element>, D: Dimension> From<&'a ArrayBase<S, D>> for HostView<'a, S::Elem> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::from(&**array)
    }
}

impl<'a, T: Element, D: Dimension> From<&'a mut ArrayRef<T, D>> for HostViewMut<'a, T> {
    fn from(array: &'a mut ArrayRef<T, D>) -> Self {
        // SAFETY: the array lends exactly these elements, to us alone, for `'a`.
        unsafe { Self::from_raw(array.as_mut_ptr(), array.shape(), array.strides()) }
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayViewMut<'a, T, D>> for HostViewMut<'a, T> {
    fn from(mut view: ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the view lends exactly these elements, to us alone, for `'a`.
        unsafe { Self::from_raw(view.as_mut_ptr(), view.shape(), view.strides()) }
    }
}

impl<'a, S: DataMut<Elem: Element>, D: Dimension> From<&'a mut ArrayBase<S, D>>
    for HostViewMut<'a, S::Elem>
{
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        Self::from(&mut **array)
    }
}
