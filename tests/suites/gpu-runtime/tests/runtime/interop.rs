use std::ptr;

use compute_dispatch::gpu::{borrow_memory, device_pointer, raw_stream};
use compute_dispatch::{AddNorm, DType, Error, GeluForm, Layout, NormOptions, Tensor};

use crate::harness::{assert_close, open, stats, wavy};

on_every_gpu! {
    fn ops_run_on_borrowed_memory_and_stay_inside_it(device) {
        let values = wavy(1 + 3 * 37 + 1, 0.0);
        let run = |rows: &Tensor| {
            rows.layer_norm(NormOptions::new(1e-5))?.gelu_into(GeluForm::Erf, rows)
        };
        let expected = Tensor::from_slice(&open("reference"), &values, &[values.len()])?;
        run(&expected.narrow(0, 1, 3 * 37)?.reshape(&[3, 37])?)?;

        let owner = Tensor::from_slice(device, &values, &[values.len()])?;
        let second = device_pointer(&owner.narrow(0, 1, 1)?)?;
        // SAFETY: the bytes are the inside of `owner`, which outlives the work on them.
        let borrowed = unsafe { borrow_memory(device, second, 3 * 37 * 4) }?;
        let rows = Tensor::from_buffer(borrowed, DType::F32, Layout::contiguous(&[3, 37])?)?;
        assert_eq!(device_pointer(&rows)?, second);
        run(&rows)?;
        drop(rows);
        assert_close(&owner, &expected);
        assert_eq!(stats(device).buffers, 1, "dropping what was borrowed frees nothing");
        Ok(())
    }

    fn the_sum_of_a_long_row_may_go_to_borrowed_memory(device) {
        let (width, options) = (40_001, NormOptions::new(1e-5));
        let values = wavy(width, 0.0);
        let x = Tensor::from_slice(&open("reference"), &values, &[width])?;
        let expected = x.add_rms_norm(&x, options)?;

        let (x, owner) = (x.to_device(device)?, Tensor::zeros(device, DType::F32, &[1 + width])?);
        // SAFETY: the bytes are inside `owner`, which outlives the work on them.
        let borrowed = unsafe { borrow_memory(device, device_pointer(&owner)?.wrapping_byte_add(4), 4 * width) }?;
        let sum = &Tensor::from_buffer(borrowed, DType::F32, Layout::contiguous(&[width])?)?;
        let normalized = &Tensor::zeros(device, DType::F32, &[width])?;
        x.add_rms_norm_into(&x, options, AddNorm { sum, normalized })?;
        assert_close(sum, &expected.sum);
        assert_close(normalized, &expected.normalized);
        Ok(())
    }

    fn borrowed_memory_must_be_aligned_to_its_dtype(device) {
        let owner = Tensor::zeros(device, DType::I16, &[32])?;
        // SAFETY: the bytes are inside `owner`, which outlives the work on them.
        let borrowed = unsafe { borrow_memory(device, device_pointer(&owner)?.wrapping_byte_add(2), 16) }?;
        let fill_as = |dtype| Tensor::from_buffer(borrowed.clone(), dtype, Layout::contiguous(&[2])?)?.fill(7);
        assert_fails!(fill_as(DType::F32), Error::InvalidArgument { detail, .. } if detail.contains("multiple of 4"));
        fill_as(DType::I16)?;
        assert_eq!(owner.to_vec::<i16>()?[..4], [0, 7, 7, 0]);
        Ok(())
    }

    fn what_cannot_be_device_memory_is_refused(device) {
        let cpu = open("cpu");
        // SAFETY: each is refused, or has no bytes.
        unsafe {
            assert_fails!(borrow_memory(device, ptr::null_mut(), 1), Error::InvalidArgument { .. });
            assert_fails!(borrow_memory(device, ptr::dangling_mut(), usize::MAX), Error::InvalidArgument { .. });
            assert_fails!(borrow_memory(&cpu, ptr::null_mut(), 0), Error::Unsupported { .. });
            assert_eq!(borrow_memory(device, ptr::null_mut(), 0)?.size(), 0);
        }
        assert_fails!(device_pointer(&Tensor::zeros(&cpu, DType::U8, &[4])?), Error::Unsupported { .. });
        assert_fails!(raw_stream(&cpu), Error::Unsupported { .. });
        assert!(!raw_stream(device)?.is_null());
        Ok(())
    }
}
