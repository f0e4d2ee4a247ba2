use compute_core::{DType, Result};

use crate::generate::{Source, Values};
use crate::options::Options;

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (dtype, shape) = (source.dtype, source.any_shape());
    let conditions = Values::OneOf(&[0.0, 0.0, 0.0, 1.0, 2.0, 128.0, 255.0]);
    let inputs = [
        ("condition", DType::U8, conditions),
        ("a", dtype, Values::Bits),
        ("b", dtype, Values::Bits),
    ];
    for (name, dtype, values) in inputs {
        let own = if source.one_in(4) {
            source.collapse(&shape)
        } else {
            shape.clone()
        };
        source.input(name, dtype, &own, &[values])?;
    }
    source.output("y", dtype, &shape, None)?;
    Ok(Options::Select {})
}
