//! candle's own custom ops, each as one kernel. A hook in each calls the function of its name.

use compute_dispatch::{DType, NormOptions, RopeOptions, SortOrder, Sorted, Tensor};

use super::{convert, CudaDevice};
use crate::Result;

/// Defines a custom op's `cuda_fwd`, from its operands and the fields that it needs.
#[doc(hidden)]
#[macro_export]
macro_rules! compute_fwd {
    ($function:ident($($operand:ident),* $(; $field:ident)?)) => {
        $crate::compute_fwd! { @method $function [$($field)?] [] $($operand)* }
    };
    // Each step of the recursion gives `layout` a scope of its own.
    (@method $function:ident $fields:tt [$($done:tt)*] $next:ident $($rest:ident)*) => {
        $crate::compute_fwd! { @method $function $fields [$($done)* ($next layout)] $($rest)* }
    };
    (@method $function:ident [$($field:ident)?] [($x:ident $of_x:ident) $(($other:ident $layout:ident))*]) => {
        fn cuda_fwd(
            &self,
            $x: &$crate::CudaStorage,
            $of_x: &$crate::Layout,
            $($other: &$crate::CudaStorage, $layout: &$crate::Layout,)*
        ) -> $crate::Result<($crate::CudaStorage, $crate::Shape)> {
            let device = $crate::backend::BackendStorage::device($x);
            let operands = [$x.view($of_x)?, $($other.view($layout)?),*];
            let y = $crate::compute::fused::$function(device, operands $(, self.$field)?)?;
            Ok(($x.with_result(y)?, $of_x.shape().clone()))
        }
    };
}

pub fn arg_sort(device: &CudaDevice, [x]: [Tensor; 1], ascending: bool) -> Result<Tensor> {
    let sorted = Sorted {
        values: device.unwritten(x.dtype(), x.shape())?,
        indices: device.unwritten(DType::U32, x.shape())?,
    };
    x.sort_into(
        -1,
        if ascending {
            SortOrder::Ascending
        } else {
            SortOrder::Descending
        },
        &sorted,
    )?;
    Ok(sorted.indices)
}

pub fn sigmoid(_: &CudaDevice, [x]: [Tensor; 1]) -> Result<Tensor> {
    Ok(x.sigmoid()?)
}

pub fn softmax(_: &CudaDevice, [x]: [Tensor; 1]) -> Result<Tensor> {
    Ok(x.softmax()?)
}

pub fn rms_norm(_: &CudaDevice, [x, weight]: [Tensor; 2], eps: f32) -> Result<Tensor> {
    Ok(x.rms_norm(norm(eps).weight(&weight))?)
}

pub fn layer_norm(_: &CudaDevice, [x, weight, bias]: [Tensor; 3], eps: f32) -> Result<Tensor> {
    Ok(x.layer_norm(norm(eps).weight(&weight).bias(&bias))?)
}

/// candle allows an eps of 0, and we do not.
fn norm<'a>(eps: f32) -> NormOptions<&'a Tensor> {
    NormOptions::new(if eps == 0.0 { f32::MIN_POSITIVE } else { eps }.into())
}

pub fn rope(device: &CudaDevice, operands: [Tensor; 3]) -> Result<Tensor> {
    turn(device, operands, false, [1, 2])
}

pub fn rope_interleaved(device: &CudaDevice, operands: [Tensor; 3]) -> Result<Tensor> {
    turn(device, operands, true, [1, 2])
}

pub fn rope_tokens_first(device: &CudaDevice, operands: [Tensor; 3]) -> Result<Tensor> {
    turn(device, operands, false, [2, 1])
}

/// The tables are `[tokens, pairs]`, or have a batch before that.
fn turn(
    device: &CudaDevice,
    [x, cos, sin]: [Tensor; 3],
    interleaved: bool,
    [heads, tokens]: [usize; 2],
) -> Result<Tensor> {
    let (shape, order) = ([x.dim(0)?, x.dim(tokens)?], [0, heads, tokens, 3]);
    let batch_stride = if cos.rank() == 3 { cos.dim(1)? } else { 0 };
    let counting = device.counting(shape[0] * batch_stride + shape[1])?;
    let positions = convert::strided(&counting, counting.dtype(), 0, &shape, &[batch_stride, 1])?;
    let rows = |table: &Tensor| table.reshape_inferred(&[-1, table.dim(-1)? as isize]);
    let (cos, sin, y) = (
        rows(&cos)?,
        rows(&sin)?,
        device.unwritten(x.dtype(), x.shape())?,
    );
    let options = RopeOptions::new(&cos, &sin).interleaved(interleaved);
    x.permute(&order)?
        .rope_into(&positions, options, &y.permute(&order)?)?;
    Ok(y)
}
