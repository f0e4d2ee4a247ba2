use compute_core::{DType, Layout, Op, Result, TensorSpec};

/// Something that `--op` can name.
pub struct Workload {
    pub name: &'static str,
    /// Whether it runs when no op is named.
    pub by_default: bool,
    /// How many sizes its shape may have. The first size must count the outermost slices of every
    /// operand that depends on it, since the last slice is what gets verified.
    pub ranks: &'static [usize],
    pub gpu_shape: &'static [usize],
    pub cpu_shape: &'static [usize],
    pub build: fn(&Request<'_>) -> Result<Op>,
}

impl Workload {
    /// The op with 1 for the first size of its shape.
    pub fn one_slice(&self, request: &Request<'_>) -> Result<Op> {
        let shape = [&[1], &request.shape[1..]].concat();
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
