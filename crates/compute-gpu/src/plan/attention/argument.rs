//! `Attention` of attention_common.hip, and its fields.

use bytemuck::{Pod, Zeroable};

use crate::driver::DevicePtr;
use crate::plan::indices::Indices;
use crate::plan::planner::View;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Argument {
    pub(super) q: Heads,
    pub(super) k: Heads,
    pub(super) v: Heads,
    pub(super) y: Heads,
    pub(super) mask: Heads,
    pub(super) lengths: Indices,
    pub(super) shares: DevicePtr,
    pub(super) kv_heads: Divisor,
    pub(super) group: Divisor,
    pub(super) rows: Divisor,
    pub(super) parts: Divisor,
    pub(super) section_blocks: Divisor,
    pub(super) section_pairs: Divisor,
    pub(super) last_section_pairs: Divisor,
    pub(super) last_section: u32,
    pub(super) first_block: u32,
    pub(super) prefetching: u32,
    pub(super) queries: u32,
    pub(super) keys: u32,
    pub(super) size: u32,
    pub(super) value_size: u32,
    pub(super) columns: u32,
    pub(super) ahead: u32,
    pub(super) behind: u32,
    pub(super) scale: f32,
    pub(super) softcap: f32,
    pub(super) to_log2: f32,
    pub(super) mask_is_f32: u32,
    pub(super) y_is_packed: u32,
}

/// A tensor of rank 4. The stride of an axis of size 1 is 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Heads {
    address: DevicePtr,
    strides: [i64; 4],
}

impl Heads {
    pub(super) fn of(view: &View) -> Self {
        let (shape, strides) = (view.layout.shape(), view.layout.strides());
        Self {
            address: view.address(),
            strides: [0, 1, 2, 3].map(|axis| {
                if shape[axis] == 1 {
                    0
                } else {
                    strides[axis] as i64
                }
            }),
        }
    }

    /// Whether each row of `view` is made of whole, aligned runs of `count` neighbouring elements.
    pub(super) fn is_in_runs(view: &View, count: usize) -> bool {
        let Self {
            address,
            strides: [outer @ .., step],
        } = Self::of(view);
        step == 1
            && view.layout.shape()[3].is_multiple_of(count)
            && address.is_multiple_of((count * view.dtype.size()) as u64)
            && outer.iter().all(|stride| stride % count as i64 == 0)
    }
}

/// A division of numbers below 2^31, as a multiplication and a shift.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// `value` is from 1 to 2^31.
    pub(super) fn new(value: usize) -> Self {
        let (value, power) = (value as u64, value.next_power_of_two() as u64);
        Self {
            value: value as u32,
            multiplier: (((power - value) << 32) / value + 1) as u32,
            shift: power.ilog2(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_is_exact_beside_each_multiple() {
        for value in (1..300).chain([65_537, (1 << 30) - 1, 1 << 30, (1 << 31) - 1]) {
            let Divisor {
                multiplier, shift, ..
            } = Divisor::new(value as usize);
            let last = i32::MAX as u32 / value * value;
            for number in [0, value - 1, value, last - 1, last, i32::MAX as u32] {
                let high = ((u64::from(number) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!(
                    (high + number) >> shift,
                    number / value,
                    "{number} / {value}"
                );
            }
        }
    }
}
