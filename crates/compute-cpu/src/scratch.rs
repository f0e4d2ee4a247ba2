//! *Scratch* is working memory that a thread reuses from call to call.
//!
//! During an op a thread takes and returns it with no lock. Between ops it lies on the thread's
//! shelf, where the pool can free it.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, MutexGuard, PoisonError};

use bytemuck::Pod;
use compute_core::Result;

use crate::block::{ALIGNMENT, Block};
use crate::pool::{Contents, Lease, Pool, Shelf, THREAD_SCRATCH};

thread_local! {
    /// The pool of the op that this thread works on, or last worked on.
    static POOL: Cell<Option<&'static Pool>> = const { Cell::new(None) };
    static SPARE: RefCell<Option<Spare>> = const { RefCell::new(None) };
}

/// Runs this thread's share of an op, whose scratch counts in `pool`.
pub(crate) fn counted_in<R>(pool: &'static Pool, work: impl FnOnce() -> R) -> R {
    POOL.set(Some(pool));
    let result = work();
    _ = SPARE.try_with(|spare| spare.borrow_mut().as_mut().map(Spare::shelve));
    result
}

pub(crate) fn current_pool() -> &'static Pool {
    POOL.get().expect("kernels run inside `counted_in`")
}

/// The blocks that a thread owns and no [`Scratch`] has.
struct Spare {
    pool: &'static Pool,
    shelf: Arc<Shelf>,
    /// What was on the shelf, from an op's first scratch until its end.
    at_hand: Option<Vec<Block>>,
}

impl Spare {
    #[inline]
    fn of<'a>(slot: &'a mut Option<Self>, pool: &'static Pool) -> &'a mut Self {
        slot.take_if(|spare| !std::ptr::eq(spare.pool, pool));
        slot.get_or_insert_with(|| Self {
            pool,
            shelf: pool.add_shelf(),
            at_hand: None,
        })
    }

    #[inline]
    fn blocks(&mut self) -> &mut Vec<Block> {
        self.at_hand
            .get_or_insert_with(|| std::mem::take(&mut lock(&self.shelf)))
    }

    /// The smallest block that is large enough; of equals, the warmest.
    fn take(&mut self, size: usize) -> Result<Block> {
        let (pool, blocks) = (self.pool, self.blocks());
        let sizes = blocks.iter().map(Block::size).enumerate().rev();
        let fitting = sizes.filter(|&(_, held)| held >= size);
        if let Some((index, _)) = fitting.min_by_key(|&(_, held)| held) {
            return Ok(blocks.swap_remove(index));
        }
        // The new block replaces one that is too small, or all of them where memory is short.
        pool.free_scratch(blocks.pop());
        pool.take_scratch(size).or_else(|_| {
            pool.free_scratch(blocks.drain(..));
            pool.take_scratch(size)
        })
    }

    fn shelve(&mut self) {
        let Some(mut blocks) = self.at_hand.take() else {
            return;
        };
        if blocks.iter().map(Block::size).sum::<usize>() > THREAD_SCRATCH {
            self.pool.free_scratch(blocks.drain(..));
        }
        *lock(&self.shelf) = blocks;
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        self.shelve();
        self.pool.remove_shelf(&self.shelf);
    }
}

fn lock(shelf: &Shelf) -> MutexGuard<'_, Vec<Block>> {
    shelf.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A slice with arbitrary contents that starts on a cache line. It stays on its thread.
pub(crate) struct Scratch<T> {
    _held: Held,
    first: *mut T,
    len: usize,
}

impl<T: Pod> Scratch<T> {
    #[inline]
    pub fn new(len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let (held, first) = Held::new(len.saturating_mul(size_of::<T>()))?;
        Ok(Self {
            _held: held,
            first: first.cast(),
            len,
        })
    }
}

/// The memory of a [`Scratch`]. It is taken and given back out of line, since so many kernels do.
struct Held(ManuallyDrop<Source>);

enum Source {
    Nothing,
    Block(Block),
    /// What would crowd out a thread's other scratch is a buffer instead, and is counted as one.
    Buffer(Lease),
}

impl Held {
    #[inline(never)]
    fn new(size: usize) -> Result<(Self, *mut u8)> {
        let source = match size {
            0 => Source::Nothing,
            _ if size > THREAD_SCRATCH / 2 => {
                Source::Buffer(current_pool().take(size, Contents::Any)?)
            }
            _ => Source::Block(take_block(size)?),
        };
        let first = match &source {
            Source::Nothing => std::ptr::without_provenance_mut(ALIGNMENT),
            Source::Block(block) => block.start(),
            Source::Buffer(buffer) => buffer.start(),
        };
        Ok((Self(ManuallyDrop::new(source)), first))
    }
}

impl Drop for Held {
    #[inline(never)]
    fn drop(&mut self) {
        if let Source::Block(block) = std::mem::replace(&mut *self.0, Source::Nothing) {
            give_back(block);
        }
    }
}

fn take_block(size: usize) -> Result<Block> {
    let pool = current_pool();
    let spare = SPARE.try_with(|spare| Spare::of(&mut spare.borrow_mut(), pool).take(size));
    // While the thread exits it has no spare blocks.
    spare.unwrap_or_else(|_| pool.take_scratch(size))
}

fn give_back(block: Block) {
    let (pool, mut block) = (current_pool(), Some(block));
    _ = SPARE.try_with(|spare| {
        Spare::of(&mut spare.borrow_mut(), pool)
            .blocks()
            .extend(block.take())
    });
    if block.is_some() {
        pool.free_scratch(block);
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the block is ours, is initialised and aligned, and holds `len` of any bits.
        unsafe { std::slice::from_raw_parts(self.first, self.len) }
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.first, self.len) }
    }
}
