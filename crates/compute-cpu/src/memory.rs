//! The storage of a buffer: memory of our own, or the caller's.

use compute_core::{Buffer, Device, Error, Result, Storage};

use crate::pool::Lease;

pub(crate) struct Memory {
    start: *mut u8,
    size: usize,
    writable: bool,
    _lease: Option<Lease>,
}

// SAFETY: it owns its bytes, or was promised the same access by the caller of `borrow_memory`.
unsafe impl Send for Memory {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Memory {}

impl Storage for Memory {
    fn size(&self) -> usize {
        self.size
    }
}

impl Memory {
    pub fn owned(lease: Lease, size: usize) -> Self {
        Self {
            start: lease.start(),
            size,
            writable: true,
            _lease: Some(lease),
        }
    }

    pub fn start(&self) -> *const u8 {
        self.start
    }

    pub fn start_mut(&mut self) -> Result<*mut u8> {
        if !self.writable {
            return Err(Error::InvalidArgument {
                op: "borrow_memory",
                detail: "this memory was borrowed for reading; use `borrow_memory_mut` to write"
                    .into(),
            });
        }
        Ok(self.start)
    }

    pub fn bytes(&self, offset: usize, len: usize) -> &[u8] {
        assert!(offset <= self.size && len <= self.size - offset);
        // SAFETY: the range was just checked, and a lender vouches for what it has us read.
        unsafe { std::slice::from_raw_parts(self.start.add(offset), len) }
    }

    pub fn bytes_mut(&mut self, offset: usize, len: usize) -> Result<&mut [u8]> {
        assert!(offset <= self.size && len <= self.size - offset);
        // SAFETY: the range was just checked, and a lender vouches for what it has us write.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start_mut()?.add(offset), len) })
    }
}

/// Makes a read-only buffer of the `size` bytes at `start`, with no copy.
///
/// An op touches only the elements that its layouts address, so the range may have gaps that
/// belong to someone else. An op fails if `start` is not aligned for its dtype, or if it would
/// write to the buffer.
///
/// ```
/// let values = [1.0f32, 2.0, 3.0];
/// let cpu = compute_cpu::device()?;
/// // SAFETY: `values` outlives the buffer, and does not change.
/// let buffer = unsafe { compute_cpu::borrow_memory(&cpu, values.as_ptr().cast(), size_of_val(&values))? };
/// assert_eq!(buffer.to_vec::<f32>()?, values);
/// # Ok::<(), compute_core::Error>(())
/// ```
///
/// # Errors
/// [`Error::InvalidArgument`] if `device` is not one of this crate's.
///
/// # Safety
/// The range lies in one allocation. Whenever the buffer is used, through a clone or a recorded
/// graph too, the bytes that the use addresses are initialised, and nothing writes to them.
pub unsafe fn borrow_memory(device: &Device, start: *const u8, size: usize) -> Result<Buffer> {
    device.adopt(Memory {
        start: start.cast_mut(),
        size,
        writable: false,
        _lease: None,
    })
}

/// Like [`borrow_memory`], but ops may also write to the buffer.
///
/// # Errors
/// [`Error::InvalidArgument`] if `device` is not one of this crate's.
///
/// # Safety
/// As for [`borrow_memory`]; and the bytes that a use writes are valid for writes, and nothing else reads
/// them meanwhile, not even another buffer in the same op.
pub unsafe fn borrow_memory_mut(device: &Device, start: *mut u8, size: usize) -> Result<Buffer> {
    device.adopt(Memory {
        start,
        size,
        writable: true,
        _lease: None,
    })
}
