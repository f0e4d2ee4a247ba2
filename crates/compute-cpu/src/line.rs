//! A *line* is evenly spaced elements of a tensor: a row, part of one, or several that adjoin. It
//! is *dense* if they have no gaps. Here lines become the slices that kernels work on, and back.
//!
//! The gaps of a strided line may belong to someone else, so only a dense one becomes a slice.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;
use compute_core::{DType, Result, bf16, f16};

use crate::convert::{Widen, narrow_to_bf16, narrow_to_f16};
use crate::float::Float;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};

/// A line that may be of any length is converted in pieces of this many elements, which bounds its
/// scratch and keeps that in the L2 cache.
pub(crate) const PIECE: usize = 8192;

/// Enough copies of one element for a loop over them to be nearly all whole vectors.
pub(crate) const REPEATS: usize = 256;

/// Elements that are aligned and may be read for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    first: *mut u8,
    dtype: DType,
    len: usize,
    stride: isize,
    memory: PhantomData<&'a [u8]>,
}

/// Elements that are aligned, distinct, and this line's alone for `'a`.
pub(crate) struct LineMut<'a>(Line<'a>);

/// A line's elements as a slice: where they lie if that is possible, or else a copy.
pub(crate) enum Values<'a, T> {
    Direct(&'a [T]),
    Copied(Scratch<T>),
}

impl<T: Pod> Deref for Values<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Direct(values) => values,
            Self::Copied(values) => values,
        }
    }
}

impl<'a> Line<'a> {
    pub const EMPTY: Self = Self {
        first: std::ptr::dangling_mut(),
        dtype: DType::U8,
        len: 0,
        stride: 1,
        memory: PhantomData,
    };

    /// # Safety
    /// The elements are as the type describes.
    #[inline]
    pub unsafe fn new(first: *const u8, dtype: DType, len: usize, stride: isize) -> Self {
        Self {
            first: first.cast_mut(),
            dtype,
            len,
            stride,
            memory: PhantomData,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self {
            len: range.len(),
            ..self.moved(range.start as isize * self.stride)
        }
    }

    /// The line that lies `elements` further on.
    ///
    /// # Safety
    /// That line is as the type describes.
    #[inline]
    pub unsafe fn shifted(self, elements: isize) -> Self {
        self.moved(elements)
    }

    /// Another line, which starts at element `index` of this one.
    ///
    /// # Safety
    /// That line is as the type describes.
    #[inline]
    pub unsafe fn crossing(self, index: usize, len: usize, stride: isize) -> Self {
        Self {
            len,
            stride,
            ..self.part(index..index + 1)
        }
    }

    /// Of a line that repeats one element, just [`REPEATS`] of them.
    #[inline]
    pub fn shortened(self) -> Self {
        self.part(
            0..if self.stride == 0 {
                self.len.min(REPEATS)
            } else {
                self.len
            },
        )
    }

    /// Whether all its elements are one and the same.
    #[inline]
    pub fn repeats(&self) -> bool {
        self.stride == 0 && self.len > 1
    }

    #[inline]
    fn moved(self, elements: isize) -> Self {
        Self {
            first: self
                .first
                .wrapping_offset(elements * self.dtype.size() as isize),
            ..self
        }
    }

    /// The first element as a `T`, and whether the others follow it with no gap.
    #[inline]
    fn typed<T>(&self) -> (*mut T, bool) {
        assert!(size_of::<T>() == self.dtype.size() && align_of::<T>() <= size_of::<T>());
        (self.first.cast(), self.stride == 1 || self.len <= 1)
    }

    #[inline(always)]
    fn as_slice<T: Pod>(self) -> Option<&'a [T]> {
        let (first, dense) = self.typed::<T>();
        // SAFETY: the elements are dense, and may be read for `'a`.
        dense.then(|| unsafe { std::slice::from_raw_parts(first, self.len) })
    }

    /// The elements' bits, as any type of their size.
    #[inline(always)]
    pub fn bits<T: Pod>(self) -> Result<Values<'a, T>> {
        if let Some(values) = self.as_slice() {
            return Ok(Values::Direct(values));
        }
        self.copied_bits().map(Values::Copied)
    }

    #[inline(never)]
    fn copied_bits<T: Pod>(self) -> Result<Scratch<T>> {
        let mut values = Scratch::new(self.len)?;
        self.copy_bits(&mut values);
        Ok(values)
    }

    /// The bits of one element.
    #[inline]
    pub fn bits_at<T: Pod>(self, index: usize) -> T {
        // SAFETY: this is one of the line's elements.
        unsafe { *self.part(index..index + 1).typed::<T>().0 }
    }

    #[inline]
    pub fn copy_bits<T: Pod>(self, to: &mut [T]) {
        assert_eq!(to.len(), self.len);
        // SAFETY: only this line's elements are read, and `to` cannot overlap a shared line.
        unsafe {
            match self.typed::<T>() {
                (first, true) => first.copy_to_nonoverlapping(to.as_mut_ptr(), self.len),
                (first, _) if self.stride == 0 => fill(to, *first),
                (first, _) => {
                    for (index, to) in (0..).zip(to) {
                        *to = *first.offset(index * self.stride);
                    }
                }
            }
        }
    }

    /// The values of a line whose dtype computes in `T`.
    #[inline(always)]
    pub fn read<T: Float>(self, isa: Isa) -> Result<Values<'a, T>> {
        if self.dtype == T::DTYPE
            && let Some(values) = self.as_slice()
        {
            return Ok(Values::Direct(values));
        }
        Ok(Values::Copied(self.copied(isa)?))
    }

    /// Like [`Line::read`], but always a copy.
    #[inline(never)]
    pub fn copied<T: Float>(self, isa: Isa) -> Result<Scratch<T>> {
        let mut values = Scratch::new(self.len)?;
        if self.dtype == T::DTYPE {
            self.copy_bits(&mut values);
        } else {
            self.widen(isa, as_f32(&mut values))?;
        }
        Ok(values)
    }

    /// Converts a line of f16 or bf16.
    pub fn widen(self, isa: Isa, to: &mut [f32]) -> Result<()> {
        if self.dtype == DType::F16 {
            let from = &*self.bits()?;
            vectorize!(isa, V => f16::widen::<V>(from, to));
        } else {
            let from = &*self.bits()?;
            vectorize!(isa, V => bf16::widen::<V>(from, to));
        }
        Ok(())
    }
}

