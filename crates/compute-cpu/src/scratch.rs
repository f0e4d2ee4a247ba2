//! *Scratch* is working memory that a thread reuses from call to call.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use compute_core::Result;

use crate::error::out_of_memory;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Above the largest block of a matmul. Only very long rows need more, and free it again.
const KEPT_BYTES: usize = 8 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// A slice with arbitrary contents that starts on a cache line.
pub(crate) struct Scratch<T> {
    lines: Vec<CacheLine>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    #[inline]
    pub fn new(len: usize) -> Result<Self> {
        let needed = len.div_ceil(size_of::<CacheLine>() / size_of::<T>());
        Ok(Self {
            lines: if len == 0 {
                Vec::new()
            } else {
                take_spare(needed)?
            },
            len,
            element: PhantomData,
        })
    }
}

fn take_spare(needed: usize) -> Result<Vec<CacheLine>> {
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
    let mut lines = spare.ok().flatten().unwrap_or_default();
    if lines.len() < needed {
        lines = Vec::new();
        let bytes = needed * size_of::<CacheLine>();
        lines
            .try_reserve_exact(needed)
            .map_err(|_| out_of_memory(bytes))?;
        lines.resize(needed, CacheLine::zeroed());
    }
    Ok(lines)
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        if (1..=KEPT_BYTES).contains(&size_of_val(self.lines.as_slice())) {
            let lines = std::mem::take(&mut self.lines);
            // While the thread exits there is nowhere to keep it, and it is freed.
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(lines));
        }
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
