//! Ops on the caller's own memory.

use compute_core::op::{Fill, Unary, UnaryFunction};
use compute_core::{DType, Error, Layout, Result, TensorSpec};
use compute_cpu::{borrow_memory, borrow_memory_mut};

#[test]
fn interleaved_views_of_one_array_are_input_and_output() -> Result<()> {
    let device = compute_cpu::device()?;
    let mut values = [1.0f32, 0.0, 4.0, 0.0, 9.0, 0.0];
    let (start, size) = (values.as_mut_ptr().cast::<u8>(), size_of_val(&values));
    let every_other =
        |offset| Layout::new(offset, &[3], &[2]).map(|at| TensorSpec::new(DType::F32, at));
    let sqrt = Unary::new(UnaryFunction::Sqrt, every_other(0)?, every_other(1)?)?;
    // SAFETY: the op reads only the even elements, and writes only the odd ones.
    let (x, y) = unsafe {
        (
            borrow_memory(&device, start, size)?,
            borrow_memory_mut(&device, start, size)?,
        )
    };
    device.run(&sqrt.into(), &[&x], &[&y])?;
    assert_eq!(values, [1.0, 1.0, 4.0, 2.0, 9.0, 3.0]);
    Ok(())
}

#[test]
fn a_shared_borrow_is_never_written() -> Result<()> {
    let device = compute_cpu::device()?;
    let values = [7u8; 4];
    // SAFETY: `values` outlives the buffer, and does not change.
    let buffer = unsafe { borrow_memory(&device, values.as_ptr(), 4)? };
    let fill = Fill::new(0, TensorSpec::contiguous(DType::U8, &[4])?)?.into();
    for outcome in [device.run(&fill, &[], &[&buffer]), buffer.write(0, &[0u8])] {
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("borrowed for reading")
        );
    }
    assert_eq!(buffer.to_vec::<u8>()?, [7; 4]);
    Ok(())
}

#[test]
fn memory_that_is_misaligned_for_the_dtype_is_refused() -> Result<()> {
    let device = compute_cpu::device()?;
    let mut words = [0u32; 2];
    // SAFETY: these four bytes are inside `words`, which outlives the buffer.
    let buffer = unsafe { borrow_memory_mut(&device, words.as_mut_ptr().cast::<u8>().add(1), 4)? };
    let fill = Fill::new(1, TensorSpec::contiguous(DType::F32, &[1])?)?.into();
    let error = device.run(&fill, &[], &[&buffer]).unwrap_err();
    assert!(error.to_string().contains("not aligned for f32"), "{error}");
    Ok(())
}

#[test]
fn only_a_cpu_device_borrows() {
    // SAFETY: the range is empty.
    let outcome = unsafe { borrow_memory(&compute_reference::device(), [].as_ptr(), 0) };
    assert!(matches!(outcome, Err(Error::InvalidArgument { .. })));
}
