//! How much a case file may ask for.

use compute_core::{Error, Op, TensorSpec};

use crate::op;

/// The most elements that a tensor of a case file may have or reach over, the result included.
/// Later versions may raise it.
pub const MAX_FILE_ELEMENTS: usize = 1 << 30;
/// The most multiplications that the matmul of a case file may take: 16384 cubed.
/// Later versions may raise it.
pub const MAX_FILE_PRODUCTS: u64 = 1 << 42;

pub(super) fn check_limits(op: &Op) -> Result<(), Error> {
    let mut outputs = op.outputs().iter();
    outputs.try_for_each(|output| check_size(output.name(), output))?;
    let products = op::family(op)?.products();
    if products > MAX_FILE_PRODUCTS {
        return Err(Error::TooLarge {
            what: format!("a {} of {products} multiplications", op.name()),
            limit: MAX_FILE_PRODUCTS,
        });
    }
    Ok(())
}

pub(super) fn check_size(name: &str, spec: &TensorSpec) -> Result<(), Error> {
    let elements = spec.layout().len().max(spec.layout().extent());
    if elements > MAX_FILE_ELEMENTS {
        return Err(Error::TooLarge {
            what: format!("`{name}`, {spec}, with {elements} elements,"),
            limit: MAX_FILE_ELEMENTS as u64,
        });
    }
    Ok(())
}
