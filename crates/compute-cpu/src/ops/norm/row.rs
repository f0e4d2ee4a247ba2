//! The options of a norm, as its kernels take them.

use crate::simd::Isa;

/// What is done to every row.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, T> {
    pub isa: Isa,
    pub centred: bool,
    pub width: usize,
    /// One over the width.
    pub share: f64,
    pub eps: f64,
    pub uncached: bool,
    pub weight: Option<&'a [T]>,
    pub bias: Option<&'a [T]>,
}
