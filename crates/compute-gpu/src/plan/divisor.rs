use bytemuck::{Pod, Zeroable};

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
