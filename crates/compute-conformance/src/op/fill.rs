use compute_core::Result;
use compute_core::op::Fill;

use crate::generate::Source;
use crate::options::Options;
use crate::tensor::scalar;

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (dtype, shape) = (source.dtype, source.any_shape());
    let value = source.tensor(dtype, &[], super::cast::VALUES)?;
    source.output("y", dtype, &shape, None)?;
    Options::of(&Fill::new(scalar(dtype, &value.bytes), value.spec)?.into())
}
