use compute_core::{DType, Layout, Op, Result, TensorSpec};

use super::arrangement::Arrangement;

/// Something that `--op` can name.
pub struct Workload {
    pub name: &'static str,
    /// Whether it runs when no op is named.
    pub by_default: bool,
    /// How many sizes its shape may have.
    pub ranks: &'static [usize],
    /// Which sizes count the slices of every operand that depends on them. The last such slice is
    /// what gets verified.
    pub sliced: Sliced,
    pub gpu_shape: &'static [usize],
    pub cpu_shape: &'static [usize],
    pub build: fn(&Request<'_>) -> Result<Op>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sliced {
    First(usize),
    /// The largest but that of the axis. Such a workload takes an [`Arrangement`].
    Largest,
}

impl Workload {
    /// The op with 1 for each of its sliced sizes.
    pub fn one_slice(&self, request: &Request<'_>) -> Result<Op> {
        let mut shape = request.shape.to_vec();
        let axis = request.arrangement.axis(&shape);
        match self.sliced {
            Sliced::First(count) => shape[..count].fill(1),
            Sliced::Largest => {
                let others = shape
                    .iter_mut()
                    .enumerate()
                    .filter(|&(other, _)| other != axis);
                others
                    .map(|(_, size)| size)
                    .max()
                    .into_iter()
                    .for_each(|size| *size = 1);
            }
        }
        (self.build)(&Request {
            shape: &shape,
            ..*request
        })
    }
}

/// The dtype and shape that a workload is wanted in.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub offset: usize,
    pub arrangement: &'a Arrangement,
}

impl<'a> Request<'a> {
    pub fn new(dtype: DType, shape: &'a [usize]) -> Self {
        Self {
            dtype,
            shape,
            offset: 0,
            arrangement: Arrangement::PLAIN,
        }
    }

    pub fn input(&self, shape: &[usize]) -> Result<TensorSpec> {
        self.placed(Layout::contiguous(shape)?)
    }

    /// An input with this layout, but for the offset.
    pub fn placed(&self, layout: Layout) -> Result<TensorSpec> {
        let layout = Layout::new(self.offset, layout.shape(), layout.strides())?;
        Ok(TensorSpec::new(self.dtype, layout))
    }

    pub fn output(&self, shape: &[usize]) -> Result<TensorSpec> {
        TensorSpec::contiguous(self.dtype, shape)
    }
}
