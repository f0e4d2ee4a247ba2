//! Metadata `views`: where each operand lies in the device's buffer.
//!
//! The tensors themselves are stored plainly, so a program that ignores this reads the same case.

use std::collections::{BTreeMap, HashMap};

use compute_core::{Layout, Op, TensorSpec};
use serde::{Deserialize, Serialize};

use super::error::FileError;
use super::limits::check_size;
use crate::assemble::Parts;
use crate::problem::operands;
use crate::tensor::Tensor;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct View {
    #[serde(default)]
    offset: usize,
    strides: Vec<isize>,
}

/// The views of the operands that are not contiguous at offset 0, if there are any.
pub(super) fn describe(op: &Op) -> Option<String> {
    let mut views = BTreeMap::new();
    for operand in operands(op) {
        let layout = operand.layout();
        if *layout != layout.to_contiguous() {
            let (offset, strides) = (layout.offset(), layout.strides().to_vec());
            views.insert(operand.name(), View { offset, strides });
        }
    }
    serde_json::to_string(&views)
        .ok()
        .filter(|_| !views.is_empty())
}

pub(super) fn apply(text: &str, parts: &mut Parts) -> Result<(), FileError> {
    let wrong = |cause: String| FileError::Metadata(format!("metadata `views`: {cause}"));
    let views: BTreeMap<String, View> =
        serde_json::from_str(text).map_err(|error| wrong(error.to_string()))?;
    for (name, view) in views {
        let Some(part) = parts.list.iter_mut().find(|part| part.name == name) else {
            return Err(wrong(format!("the op has no operand `{name}`")));
        };
        let layout = Layout::new(view.offset, part.placement.shape(), &view.strides)
            .map_err(|error| wrong(format!("`{name}`: {error}")))?;
        part.placement = TensorSpec::new(part.placement.dtype(), layout);
        check_size(&name, &part.placement)?;
        if !part.is_output && part.data.as_ref().is_some_and(|data| !fits(data, &layout)) {
            return Err(wrong(format!(
                "it puts different values of `{name}` in one place"
            )));
        }
    }
    Ok(())
}

/// Whether the elements that `layout` puts in one place are equal.
fn fits(data: &Tensor, layout: &Layout) -> bool {
    let mut placed = HashMap::new();
    let mut pairs = layout.offsets().zip(data.elements());
    layout.is_disjoint()
        || pairs.all(|(position, bits)| *placed.entry(position).or_insert(bits) == bits)
}
