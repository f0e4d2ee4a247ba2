//! Memory on the device, and the table of candle's ops on it.

use compute_dispatch::{Interpolation, MatmulOptions, Precision, Tensor};

use super::{convert, elementwise, indexing, planes, CudaDevice};
use crate::backend::BackendStorage;
use crate::conv::{ParamsConv1D, ParamsConv2D, ParamsConvTranspose1D, ParamsConvTranspose2D};
use crate::op::{BinaryOpT, CmpOp, ReduceOp, UnaryOpT};
use crate::{CpuStorage, DType, Layout, Result};

/// A buffer of `compute-dispatch`.
#[derive(Debug)]
pub struct CudaStorage {
    /// All of it, contiguous.
    pub(super) tensor: Tensor,
    pub(super) device: CudaDevice,
}

impl CudaStorage {
    /// The elements that `layout` names, with no copy. A custom op can compute on these.
    pub fn view(&self, layout: &Layout) -> Result<Tensor> {
        convert::view(&self.tensor, layout)
    }

    /// Storage on the same device with the elements of `tensor`, for a custom op to return. It may
    /// take over the memory, which must not be that of another of the op's inputs.
    pub fn with_result(&self, tensor: Tensor) -> Result<Self> {
        let fills_buffer = tensor.layout().is_contiguous()
            && tensor.len() * tensor.dtype().size() == tensor.buffer().size();
        let is_new = fills_buffer && tensor.buffer() != self.tensor.buffer();
        Ok(self
            .device
            .storage(if is_new { tensor } else { tensor.copy()? }))
    }

    /// A copy on `device`.
    pub fn transfer_to_device(&self, device: &CudaDevice) -> Result<Self> {
        Ok(device.storage(self.tensor.to_device(device.compute())?))
    }

    /// Runs `compute` on a view. f8e4m3 is only stored, so it computes as f32.
    fn map(
        &self,
        layout: &Layout,
        compute: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Self> {
        let y = compute(&self.arithmetic(layout)?)?;
        match self.dtype() == DType::F8E4M3 && y.dtype() == compute_dispatch::DType::F32 {
            true => self.with_result(y.cast(self.tensor.dtype())?),
            false => self.with_result(y),
        }
    }

    fn arithmetic(&self, layout: &Layout) -> Result<Tensor> {
        match self.dtype() {
            DType::F8E4M3 => Ok(self.view(layout)?.cast(compute_dispatch::DType::F32)?),
            _ => self.view(layout),
        }
    }

    fn part(&self, offset: usize, shape: &[usize], strides: &[usize]) -> Result<Tensor> {
        convert::strided(&self.tensor, self.tensor.dtype(), offset, shape, strides)
    }
}

impl BackendStorage for CudaStorage {
    type Device = CudaDevice;

    fn try_clone(&self, _: &Layout) -> Result<Self> {
        self.with_result(self.tensor.copy()?)
    }

    fn dtype(&self) -> DType {
        convert::candle_dtype(self.tensor.dtype())
    }

    fn device(&self) -> &CudaDevice {
        &self.device
    }

    fn to_cpu_storage(&self) -> Result<CpuStorage> {
        convert::download(&self.tensor)
    }

    fn affine(&self, layout: &Layout, scale: f64, shift: f64) -> Result<Self> {
        self.map(layout, |x| elementwise::affine(x, scale, shift))
    }

    fn powf(&self, layout: &Layout, exponent: f64) -> Result<Self> {
        self.map(layout, |x| Ok(x.pow(exponent)?))
    }

    fn elu(&self, layout: &Layout, alpha: f64) -> Result<Self> {
        self.map(layout, |x| Ok(x.elu(alpha)?))
    }

    fn reduce_op(&self, op: ReduceOp, layout: &Layout, axes: &[usize]) -> Result<Self> {
        self.map(layout, |x| {
            let kept = (0..x.rank()).filter(|axis| !axes.contains(axis));
            let shape: Vec<usize> = kept.map(|axis| x.shape()[axis]).collect();
            let is_index = matches!(op, ReduceOp::ArgMin | ReduceOp::ArgMax);
            let y = self.device.unwritten(
                if is_index {
                    compute_dispatch::DType::U32
                } else {
                    x.dtype()
                },
                &shape,
            )?;
            match (op, axes) {
                (ReduceOp::Sum, _) => x.sum_axes_into(axes, &y)?,
                (ReduceOp::Min, _) => x.min_axes_into(axes, &y)?,
                (ReduceOp::Max, _) => x.max_axes_into(axes, &y)?,
                (ReduceOp::ArgMin, &[axis]) => x.argmin_into(axis, &y)?,
                (ReduceOp::ArgMax, &[axis]) => x.argmax_into(axis, &y)?,
                _ => return Err(super::unsupported(format!("{op:?} along {axes:?}"))),
            }
            Ok(y)
        })
    }