impl<'a> LineMut<'a> {
    /// # Safety
    /// The elements are as the type describes.
    #[inline]
    pub unsafe fn new(first: *mut u8, dtype: DType, len: usize, stride: isize) -> Self {
        Self(Line {
            first,
            dtype,
            len,
            stride,
            memory: PhantomData,
        })
    }

    #[inline]
    pub fn as_line(&self) -> Line<'_> {
        self.0
    }

    #[inline]
    pub fn part(&mut self, range: Range<usize>) -> LineMut<'_> {
        LineMut(self.0.part(range))
    }

    /// As [`Line::shifted`].
    ///
    /// # Safety
    /// That line is as the type describes.
    #[inline]
    pub unsafe fn shifted(&mut self, elements: isize) -> LineMut<'_> {
        LineMut(self.0.moved(elements))
    }

    /// Lets `fill` set the elements' bits, as any type of their size. It must set them all.
    #[inline(always)]
    pub fn write_bits<T: Pod>(&mut self, mut fill: impl FnMut(&mut [T])) -> Result<()> {
        let (first, dense) = self.0.typed::<T>();
        if !dense {
            return self.write_strided(&mut fill);
        }
        // SAFETY: the elements are dense, and ours alone.
        fill(unsafe { std::slice::from_raw_parts_mut(first, self.0.len) });
        Ok(())
    }

    fn write_strided<T: Pod>(&mut self, fill: &mut dyn FnMut(&mut [T])) -> Result<()> {
        let (first, mut values) = (self.0.typed::<T>().0, Scratch::new(self.0.len)?);
        fill(&mut values);
        for (index, value) in (0..).zip(values.iter()) {
            // SAFETY: this is one of our elements.
            unsafe { *first.offset(index * self.0.stride) = *value };
        }
        Ok(())
    }

    /// Lets `fill` set all the values of a line whose dtype computes in `T`.
    #[inline(always)]
    pub fn write<T: Float>(&mut self, isa: Isa, mut fill: impl FnMut(&mut [T])) -> Result<()> {
        if self.0.dtype == T::DTYPE {
            self.write_bits(fill)
        } else {
            self.write_half(isa, &mut fill)
        }
    }

    /// Sets a line whose dtype computes in `T` to `values`, with no scratch if it is dense.
    pub fn set<T: Float>(&mut self, isa: Isa, values: &[T]) -> Result<()> {
        if self.0.dtype == T::DTYPE {
            self.write_bits(|to| to.copy_from_slice(values))
        } else {
            assert_eq!(T::DTYPE, DType::F32);
            self.narrow(isa, bytemuck::cast_slice(values))
        }
    }

    fn write_half<T: Float>(&mut self, isa: Isa, fill: &mut dyn FnMut(&mut [T])) -> Result<()> {
        let mut values = Scratch::new(self.0.len)?;
        fill(&mut values);
        self.narrow(isa, as_f32(&mut values))
    }

    fn narrow(&mut self, isa: Isa, from: &[f32]) -> Result<()> {
        if self.0.dtype == DType::F16 {
            self.write_bits(|to| vectorize!(isa, V => narrow_to_f16::<V>(from, to)))
        } else {
            self.write_bits(|to| vectorize!(isa, V => narrow_to_bf16(from, to)))
        }
    }
}

/// The system's copy has wider vectors than a loop that is compiled for any CPU.
#[inline]
pub(crate) fn fill<T: Copy>(to: &mut [T], value: T) {
    let mut done = to.len().min(512 / size_of::<T>());
    to[..done].fill(value);
    while done < to.len() {
        let more = done.min(to.len() - done);
        to.copy_within(..more, done);
        done += more;
    }
}

#[inline(always)]
pub(crate) fn map_scalars<S: Copy, T>(x: &[S], y: &mut [T], convert: impl Fn(S) -> T) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = convert(x);
    }
}

/// Only f32 stands in for another dtype.
fn as_f32<T: Float>(values: &mut [T]) -> &mut [f32] {
    assert_eq!(T::DTYPE, DType::F32);
    bytemuck::cast_slice_mut(values)
}

/// Evaluates `$body` with `$T` as the unsigned integer of the size of `$dtype`.
macro_rules! with_bits {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_bits!($dtype, $T => $body; 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($size:pat => $bits:ty),*) => {
        match $dtype.size() {
            $($size => {
                type $T = $bits;
                $body
            })*
        }
    };
}
pub(crate) use with_bits;
