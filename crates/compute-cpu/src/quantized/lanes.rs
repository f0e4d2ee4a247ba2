//! What the kernels do with 256 bits.

/// The codes of a group.
pub(super) const GROUP: usize = 32;

/// Asks for as many bytes as `block` has, further on. A CPU's own prefetcher stops at each page.
#[inline(always)]
pub(super) fn prefetch_beyond(block: &[u8]) {
    const AHEAD: usize = 4096;
    for line in (0..block.len()).step_by(64) {
        crate::simd::prefetch(block.as_ptr().wrapping_add(AHEAD + line));
    }
}

/// An instruction set. Its functions are safe because only `specialize!` names one.
pub(super) trait Lanes {
    /// 32 of u8 or i8.
    type Bytes: Copy;
    /// 16 of i16.
    type Shorts: Copy;
    /// 8 of i32.
    type Ints: Copy;
    /// 8 of f32.
    type Floats: Copy;

    /// The first 32 of `bytes`.
    fn bytes(bytes: &[u8]) -> Self::Bytes;
    /// The low halves of the first 16 of `bytes`, then their high halves.
    fn nibbles(bytes: &[u8]) -> Self::Bytes;
    /// 16 for each bit that is set, and 0 for the others.
    fn fifth_bits(bits: u32) -> Self::Bytes;
    /// The `width` bits of each byte from bit `from` on, moved to bit `to`.
    fn field(bytes: Self::Bytes, from: usize, width: usize, to: usize) -> Self::Bytes;
    fn or(a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// The signed bytes as floats, eight at a time.
    fn widen(bytes: Self::Bytes) -> [Self::Floats; 4];

    /// The products of codes below 128 with signed activations, added in pairs.
    fn products(codes: Self::Bytes, a: Self::Bytes) -> Self::Shorts;
    /// The same for signed codes. No activation is -128.
    fn signed_products(codes: Self::Bytes, a: Self::Bytes) -> Self::Shorts;
    fn shorts(values: [i16; 16]) -> Self::Shorts;
    /// The signed `bytes` at the places in `order`.
    fn reordered(bytes: [u8; 16], order: [u8; 16]) -> Self::Shorts;
    /// Element `index` eight times, then element `8 + index` eight times.
    fn repeat_in_halves(values: Self::Shorts, index: usize) -> Self::Shorts;
    /// The products, added in pairs.
    fn pair_sums(a: Self::Shorts, b: Self::Shorts) -> Self::Ints;
    fn add(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn to_floats(values: Self::Ints) -> Self::Floats;

    fn floats(values: [f32; 8]) -> Self::Floats;
    fn to_array(values: Self::Floats) -> [f32; 8];
    /// The f16 that `bytes` start with, in every lane.
    fn half(bytes: &[u8]) -> Self::Floats;
    fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`, fused or not.
    fn mul_add(a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn sum(values: Self::Floats) -> f32;

    #[inline(always)]
    fn splat(value: f32) -> Self::Floats {
        Self::floats([value; 8])
    }
}
