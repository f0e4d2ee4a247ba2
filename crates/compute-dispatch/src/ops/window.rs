//! Options that have a value for each spatial axis.

use compute_core::op::Window;
use compute_core::{Error, Result};

/// One number for every spatial axis, or `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerAxis {
    all: usize,
    height: Option<usize>,
}

impl From<usize> for PerAxis {
    fn from(all: usize) -> Self {
        Self { all, height: None }
    }
}

impl From<[usize; 2]> for PerAxis {
    fn from([height, width]: [usize; 2]) -> Self {
        Self {
            all: width,
            height: Some(height),
        }
    }
}

impl PerAxis {
    /// The numbers for a tensor of this shape. The op itself refuses an impossible rank.
    pub(super) fn along(self, op: &'static str, shape: &[usize]) -> Result<Vec<usize>> {
        match (self.height, shape.len()) {
            (Some(height), 3) => {
                let detail = format!(
                    "{:?} is for two spatial axes, but {shape:?} has one",
                    [height, self.all]
                );
                Err(Error::Shape { op, detail })
            }
            (_, 3) => Ok(vec![self.all]),
            (height, _) => Ok(vec![height.unwrap_or(self.all), self.all]),
        }
    }
}

pub(super) fn windows(
    op: &'static str,
    shape: &[usize],
    sizes: &[usize],
    options: [PerAxis; 3],
) -> Result<Vec<Window>> {
    let [stride, padding, dilation] = options.map(|option| option.along(op, shape));
    let all = sizes.iter().zip(stride?).zip(padding?).zip(dilation?);
    Ok(all
        .map(|(((&size, stride), padding), dilation)| Window {
            size,
            stride,
            padding,
            dilation,
        })
        .collect())
}
