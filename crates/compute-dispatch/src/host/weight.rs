use std::fmt;

use compute_core::{Element, Result, TensorSpec};

use super::copies::Copies;
use super::region::Region;
use super::view::HostView;
use crate::tensor::check_count;

/// Host data that never changes, and so can stay on a GPU between `dispatch_*` calls.
///
/// The first call that runs on a GPU uploads it, and [`Policy::Auto`](crate::Policy::Auto) leaves
/// that cost out of its predictions. The CPU goes on using the host's copy. A weight that does not
/// fit on the GPU is sent in tiles, like any other operand. Dropping it frees every copy.
///
/// ```
/// use compute_dispatch::{Policy, Weight, dispatch_matmul};
///
/// let weight = Weight::new(vec![1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let mut y = [0.0f32; 2];
/// dispatch_matmul(&[1.0, 0.0], &weight, &mut y, &Policy::Auto)?;
/// assert_eq!(y, [1.0, 2.0]);
/// dispatch_matmul(&[1.0, 0.0], weight.view().t()?, &mut y, &Policy::Auto)?;
/// assert_eq!(y, [1.0, 3.0]);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
pub struct Weight<T> {
    data: Vec<T>,
    spec: TensorSpec,
    copies: Copies,
}

impl<T: Element> Weight<T> {
    /// Takes `data`, in row-major order. Nothing is uploaded yet.
    ///
    /// # Errors
    /// [`Error::Shape`](crate::Error::Shape) unless `shape` has as many elements as `data`.
    pub fn new(data: Vec<T>, shape: &[usize]) -> Result<Self> {
        let spec = TensorSpec::contiguous(T::DTYPE, shape)?;
        check_count("Weight", &spec, data.len())?;
        let copies = Copies::default();
        Ok(Self { data, spec, copies })
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.spec.shape()
    }

    /// The weight as an operand. Its transpose uses the same copy on the GPU.
    pub fn view(&self) -> HostView<'_, T> {
        let bytes = bytemuck::cast_slice(&self.data);
        HostView::of(Region::kept(bytes, self.spec, &self.copies))
    }

    /// Frees the copies on devices, and gives the data back.
    pub fn into_vec(self) -> Vec<T> {
        self.data
    }
}

impl<'a, T: Element> From<&'a Weight<T>> for HostView<'a, T> {
    fn from(weight: &'a Weight<T>) -> Self {
        weight.view()
    }
}

impl<T> fmt::Debug for Weight<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weight({}, {:?})", self.spec, self.copies.lock())
    }
}
