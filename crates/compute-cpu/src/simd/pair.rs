//! Two vectors used as one.

use std::ops::{Add, Div, Mul, Sub};

use super::vector::{Lanes, Vector};

/// Interleaves two independent chains of instructions, so that each hides the other's latency.
#[derive(Clone, Copy)]
pub(crate) struct Pair<V>(pub V, pub V);

macro_rules! on_both {
    ($($method:ident($($argument:ident),*)),*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> Self {
            Self(self.0.$method($($argument.0),*), self.1.$method($($argument.1),*))
        }
    )*};
}

macro_rules! pair_operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl<V: $operator<Output = V>> $operator for Pair<V> {
            type Output = Self;
            on_both!($method(other));
        }
    )*};
}
pair_operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Lanes> Lanes for Pair<V> {
    type Element = V::Element;
    const LANES: usize = 2 * V::LANES;

    on_both!(quick_mul_add(factor, addend));

    #[inline(always)]
    fn splat(value: V::Element) -> Self {
        Self(V::splat(value), V::splat(value))
    }

    #[inline(always)]
    fn load_or(values: &[V::Element], padding: V::Element) -> Self {
        if values.len() > V::LANES {
            let (low, high) = values.split_at(V::LANES);
            Self(V::load(low), V::load_or(high, padding))
        } else {
            Self(V::load_or(values, padding), V::splat(padding))
        }
    }

    #[inline(always)]
    fn store(self, values: &mut [V::Element]) {
        self.0.store(values);
        if values.len() > V::LANES {
            self.1.store(&mut values[V::LANES..]);
        }
    }

    #[inline(always)]
    fn sum(self) -> V::Element {
        (self.0 + self.1).sum()
    }
}

impl<V: Vector> Vector for Pair<V> {
    on_both!(
        mul_add(factor, addend),
        at_least(bound),
        at_most(bound),
        abs(),
        select_by_sign(negative, positive),
        low_bits_to_exponent()
    );

    #[inline(always)]
    unsafe fn store_uncached(self, values: &mut [f32]) {
        let (low, high) = values.split_at_mut(V::LANES.min(values.len()));
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.0.store_uncached(low);
            self.1.store_uncached(high);
        }
    }

    #[inline(always)]
    fn max(self) -> f32 {
        self.0.at_least(self.1).max()
    }
}
