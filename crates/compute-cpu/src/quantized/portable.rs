//! Arrays in plain Rust, for the compiler to vectorise. Arm uses these too.

use std::array::from_fn;

use bytemuck::pod_read_unaligned;
use half::f16;

use super::lanes::Lanes;

pub(super) struct Portable;

/// Defines functions that are one expression.
macro_rules! inline {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        fn $name($($argument: $type),*) -> $result {
            $body
        }
    )*};
}

#[inline]
fn signed(byte: u8) -> i16 {
    byte.cast_signed().into()
}

impl Lanes for Portable {
    type Bytes = [u8; 32];
    type Shorts = [i16; 16];
    type Ints = [i32; 8];
    type Floats = [f32; 8];

    inline! {
        bytes(bytes: &[u8]) -> [u8; 32] = pod_read_unaligned(&bytes[..32]);
        nibbles(bytes: &[u8]) -> [u8; 32] = {
            let bytes: [u8; 16] = pod_read_unaligned(&bytes[..16]);
            bytemuck::cast([bytes.map(|byte| byte & 15), bytes.map(|byte| byte >> 4)])
        };
        fifth_bits(bits: u32) -> [u8; 32] = from_fn(|i| ((bits >> i & 1) << 4) as u8);
        field(bytes: [u8; 32], from: usize, width: usize, to: usize) -> [u8; 32] =
            bytes.map(|byte| (byte >> from & ((1 << width) - 1)) << to);
        or(a: [u8; 32], b: [u8; 32]) -> [u8; 32] = from_fn(|i| a[i] | b[i]);
        widen(bytes: [u8; 32]) -> [[f32; 8]; 4] =
            bytemuck::cast(bytes.map(|byte| f32::from(signed(byte))));

        products(codes: [u8; 32], a: [u8; 32]) -> [i16; 16] = Self::signed_products(codes, a);
        signed_products(codes: [u8; 32], a: [u8; 32]) -> [i16; 16] = {
            let each: [i16; 32] = from_fn(|i| signed(codes[i]) * signed(a[i]));
            from_fn(|i| each[2 * i].wrapping_add(each[2 * i + 1]))
        };
        shorts(values: [i16; 16]) -> [i16; 16] = values;
        reordered(bytes: [u8; 16], order: [u8; 16]) -> [i16; 16] =
            order.map(|place| signed(bytes[usize::from(place)]));
        repeat_in_halves(values: [i16; 16], index: usize) -> [i16; 16] =
            bytemuck::cast([[values[index]; 8], [values[8 + index]; 8]]);
        pair_sums(a: [i16; 16], b: [i16; 16]) -> [i32; 8] = {
            let each: [i32; 16] = from_fn(|i| i32::from(a[i]) * i32::from(b[i]));
            from_fn(|i| each[2 * i] + each[2 * i + 1])
        };
        add(a: [i32; 8], b: [i32; 8]) -> [i32; 8] = from_fn(|i| a[i] + b[i]);
        to_floats(values: [i32; 8]) -> [f32; 8] = values.map(|value| value as f32);

        floats(values: [f32; 8]) -> [f32; 8] = values;
        to_array(values: [f32; 8]) -> [f32; 8] = values;
        half(bytes: &[u8]) -> [f32; 8] = [f16::from_le_bytes([bytes[0], bytes[1]]).to_f32(); 8];
        mul(a: [f32; 8], b: [f32; 8]) -> [f32; 8] = from_fn(|i| a[i] * b[i]);
        mul_add(a: [f32; 8], b: [f32; 8], c: [f32; 8]) -> [f32; 8] =
            from_fn(|i| a[i] * b[i] + c[i]);
        sum(values: [f32; 8]) -> f32 = values.iter().sum();
    }
}
