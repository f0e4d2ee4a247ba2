//! The CPU backend keeps the accuracy contract on any op, layout and bits.
#![no_main]

use compute_conformance::Case;
use compute_fuzz::{Choices, is_small, operands};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut choices = Choices::new(bytes, false);
    let Ok(op) = choices.op() else { return };
    if !operands(&op).all(|operand| is_small(operand.layout())) {
        return;
    }
    let mut data = choices.rest().iter().copied().cycle();
    let mut buffer = |size| (0..size).map(|_| data.next().unwrap_or(0)).collect();
    let read = operands(&op).take(op.inputs().len() + usize::from(op.reads_outputs()));
    let buffers: Vec<Vec<u8>> = read.map(|operand| buffer(operand.buffer_size())).collect();
    let device = compute_cpu::device().unwrap();
    if let Err(failure) = Case::new(op, buffers).unwrap().check(&device) {
        panic!("{}", failure.shrink(&device));
    }
});