    fn cmp(&self, op: CmpOp, other: &Self, layout: &Layout, of_other: &Layout) -> Result<Self> {
        self.map(layout, |a| {
            elementwise::compare(op, a, other.arithmetic(of_other)?)
        })
    }

    fn to_dtype(&self, layout: &Layout, dtype: DType) -> Result<Self> {
        self.with_result(elementwise::cast(
            &self.view(layout)?,
            convert::dtype(dtype)?,
        )?)
    }

    fn unary_impl<B: UnaryOpT>(&self, layout: &Layout) -> Result<Self> {
        self.map(layout, |x| elementwise::unary(B::NAME, x))
    }

    fn binary_impl<B: BinaryOpT>(
        &self,
        other: &Self,
        layout: &Layout,
        of_other: &Layout,
    ) -> Result<Self> {
        self.map(layout, |a| {
            elementwise::binary(B::NAME, a, &other.arithmetic(of_other)?)
        })
    }

    fn where_cond(
        &self,
        layout: &Layout,
        a: &Self,
        of_a: &Layout,
        b: &Self,
        of_b: &Layout,
    ) -> Result<Self> {
        let condition = match self.dtype() {
            DType::U8 => self.view(layout)?,
            dtype if dtype.is_int() => self.view(layout)?.not_equal(0)?,
            other => return Err(super::unsupported(format!("a condition of {other:?}"))),
        };
        self.with_result(condition.select(&a.view(of_a)?, &b.view(of_b)?)?)
    }

    fn conv1d(
        &self,
        layout: &Layout,
        weight: &Self,
        of_weight: &Layout,
        with: &ParamsConv1D,
    ) -> Result<Self> {
        let options = planes::conv(with.stride, with.padding, with.dilation);
        self.map(layout, |x| {
            Ok(x.conv(&weight.arithmetic(of_weight)?, options)?)
        })
    }

    fn conv2d(
        &self,
        layout: &Layout,
        weight: &Self,
        of_weight: &Layout,
        with: &ParamsConv2D,
    ) -> Result<Self> {
        let options = planes::conv(with.stride, with.padding, with.dilation);
        self.map(layout, |x| {
            Ok(x.conv(&weight.arithmetic(of_weight)?, options)?)
        })
    }

    fn conv_transpose1d(
        &self,
        layout: &Layout,
        weight: &Self,
        of_weight: &Layout,
        with: &ParamsConvTranspose1D,
    ) -> Result<Self> {
        let sliding = [
            with.stride,
            with.padding,
            with.dilation,
            with.output_padding,
        ];
        self.map(layout, |x| {
            planes::conv_transpose(x, &weight.arithmetic(of_weight)?, sliding)
        })
    }

    fn conv_transpose2d(
        &self,
        layout: &Layout,
        weight: &Self,
        of_weight: &Layout,
        with: &ParamsConvTranspose2D,
    ) -> Result<Self> {
        let sliding = [
            with.stride,
            with.padding,
            with.dilation,
            with.output_padding,
        ];
        self.map(layout, |x| {
            planes::conv_transpose(x, &weight.arithmetic(of_weight)?, sliding)
        })
    }

    fn avg_pool2d(
        &self,
        layout: &Layout,
        size: (usize, usize),
        stride: (usize, usize),
    ) -> Result<Self> {
        self.map(layout, |x| Ok(x.avg_pool(planes::pool(size, stride))?))
    }

    fn max_pool2d(
        &self,
        layout: &Layout,
        size: (usize, usize),
        stride: (usize, usize),
    ) -> Result<Self> {
        self.map(layout, |x| Ok(x.max_pool(planes::pool(size, stride))?))
    }

    fn upsample_nearest1d(&self, layout: &Layout, len: usize) -> Result<Self> {
        self.with_result(self.view(layout)?.upsample(len, Interpolation::Nearest)?)
    }

