use compute_core::{DType, Device, Error, Result, Scalar, TensorSpec};

use super::{Tensor, host_vec};

impl Tensor {
    /// `start`, `start + step` and so on, short of `end`, cast to `dtype`. If all three are
    /// integers they are exact before the cast. The values are made on the host, and uploaded.
    ///
    /// ```
    /// use compute_dispatch::{DType, Tensor};
    ///
    /// let device = compute_dispatch::device("auto")?;
    /// assert_eq!(Tensor::arange(&device, DType::I64, 5, 0, -2)?.to_vec::<i64>()?, [5, 3, 1]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "range")]
    pub fn arange<T: Into<Scalar>>(
        device: &Device,
        dtype: DType,
        start: T,
        end: T,
        step: T,
    ) -> Result<Self> {
        let limits = [start, end, step].map(Into::into);
        let [start, end, step] = limits.map(Scalar::to_f64);
        if step == 0.0 || ![start, end, step].iter().all(|it| it.is_finite()) {
            let detail = format!("there is no range from {start} to {end} in steps of {step}");
            return Err(Error::InvalidArgument {
                op: "arange",
                detail,
            });
        }
        let (count, at): (usize, &dyn Fn(usize) -> Scalar) = match limits {
            [Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)] => {
                let (span, step) = (i128::from(end) - i128::from(start), i128::from(step));
                let count = ((span + step - step.signum()) / step).max(0) as usize;
                (count, &move |index| {
                    Scalar::Int((i128::from(start) + index as i128 * step) as i64)
                })
            }
            _ => (((end - start) / step).ceil() as usize, &|index| {
                Scalar::Float(start + index as f64 * step)
            }),
        };
        let mut bytes = host_vec(TensorSpec::contiguous(dtype, &[count])?.buffer_size())?;
        for (index, element) in bytes.chunks_mut(dtype.size()).enumerate() {
            element.copy_from_slice(&at(index).to_bytes(dtype)[..dtype.size()]);
        }
        Self::from_bytes(device, dtype, &bytes, &[count])
    }
}
