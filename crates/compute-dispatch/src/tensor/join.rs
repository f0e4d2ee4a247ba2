//! Tensors made of others, side by side.

use std::borrow::Borrow;

use compute_core::{Error, Result, Scalar, TensorSpec};

use super::Tensor;
use super::axis::{self, AxisIndex};

/// New contiguous tensors that are put together from copies, in any dtype.
impl Tensor {
    /// Joins tensors along an axis. They have one dtype and device, and agree along the other axes.
    ///
    /// ```
    /// use compute_dispatch::Tensor;
    ///
    /// let device = compute_dispatch::device("auto")?;
    /// let x = Tensor::from_slice(&device, &[1, 2, 3, 4], &[2, 2])?;
    /// assert_eq!(Tensor::cat(&[&x, &x.t()?], -1)?.to_vec::<i32>()?, [1, 2, 1, 3, 3, 4, 2, 4]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "concat", alias = "concatenate")]
    pub fn cat(parts: &[impl Borrow<Self>], axis: impl AxisIndex) -> Result<Self> {
        let parts: Vec<&Self> = parts.iter().map(Borrow::borrow).collect();
        let axis = first("cat", &parts)?.axis_for("cat", axis)?;
        check_alike("cat", &parts, Some(axis))?;
        join(&parts, axis)
    }

    /// Joins tensors of one shape along a new axis, which is number `axis` of the result.
    pub fn stack(parts: &[impl Borrow<Self>], axis: impl AxisIndex) -> Result<Self> {
        let parts: Vec<&Self> = parts.iter().map(Borrow::borrow).collect();
        let shape = first("stack", &parts)?.shape();
        let axis = axis::place("stack", axis, shape.len() + 1, shape)?;
        check_alike("stack", &parts, None)?;
        let parts = parts.iter().map(|part| part.insert_axis(axis));
        join(&parts.collect::<Result<Vec<_>>>()?, axis)
    }

    /// Puts so many of `value` before the elements along `axis`, and so many after.
    pub fn pad(
        &self,
        axis: impl AxisIndex,
        before: usize,
        after: usize,
        value: impl Into<Scalar>,
    ) -> Result<Self> {
        let (axis, value) = (self.axis_for("pad", axis)?, value.into());
        let len = self.shape()[axis];
        let y = self.longer(axis, [before, len, after])?;
        y.narrow(axis, 0, before)?.fill(value)?;
        self.copy_into(&y.narrow(axis, before, len)?)?;
        y.narrow(axis, before + len, after)?.fill(value)?;
        Ok(y)
    }

    /// A new tensor like this one, with room for all of `lens` along `axis`.
    fn longer(&self, axis: usize, lens: impl IntoIterator<Item = usize>) -> Result<Self> {
        let shape = self.shape_with(axis, lens.into_iter().fold(0, usize::saturating_add));
        Self::unwritten(self.device(), TensorSpec::contiguous(self.dtype(), &shape)?)
    }
}

fn first<'a>(op: &'static str, parts: &[&'a Tensor]) -> Result<&'a Tensor> {
    parts
        .first()
        .copied()
        .ok_or_else(|| Error::InvalidArgument {
            op,
            detail: "there are no tensors to join".into(),
        })
}

fn check_alike(op: &'static str, parts: &[&Tensor], except: Option<usize>) -> Result<()> {
    let first = parts[0];
    for (number, part) in parts.iter().enumerate() {
        let (own, shape) = (part.shape(), first.shape());
        let agrees = |axis: usize| Some(axis) == except || own[axis] == shape[axis];
        if own.len() != shape.len() || !(0..shape.len()).all(agrees) {
            let but = except.map_or(String::new(), |axis| {
                format!(", and they may differ only along axis {axis}")
            });
            let detail =
                format!("tensor {number} has shape {own:?}, but tensor 0 has {shape:?}{but}");
            return Err(Error::Shape { op, detail });
        }
        if part.device() != first.device() {
            let [expected, found] = [first, part].map(|it| it.device().to_string());
            return Err(Error::DeviceMismatch { expected, found });
        }
        if part.dtype() != first.dtype() {
            let expected = format!(
                "{} throughout, like tensor 0; `cast` converts",
                first.dtype()
            );
            return Err(Error::DType {
                op,
                operand: "parts",
                found: part.dtype(),
                expected,
            });
        }
    }
    Ok(())
}

fn join(parts: &[impl Borrow<Tensor>], axis: usize) -> Result<Tensor> {
    let parts = || parts.iter().map(Borrow::borrow);
    let first: &Tensor = parts().next().expect("the callers checked");
    let buffers: Vec<_> = parts().map(Tensor::buffer).collect();
    let device = first.device().handle_for(&buffers, &[])?;
    let y = first
        .to_device(device)?
        .longer(axis, parts().map(|part| part.shape()[axis]))?;
    let mut start = 0;
    for part in parts() {
        part.copy_into(&y.narrow(axis, start, part.shape()[axis])?)?;
        start += part.shape()[axis];
    }
    Ok(y)
}
