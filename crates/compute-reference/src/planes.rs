//! What the ops on images and signals share.

use compute_core::op::{Operand, Window, planar};

/// Batch, channels, rows and columns. A signal is one row.
pub(crate) fn sizes(operand: &Operand) -> [usize; 4] {
    let layout = planar(operand.layout());
    std::array::from_fn(|axis| layout.shape()[axis])
}

/// Down and across.
pub(crate) fn windows(given: &[Window]) -> [Window; 2] {
    [
        if given.len() == 2 {
            given[0]
        } else {
            Window::new(1)
        },
        given[given.len() - 1],
    ]
}

/// Each tap of the window at `place` that lies within `len` elements, and its element.
pub(crate) fn taps(
    window: Window,
    place: usize,
    len: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..window.size).filter_map(move |tap| {
        let at = (place * window.stride + tap * window.dilation).checked_sub(window.padding)?;
        (at < len).then_some((tap, at))
    })
}

/// The plane, row and column of each element, in row-major order.
pub(crate) fn places(operand: &Operand) -> impl ExactSizeIterator<Item = [usize; 3]> + use<> {
    let [_, _, rows, columns] = sizes(operand);
    (0..operand.layout().len())
        .map(move |at| [at / columns / rows, at / columns % rows, at % columns])
}
