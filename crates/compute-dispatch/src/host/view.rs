use std::fmt;
use std::marker::PhantomData;

use compute_core::{Device, Element, Layout, Result, TensorSpec, bf16, f16};

use super::region::Region;
use crate::tensor::{Tensor, check_count, check_fits};

/// An element that arithmetic takes: [`struct@f16`], [`bf16`], [`f32`] or [`f64`].
/// The trait is sealed.
pub trait Float: Element + Into<f64> {}

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}
impl Float for f64 {}

/// Borrowed host data with a shape: an input of the `dispatch_*` functions.
///
/// A slice, array or vector converts to a view of rank 1. So do a [`Weight`](crate::Weight) and,
/// with the `ndarray` feature, any array or view of that crate, in their own shapes.
#[derive(Clone)]
pub struct HostView<'a, T> {
    // A conversion cannot fail, so a view past the library's limits fails when it is used.
    region: Result<Region<'a>>,
    borrow: PhantomData<&'a [T]>,
}

/// Like [`HostView`], for the output.
pub struct HostViewMut<'a, T> {
    region: Result<Region<'a>>,
    borrow: PhantomData<&'a mut [T]>,
}

macro_rules! shared_methods {
    ($view:ident, $data:ty, $pointer:ty, $as_pointer:ident) => {
        impl<'a, T: Element> $view<'a, T> {
            /// `data` in row-major order.
            ///
            /// # Errors
            /// [`Error::Shape`](crate::Error::Shape) unless `shape` has as many elements as `data`.
            pub fn new(data: $data, shape: &[usize]) -> Result<Self> {
                let spec = TensorSpec::contiguous(T::DTYPE, shape)?;
                check_count(stringify!($view), &spec, data.len())?;
                Self::with_layout(data, *spec.layout())
            }

            /// The elements of `data` that `layout` addresses, such as a column-major matrix.
            ///
            /// # Errors
            /// [`Error::OutOfBounds`](crate::Error::OutOfBounds) if it reaches past `data`.
            pub fn with_layout(data: $data, layout: Layout) -> Result<Self> {
                let spec = TensorSpec::new(T::DTYPE, layout);
                check_fits(&spec, size_of_val(data))?;
                // SAFETY: the layout lies in `data`, whose borrow this view takes over.
                let region = unsafe { Region::new(data.$as_pointer() as *mut u8, spec) };
                Ok(Self::of(Ok(region)))
            }

            /// The size of each axis.
            ///
            /// # Errors
            /// [`Error::TooLarge`](crate::Error::TooLarge) if it was converted from an array past
            /// the limits on rank and size.
            pub fn shape(&self) -> Result<&[usize]> {
                self.region
                    .as_ref()
                    .map(Region::shape)
                    .map_err(Clone::clone)
            }

            /// # Safety
            /// The elements that the strides address from `first` are borrowed as this view is.
            pub(crate) unsafe fn from_raw(
                first: $pointer,
                shape: &[usize],
                strides: &[isize],
            ) -> Self {
                // SAFETY: the caller's promise.
                Self::of(unsafe { Region::around(first as *mut u8, T::DTYPE, shape, strides) })
            }

            pub(super) fn of(region: Result<Region<'a>>) -> Self {
                let borrow = PhantomData;
                Self { region, borrow }
            }

            pub(super) fn into_region(self) -> Result<Region<'a>> {
                self.region
            }
        }

        impl<'a, T: Element> From<$data> for $view<'a, T> {
            fn from(data: $data) -> Self {
                // SAFETY: these are the elements of `data`, whose borrow this view takes over.
                unsafe { Self::from_raw(data.$as_pointer(), &[data.len()], &[1]) }
            }
        }

        impl<T> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match &self.region {
                    Ok(region) => write!(f, "{}({})", stringify!($view), region.spec()),
                    Err(error) => write!(f, "{}({error})", stringify!($view)),
                }
            }
        }

        // SAFETY: it is no more than the borrow that it was made from.
        unsafe impl<T: Element> Send for $view<'_, T> {}
        // SAFETY: nothing is written through a shared reference.
        unsafe impl<T: Element> Sync for $view<'_, T> {}
    };
}

shared_methods!(HostView, &'a [T], *const T, as_ptr);
shared_methods!(HostViewMut, &'a mut [T], *mut T, as_mut_ptr);

impl<T: Element> HostView<'_, T> {
    /// Swaps the last two axes, with no copy.
    ///
    /// # Errors
    /// [`Error::Shape`](crate::Error::Shape) if it has fewer than two.
    pub fn t(&self) -> Result<Self> {
        Ok(Self::of(Ok(self.region.clone()?.transposed()?)))
    }
}

impl<T: Element> HostViewMut<'_, T> {
    /// Like [`HostView::t`].
    pub fn t(self) -> Result<Self> {
        Ok(Self::of(Ok(self.region?.transposed()?)))
    }
}

/// Lends the view to one call, so that it can be used again.
impl<'a, T: Element> From<&'a mut HostViewMut<'_, T>> for HostViewMut<'a, T> {
    fn from(view: &'a mut HostViewMut<'_, T>) -> Self {
        Self::of(view.region.clone())
    }
}

impl<'a, T: Element> From<&HostView<'a, T>> for HostView<'a, T> {
    fn from(view: &HostView<'a, T>) -> Self {
        view.clone()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for HostView<'a, T> {
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for HostView<'a, T> {
    fn from(data: &'a [T; N]) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Vec<T>> for HostViewMut<'a, T> {
    fn from(data: &'a mut Vec<T>) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut [T; N]> for HostViewMut<'a, T> {
    fn from(data: &'a mut [T; N]) -> Self {
        data.as_mut_slice().into()
    }
}

impl Tensor {
    /// Copies host data of any layout to `device`, as a contiguous tensor.
    ///
    /// # Errors
    /// Those of [`HostView::shape`] and of [`Device::alloc`].
    pub fn from_view<'a, T: Element>(
        device: &Device,
        view: impl Into<HostView<'a, T>>,
    ) -> Result<Self> {
        view.into().into_region()?.upload(device)?.contiguous()
    }
}
