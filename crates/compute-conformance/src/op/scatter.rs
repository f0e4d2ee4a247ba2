use compute_core::Result;

use crate::generate::{Source, Values};
use crate::options::Options;

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (table, rows) = super::gather::indices(source)?;
    source.input("x", source.dtype, &rows, &[Values::Bits])?;
    source.output("y", source.dtype, &table, Some(&[Values::Bits]))?;
    Ok(Options::Scatter {})
}
