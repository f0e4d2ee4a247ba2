//! Faults of sums into places, of integers and of large angles.

use compute_core::DType::{BF16, F32, I32, U32};
use compute_core::op::{BinaryFunction, Cumsum, IntegerBinary, ScatterAlong, Unary, UnaryFunction};
use compute_core::{Device, Result};

use crate::{assert_close, decode, encode, run, spec, varied};

pub fn scatter_add_stalls(device: &Device) -> Result<()> {
    for width in [1, 8] {
        let op = ScatterAlong::adding(
            0,
            spec(BF16, &[1024, width]),
            spec(U32, &[1024, 1]),
            spec(BF16, &[1, width]),
        )?;
        let (ones, zeros) = (
            device.upload(&encode(BF16, &vec![1.0; 1024 * width]))?,
            device.alloc(4 * 1024)?,
        );
        let y = device.alloc(2 * width)?;
        device.run(&op.into(), &[&ones, &zeros], &[&y])?;
        assert_eq!(decode(BF16, &y.to_vec()?), vec![1024.0; width]);
    }
    Ok(())
}

pub fn scatter_add_changes_from_run_to_run(device: &Device) -> Result<()> {
    let count = 5000;
    let op =
        ScatterAlong::adding(0, spec(F32, &[count]), spec(U32, &[count]), spec(F32, &[3]))?.into();
    let indices = device.upload(&Vec::from_iter((0..count as u32).map(|place| place % 3)))?;
    let x = device.upload(&encode(F32, &varied(count)))?;
    let bits = || -> Result<Vec<u32>> {
        let y = device.alloc(12)?;
        device.run(&op, &[&x, &indices], &[&y])?;
        y.to_vec()
    };
    let first = bits()?;
    for _ in 0..4 {
        assert_eq!(bits()?, first);
    }
    Ok(())
}

pub fn running_sum_stalls(device: &Device) -> Result<()> {
    let row = spec(BF16, &[16384]);
    let y = run(device, Cumsum::new(0, row, row)?, &[&[1.0; 16384]])?;
    assert_eq!([y[511], y[16383]], [512.0, 16384.0]);
    Ok(())
}

pub fn integer_division_traps(device: &Device) -> Result<()> {
    let (three, least) = (spec(I32, &[3]), f64::from(i32::MIN));
    let op = IntegerBinary::new(BinaryFunction::Div, three, three, three)?;
    assert_eq!(
        run(device, op, &[&[7.0, least, -7.0], &[0.0, -1.0, 2.0]])?,
        [0.0, least, -3.0]
    );
    Ok(())
}

pub fn large_angle_is_reduced_in_f32(device: &Device) -> Result<()> {
    let (angles, three) = ([100_000.0, 2f64.powi(40), -2f64.powi(127)], spec(F32, &[3]));
    for (function, exact) in [
        (UnaryFunction::Sin, angles.map(f64::sin)),
        (UnaryFunction::Cos, angles.map(f64::cos)),
    ] {
        assert_close(
            &run(device, Unary::new(function, three, three)?, &[&angles])?,
            &exact,
            3e-7,
        );
    }
    Ok(())
}
