use compute_core::{DType, Layout, Op, Result, TensorSpec};

/// Something that `--op` can name.
pub struct Workload {
    pub name: &'static str,
    /// Whether it runs when no op is named.
    pub by_default: bool,
    /// How many sizes its shape may have.
    pub ranks: &'static [usize],
    /// How many of the first sizes count the outermost slices of every operand that depends on
    /// them. The last such slice is what gets verified.
    pub sliced_sizes: usize,
    pub gpu_shape: &'static [usize],
    pub cpu_shape: &'static [usize],
    pub build: fn(&Request<'_>) -> Result<Op>,
}

impl Workload {
    /// The op with 1 for each of its sliced sizes.
    pub fn one_slice(&self, request: &Request<'_>) -> Result<Op> {
        let mut shape = request.shape.to_vec();
        shape[..self.sliced_sizes].fill(1);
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
}

impl<'a> Request<'a> {
    pub fn new(dtype: DType, shape: &'a [usize]) -> Self {
        Self {
            dtype,
            shape,
            offset: 0,
        }
    }

    pub fn input(&self, shape: &[usize]) -> Result<TensorSpec> {
        let layout = Layout::new(self.offset, shape, Layout::contiguous(shape)?.strides())?;
        Ok(TensorSpec::new(self.dtype, layout))
    }

    pub fn output(&self, shape: &[usize]) -> Result<TensorSpec> {
        TensorSpec::contiguous(self.dtype, shape)
    }
}
