//! The order in which to walk the axes.

use std::cmp::Reverse;

use compute_core::{Layout, MAX_RANK, Result};

/// Puts the axes of layouts of one shape in the order that they have in the memory of
/// `layouts[leader]`, and merges those that can be merged.
pub(crate) fn follow_memory(layouts: &mut [Layout], leader: usize) -> Result<()> {
    if !layouts[leader].is_contiguous() {
        let strides = layouts[leader].strides();
        let order = &mut std::array::from_fn::<_, MAX_RANK, _>(|axis| axis)[..strides.len()];
        // A stride of 0 goes first, so that the last axis is one that moves.
        order.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs().wrapping_sub(1)));
        for layout in layouts.iter_mut() {
            *layout = layout.permute(order)?;
        }
    }
    Layout::coalesce(layouts);
    Ok(())
}
