//! Walks operands of one shape together, line by line, where they lie.

use compute_core::{Layout, Result};

use crate::brick::follow_memory;
use crate::line::{Line, LineMut};
use crate::parallel;
use crate::view::{Input, Output};
use crate::walk::{self, axis_from_end};

/// Three lines of f32 then fill three quarters of a 32 KiB cache.
pub(super) const LONGEST: usize = 2048;
/// Shorter rows cost more to set up than strided columns cost to walk.
const SHORT_ROW: usize = 12;
/// Roughly the time to set up a line.
pub(super) const LINE_NANOS: f32 = 20.0;
/// The most inputs that any op has, and its output.
const MAX_OPERANDS: usize = 4;

pub(super) type Block<'a, const N: usize> =
    dyn Fn([Line<'_>; N], LineMut<'_>) -> Result<()> + Sync + 'a;

/// The layouts of the inputs and then of `y`, on as few axes as can be.
pub(super) fn in_order_of_output(
    inputs: &[Input<'_>],
    y: Output<'_>,
) -> Result<[Layout; MAX_OPERANDS]> {
    let mut layouts = [*y.layout(); MAX_OPERANDS];
    for (layout, input) in layouts.iter_mut().zip(inputs) {
        assert!(input.layout().shape() == y.layout().shape());
        *layout = *input.layout();
    }
    follow_memory(&mut layouts[..=inputs.len()], inputs.len())?;
    Ok(layouts)
}

/// Calls `block` on matching lines of every input and of `y`, which together cover `y` once. A line
/// is always the operand's own memory, so an op may reach out from each element.
pub(super) fn each_line<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    let layouts = &mut in_order_of_output(&inputs, y)?[..=N];
    let [width, height] = [0, 1].map(|back| axis_from_end(&layouts[N], back).0);
    if width < SHORT_ROW && height > 4 * width {
        for layout in layouts.iter_mut() {
            *layout = layout.transpose(layout.rank() - 2, layout.rank() - 1)?;
        }
    }
    // SAFETY: these are the same elements, in another order.
    let (inputs, y) = unsafe { with_layouts(inputs, y, layouts) };
    each_piece_of_rows(inputs, y, LONGEST, nanos_per_element, block)
}

/// # Safety
/// As for [`Input::with_layout`] and [`Output::with_layout`].
pub(super) unsafe fn with_layouts<'a, const N: usize>(
    inputs: [Input<'a>; N],
    y: Output<'a>,
    layouts: &'a [Layout],
) -> ([Input<'a>; N], Output<'a>) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        let input = |index: usize| inputs[index].with_layout(&layouts[index]);
        (std::array::from_fn(input), y.with_layout(&layouts[N]))
    }
}

/// Like [`each_line`], on the rows as they are, in pieces of `longest` or fewer elements.
pub(super) fn each_piece_of_rows<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    longest: usize,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    assert!(
        inputs
            .iter()
            .all(|input| input.layout().shape() == y.layout().shape())
    );
    let width = axis_from_end(y.layout(), 0).0;
    let threads = parallel::threads_for(y.layout().len() as f32 * nanos_per_element);
    let share = (y.layout().len() / (8 * threads - 7)).next_multiple_of(LONGEST);
    let longest = longest.min(share.max(LONGEST));
    let across = width.div_ceil(longest);
    let nanos = LINE_NANOS + width.min(longest) as f32 * nanos_per_element;
    parallel::each_range(walk::count(y.layout(), 1) * across, nanos, &|pieces| {
        let rows = pieces.start / across..pieces.end.div_ceil(across);
        let mut starts = inputs.map(|input| walk::row_starts(input.layout(), rows.start));
        for (row, start) in rows.clone().zip(walk::row_starts(y.layout(), rows.start)) {
            let starts = starts
                .each_mut()
                .map(|starts| starts.next().unwrap_or_default());
            let own =
                pieces.start.saturating_sub(row * across)..across.min(pieces.end - row * across);
            for left in own.map(|piece| piece * longest) {
                let len = longest.min(width - left);
                let locate = |layout: &Layout, start: usize| {
                    let stride = axis_from_end(layout, 0).1;
                    (start.wrapping_add_signed(left as isize * stride), stride)
                };
                // SAFETY: these are parts of rows, and no other task has this part of `y`.
                unsafe {
                    let lines = std::array::from_fn(|index| {
                        let (input, (position, stride)) =
                            (inputs[index], locate(inputs[index].layout(), starts[index]));
                        Line::new(input.address(position), input.dtype(), len, stride)
                    });
                    let (position, stride) = locate(y.layout(), start);
                    block(
                        lines,
                        LineMut::new(y.address(position), y.dtype(), len, stride),
                    )?;
                }
            }
        }
        Ok(())
    })
}