    fn upsample_nearest2d(&self, layout: &Layout, height: usize, width: usize) -> Result<Self> {
        self.with_result(
            self.view(layout)?
                .upsample([height, width], Interpolation::Nearest)?,
        )
    }

    fn upsample_bilinear2d(
        &self,
        layout: &Layout,
        height: usize,
        width: usize,
        aligns_corners: bool,
        down: Option<f64>,
        across: Option<f64>,
    ) -> Result<Self> {
        self.map(layout, |x| {
            planes::bilinear(
                &self.device,
                x,
                [height, width],
                aligns_corners,
                down.zip(across),
            )
        })
    }

    fn gather(
        &self,
        layout: &Layout,
        indices: &Self,
        of_indices: &Layout,
        axis: usize,
    ) -> Result<Self> {
        // The indices may cover only a corner of the other axes.
        let mut others = (0..layout.dims().len()).filter(|&other| other != axis);
        let table = others.try_fold(self.view(layout)?, |table, other| {
            table.narrow(other, 0, of_indices.dims()[other])
        })?;
        self.with_result(indexing::gather(
            &self.device,
            &table,
            axis,
            indices.view(of_indices)?,
        )?)
    }

    fn index_select(
        &self,
        indices: &Self,
        layout: &Layout,
        of_indices: &Layout,
        axis: usize,
    ) -> Result<Self> {
        let indices = indexing::along(axis, layout, indices.view(of_indices)?)?;
        self.with_result(indexing::gather(
            &self.device,
            &self.view(layout)?,
            axis,
            indices,
        )?)
    }

    fn scatter_set(
        &mut self,
        layout: &Layout,
        indices: &Self,
        of_indices: &Layout,
        x: &Self,
        of_x: &Layout,
        axis: usize,
    ) -> Result<()> {
        indexing::set(
            &self.view(layout)?,
            axis,
            indices.view(of_indices)?,
            &x.view(of_x)?,
        )
    }

    fn scatter_add_set(
        &mut self,
        layout: &Layout,
        indices: &Self,
        of_indices: &Layout,
        x: &Self,
        of_x: &Layout,
        axis: usize,
    ) -> Result<()> {
        indexing::add(
            &self.view(layout)?,
            axis,
            indices.view(of_indices)?,
            &x.view(of_x)?,
        )
    }

    fn index_add(
        &self,
        layout: &Layout,
        indices: &Self,
        of_indices: &Layout,
        x: &Self,
        of_x: &Layout,
        axis: usize,
    ) -> Result<Self> {
        let (table, indices) = (
            self.view(layout)?.copy()?,
            indexing::along(axis, layout, indices.view(of_indices)?)?,
        );
        indexing::add(&table, axis, indices, &x.view(of_x)?)?;
        self.with_result(table)
    }

    fn matmul(
        &self,
        other: &Self,
        (_, _, n, k): (usize, usize, usize, usize),
        layout: &Layout,
        of_other: &Layout,
    ) -> Result<Self> {
        let allows_tf32 = self.dtype() == DType::F32 && super::gemm_reduced_precision_f32();
        let options = MatmulOptions::new().precision(if allows_tf32 {
            Precision::Tf32
        } else {
            Precision::Full
        });
        self.map(layout, |a| {
            let (batch, mut b) = (&a.shape()[..a.rank() - 2], other.arithmetic(of_other)?);
            // candle asks only that both batches have as many matrices.
            if !b.shape().starts_with(batch) {
                b = b.contiguous()?.reshape(&[batch, &[k, n]].concat())?;
            }
            Ok(a.matmul_with(&b, options)?)
        })
    }

    fn copy_strided_src(&self, to: &mut Self, offset: usize, layout: &Layout) -> Result<()> {
        let dense = Layout::contiguous_with_offset(layout.shape(), offset);
        Ok(self.view(layout)?.copy_into(&to.view(&dense)?)?)
    }

    fn copy2d(
        &self,
        to: &mut Self,
        rows: usize,
        columns: usize,
        from_stride: usize,
        to_stride: usize,
        from_offset: usize,
        to_offset: usize,
    ) -> Result<()> {
        let from = self.part(from_offset, &[rows, columns], &[from_stride, 1])?;
        Ok(from.copy_into(&to.part(to_offset, &[rows, columns], &[to_stride, 1])?)?)
    }

    fn const_set(&mut self, value: crate::scalar::Scalar, layout: &Layout) -> Result<()> {
        Ok(self.view(layout)?.fill(convert::scalar(value))?)
    }
}
