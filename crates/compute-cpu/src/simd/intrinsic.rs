//! Builds a register type from intrinsics.

/// Implements methods of a register type, each by intrinsics on the registers inside.
macro_rules! lanewise {
    ($($method:ident($this:ident $(, $argument:ident)*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> Self {
            let ($this, $($argument,)*) = (self.0, $($argument.0,)*);
            // SAFETY: the register type is used only where the CPU has its instructions.
            Self(unsafe { $body })
        }
    )*};
}

/// Implements the arithmetic operators of a register type, each by one intrinsic.
macro_rules! operators {
    ($register:ident: $($operator:ident::$method:ident = $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $register {
            type Output = Self;
            lanewise!($method(x, y) => $intrinsic(x, y););
        }
    )*};
}
pub(super) use {lanewise, operators};
