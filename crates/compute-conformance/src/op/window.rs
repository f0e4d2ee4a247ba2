//! Windows as a file's options.

use compute_core::op::Window;
use compute_core::{Result, TensorSpec};

use crate::options::{Options, wrong};

/// A list with one number for each of `sizes`.
pub(super) fn list(options: &Options, key: &str, default: Vec<usize>) -> Result<Vec<usize>> {
    let count = default.len();
    let list = options.get_or(key, default)?;
    if list.len() != count {
        return Err(wrong(format!(
            "option `{key}` is {list:?}, but there are {count} spatial axes"
        )));
    }
    Ok(list)
}

/// Windows of these sizes, with the lists `stride`, `padding` and `dilation`.
pub(super) fn read(options: &Options, sizes: &[usize], strides: Vec<usize>) -> Result<Vec<Window>> {
    let stride = list(options, "stride", strides)?;
    let padding = list(options, "padding", vec![0; sizes.len()])?;
    let dilation = list(options, "dilation", vec![1; sizes.len()])?;
    let window = |axis: usize| Window {
        size: sizes[axis],
        stride: stride[axis],
        padding: padding[axis],
        dilation: dilation[axis],
    };
    Ok((0..sizes.len()).map(window).collect())
}

pub(super) fn each(windows: &[Window], field: fn(&Window) -> usize) -> Vec<usize> {
    windows.iter().map(field).collect()
}

/// Adds `stride` and `padding`.
pub(super) fn write(options: Options, windows: &[Window]) -> Options {
    options
        .with("stride", each(windows, |it| it.stride))
        .with("padding", each(windows, |it| it.padding))
}

/// The sizes after batch and channels.
pub(super) fn spatial(spec: &TensorSpec) -> &[usize] {
    spec.shape().get(2..).unwrap_or(&[])
}
