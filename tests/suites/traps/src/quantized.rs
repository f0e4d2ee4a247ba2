//! Faults in quantised weights.

use compute_core::DType::{F32, U8};
use compute_core::op::{ActivationRounding, BlockFormat, Dequantize, QuantizedMatmul};
use compute_core::{Device, Result, f16};

use crate::{run, spec};

const ROUNDINGS: [ActivationRounding; 3] = [
    ActivationRounding::None,
    ActivationRounding::Bits16,
    ActivationRounding::Bits8,
];

fn block(halves: &[f32], codes: &[u8]) -> Vec<u8> {
    let bytes = |&half| f16::from_f32(half).to_le_bytes();
    let halves = halves.iter().flat_map(bytes);
    halves.chain(codes.iter().copied()).collect()
}

fn numbers(bytes: &[u8]) -> Vec<f64> {
    bytes.iter().copied().map(f64::from).collect()
}

fn dequantize(device: &Device, format: BlockFormat, n: usize, blocks: &[u8]) -> Result<Vec<f64>> {
    let w = spec(U8, &[n, blocks.len() / n]);
    let y = spec(F32, &[n, format.row_len(blocks.len() / n)?]);
    run(device, Dequantize::new(format, w, y)?, &[&numbers(blocks)])
}

fn product(format: BlockFormat, [m, k, n]: [usize; 3]) -> Result<QuantizedMatmul> {
    let w = spec(U8, &[n, format.row_bytes(k)?]);
    QuantizedMatmul::new(format, spec(F32, &[m, k]), w, spec(F32, &[m, n]))
}

/// `fixtures/make_gguf_blocks.py` describes the file.
pub fn a_format_differs_from_the_gguf_package(device: &Device) -> Result<()> {
    let mut rest = &include_bytes!("../fixtures/gguf_blocks.bin")[..];
    for &format in BlockFormat::ALL {
        let mut take = |len| rest.split_off(..len).expect("the file has every format");
        let number = u32::from_le_bytes(take(4).as_chunks().0[0]);
        assert_eq!(BlockFormat::from_gguf_type(number), Some(format));
        let name = String::from_utf8_lossy(take(4));
        assert_eq!(BlockFormat::from_name(&name), Some(format));
        let got = dequantize(device, format, 2, take(format.row_bytes(512)?))?;
        let expected = take(4 * 512).as_chunks().0.iter();
        let expected: Vec<f64> = expected.map(|&it| f32::from_le_bytes(it).into()).collect();
        assert_eq!(got, expected, "{format}");
    }
    Ok(())
}

pub fn block_unpacked_wrongly(device: &Device) -> Result<()> {
    let (mut codes, mut expected) = ([0x88; 16], [0.0; 32]);
    (codes[0], expected[0], expected[16]) = (0xf1, -3.5, 3.5);
    let y = dequantize(device, BlockFormat::Q4_0, 1, &block(&[0.5], &codes))?;
    assert_eq!(y, expected);
    Ok(())
}

pub fn read_past_the_last_row(device: &Device) -> Result<()> {
    let w = numbers(&[block(&[1.0], &[1; 32]).repeat(9), vec![0xff; 512]].concat());
    for m in [1, 20] {
        let op = product(BlockFormat::Q8_0, [m, 96, 3])?;
        let y = run(device, op, &[&vec![1.0; m * 96], &w])?;
        assert_eq!(y, vec![96.0; m * 3]);
    }
    Ok(())
}

pub fn activations_pass_through_f16(device: &Device) -> Result<()> {
    let w = numbers(&block(&[0.0, 1.0 / 64.0], &[0; 16]));
    for (m, rounding) in [1, 20]
        .into_iter()
        .flat_map(|m| ROUNDINGS.map(|it| (m, it)))
    {
        let op = product(BlockFormat::Q4_1, [m, 32, 1])?.with_rounding(rounding);
        let y = run(device, op, &[&vec![1e5; m * 32], &w])?;
        let is_exact = rounding == ActivationRounding::None;
        crate::assert_close(&y, &vec![5e4; m], if is_exact { 0.0 } else { 200.0 });
    }
    Ok(())
}

pub fn rounded_activations_lose_a_nan_or_divide_by_zero(device: &Device) -> Result<()> {
    let mut a = [0.0; 64];
    (a[32], a[40]) = (1.0, f64::NAN);
    let op = product(BlockFormat::Q8_0, [2, 32, 1])?.with_rounding(ActivationRounding::Bits8);
    let y = run(device, op, &[&a, &numbers(&block(&[1.0], &[1; 32]))])?;
    assert!(y[0] == 0.0 && !y[1].is_finite(), "{y:?}");
    Ok(())
}
