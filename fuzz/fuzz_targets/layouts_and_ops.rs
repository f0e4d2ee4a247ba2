//! No size, stride or option makes validation panic, and what it accepts stays in its buffers.
#![no_main]

use std::collections::HashSet;

use compute_core::{Buffer, Error, Layout, MAX_ELEMENTS, Op, Result};
use compute_fuzz::{Choices, is_small, operands};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = views(&mut Choices::new(bytes, true));
    let mut choices = Choices::new(bytes, true);
    if let Ok(op) = choices.op() {
        operands(&op).for_each(|operand| check_layout(operand.layout()));
        run(&op, choices.any());
    }
});

fn views(choices: &mut Choices<'_>) -> Result<()> {
    let shape = choices.shape();
    let mut layout = choices.layout(&shape)?;
    for _ in 0..6 {
        check_layout(&layout);
        let (before, axis) = (layout, choices.below(9));
        layout = match choices.below(5) {
            0 => layout.transpose(axis, choices.below(9))?,
            1 => layout.narrow(axis, choices.size(), choices.size())?,
            2 => layout.broadcast_to(&choices.shape())?,
            3 => same_order(&before, layout.reshape(&choices.shape())?.unwrap_or(layout)),
            _ => {
                let mut merged = [layout];
                Layout::coalesce(&mut merged);
                same_order(&before, merged[0])
            }
        };
        assert!(
            layout.extent() <= before.extent(),
            "{layout} leaves {before}"
        );
    }
    Ok(())
}

fn same_order(before: &Layout, after: Layout) -> Layout {
    let first = |layout: &Layout| layout.offsets().take(200).collect::<Vec<_>>();
    assert_eq!(first(before), first(&after), "{before} became {after}");
    after
}

fn check_layout(layout: &Layout) {
    assert!(layout.extent() <= MAX_ELEMENTS && layout.len() <= MAX_ELEMENTS);
    let late = layout
        .offsets()
        .skip(layout.len().saturating_sub(50).max(50));
    let positions: Vec<usize> = layout.offsets().take(50).chain(late).collect();
    assert!(positions.iter().all(|&at| at < layout.extent()), "{layout}");
    let distinct = positions.iter().collect::<HashSet<_>>().len();
    assert!(
        !layout.is_disjoint() || distinct == positions.len(),
        "{layout}"
    );
}

/// Runs `op` on buffers of `size` bytes, which it must refuse unless they are large enough.
fn run(op: &Op, size: u16) {
    let fits = operands(op).all(|operand| operand.buffer_size() <= size.into());
    if fits && !operands(op).all(|operand| is_small(operand.layout())) {
        return;
    }
    let device = compute_reference::device();
    let buffers: Vec<Buffer> = operands(op)
        .map(|_| device.alloc(size.into()).unwrap())
        .collect();
    let buffers: Vec<&Buffer> = buffers.iter().collect();
    let (inputs, outputs) = buffers.split_at(op.inputs().len());
    match device.run(op, inputs, outputs) {
        Ok(()) if fits => {}
        Err(Error::OutOfBounds { .. }) if !fits => {}
        other => panic!("{op} on {size} bytes: {other:?}"),
    }
}
