//! AMD's C interfaces, under their C names.
//!
//! `tests/vendor/abi` reads these same files through macros of its own, and checks every signature,
//! constant and layout against AMD's headers. Enums are integers and handles are `*mut c_void`.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// Declares a table of functions that are resolved together, once.
macro_rules! functions {
    ($table:ident { $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;)* }) => {
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($argument: $type),*) -> $result,)*
        }

        impl $table {
            pub(crate) fn resolve(library: &crate::library::Library) -> Result<Self, String> {
                // SAFETY: each type is the one that AMD's headers give that function.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub(crate) const $name: $type = $value;)*
    };
}

pub(crate) mod comgr;
pub(crate) mod hip;
pub(crate) mod hiprtc;
pub(crate) mod properties;
pub(crate) mod rocblas;
