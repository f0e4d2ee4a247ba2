//! Transposes a square whose rows are 16 bytes, with instructions that every CPU of its kind has.

pub(crate) const SQUARE_BYTES: usize = 16;

type Row = [u8; SQUARE_BYTES];

/// Strides are between rows, in elements.
///
/// # Safety
/// Both squares are valid, and they do not overlap.
#[inline(always)]
pub(crate) unsafe fn transpose_square<T>(
    from: *const T,
    from_stride: isize,
    to: *mut T,
    to_stride: isize,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        match size_of::<T>() {
            1 => transpose::<T, 16>(from, from_stride, to, to_stride),
            2 => transpose::<T, 8>(from, from_stride, to, to_stride),
            4 => transpose::<T, 4>(from, from_stride, to, to_stride),
            _ => transpose::<T, 2>(from, from_stride, to, to_stride),
        }
    }
}

/// Each perfect shuffle of the rows moves one bit of the row's number into the column's.
///
/// # Safety
/// As for [`transpose_square`], and `SIDE` of `T` are a row.
#[inline(always)]
unsafe fn transpose<T, const SIDE: usize>(
    from: *const T,
    from_stride: isize,
    to: *mut T,
    to_stride: isize,
) {
    let mut rows = [Row::default(); SIDE];
    for (index, row) in (0..).zip(&mut rows) {
        // SAFETY: this is a row of the square.
        *row = unsafe { *from.offset(index * from_stride).cast() };
    }
    for _ in 0..SIDE.ilog2() {
        let before = rows;
        for index in 0..SIDE / 2 {
            [rows[2 * index], rows[2 * index + 1]] =
                zip::<T>(before[index], before[index + SIDE / 2]);
        }
    }
    for (index, row) in (0..).zip(rows) {
        // SAFETY: this is a row of the square.
        unsafe { *to.offset(index * to_stride).cast() = row };
    }
}

/// The elements of `a` and `b` by turns.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn zip<T>(a: Row, b: Row) -> [Row; 2] {
    use std::arch::x86_64::*;
    let [a, b]: [__m128i; 2] = bytemuck::cast([a, b]);
    // SAFETY: SSE2 is part of x86-64.
    bytemuck::cast(unsafe {
        match size_of::<T>() {
            1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
            2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
            4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
            _ => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
        }
    })
}

/// The elements of `a` and `b` by turns.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn zip<T>(a: Row, b: Row) -> [Row; 2] {
    let (size, mut both) = (size_of::<T>(), [Row::default(); 2]);
    for (index, pair) in both
        .as_flattened_mut()
        .chunks_exact_mut(2 * size)
        .enumerate()
    {
        pair[..size].copy_from_slice(&a[index * size..][..size]);
        pair[size..].copy_from_slice(&b[index * size..][..size]);
    }
    both
}
