use compute_core::Result;

use crate::generate::{Source, Values};
use crate::options::Options;

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (dtype, shape) = (source.dtype, source.any_shape());
    source.input("x", dtype, &shape, &[Values::Bits])?;
    source.output("y", dtype, &shape, None)?;
    Ok(Options::Copy {})
}
