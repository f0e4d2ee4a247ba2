//! One float, used as a vector.

use std::ops::{Add, Mul};

use super::vector::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Single<T>(T);

impl<T: Add<Output = T>> Add for Single<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl<T: Mul<Output = T>> Mul for Single<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

impl<T: Copy + Default + Add<Output = T> + Mul<Output = T>> Lanes for Single<T> {
    type Element = T;
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(value: T) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn load_or(values: &[T], padding: T) -> Self {
        Self(values.first().copied().unwrap_or(padding))
    }

    #[inline(always)]
    fn store(self, values: &mut [T]) {
        if let Some(first) = values.first_mut() {
            *first = self.0;
        }
    }

    #[inline(always)]
    fn quick_mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn sum(self) -> T {
        self.0
    }
}
