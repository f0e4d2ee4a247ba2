use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use crate::op::StridedCopy;
use crate::{Caller, DType, Device, Element, Error, Layout, Result, Storage, TensorSpec};

pub(super) type AnyStorage = dyn Any + Send + Sync;

/// Untyped memory on a device. Clones share it, and are equal; the last one frees it.
#[derive(Clone)]
pub struct Buffer {
    shared: Arc<Shared<AnyStorage>>,
    /// The handle that it is seen through, if that is not the one that it was made on.
    handle: Option<Arc<Device>>,
}

struct Shared<S: ?Sized> {
    device: Device,
    size: usize,
    writes: AtomicU64,
    /// The number of the thread that made it, or last wrote it.
    last_writer: AtomicU64,
    /// 0, unless a replay has left it stale. Then it is the one thread that may still use it.
    stale_except_to: AtomicU64,
    /// Whether its memory may be known outside the device.
    is_exposed: AtomicBool,
    /// The buffer whose memory it has, if it is an alias.
    _origin: Option<Buffer>,
    storage: RwLock<S>,
}

/// Keeps a buffer's identity, but not its memory.
#[derive(Clone)]
pub(super) struct WeakBuffer(Weak<Shared<AnyStorage>>);

impl WeakBuffer {
    pub(super) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub(super) fn upgrade(&self) -> Option<Buffer> {
        let (shared, handle) = (self.0.upgrade()?, None);
        Some(Buffer { shared, handle })
    }
}

impl Buffer {
    pub(super) fn new<S: Storage>(device: &Device, storage: S) -> Self {
        Self::with_origin(device, storage, None)
    }

    #[inline]
    pub(super) fn with_origin<S: Storage>(
        device: &Device,
        storage: S,
        origin: Option<Self>,
    ) -> Self {
        let shared = Arc::new(Shared {
            is_exposed: AtomicBool::new(false),
            _origin: origin,
            device: device.clone(),
            size: storage.size(),
            writes: AtomicU64::new(0),
            last_writer: AtomicU64::new(Caller::current_number()),
            stale_except_to: AtomicU64::new(0),
            storage: RwLock::new(storage),
        });
        let buffer = Self {
            shared,
            handle: None,
        };
        device.note_new_buffer(&buffer);
        buffer
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.handle.as_deref().unwrap_or(&self.shared.device)
    }

    /// A clone whose ops are recorded, if `handle` is the recorder of [`Device::record_parallel`].
    /// For any other handle to its device it is a plain clone.
    ///
    /// # Errors
    /// [`Error::DeviceMismatch`] if that is a handle to another device.
    pub fn seen_through(&self, handle: &Device) -> Result<Self> {
        if self.device() != handle {
            let (expected, found) = (handle.id().into(), self.device().id().into());
            return Err(Error::DeviceMismatch { expected, found });
        }
        let mut clone = self.clone();
        if handle.is_open_recorder() {
            clone.handle = Some(Arc::new(handle.clone()));
        }
        Ok(clone)
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.shared.size
    }

    /// Copies `data` from the host to byte `offset`.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if it does not fit, or the backend's error.
    pub fn write<T: Element>(&self, offset: usize, data: &[T]) -> Result<()> {
        let (device, bytes): (_, &[u8]) = (self.device(), bytemuck::cast_slice(data));
        self.check_range("a write", offset, bytes.len())?;
        if bytes.is_empty() {
            return Ok(());
        }
        if !device.is_recording() {
            device.note_host_write(self);
            return device.erased().write(self, offset, bytes);
        }
        // A graph holds only ops, so the write becomes a copy from a constant.
        let source = TensorSpec::contiguous(DType::U8, &[bytes.len()])?;
        let target = TensorSpec::new(DType::U8, Layout::new(offset, &[bytes.len()], &[1])?);
        device.run(
            &StridedCopy::new(source, target)?.into(),
            &[&device.constant(bytes)?],
            &[self],
        )
    }

    /// Fills `data` from byte `offset`, once earlier work on the device is done.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if the buffer is too short, [`Error::InvalidArgument`] inside a
    /// recording or if a replay has left it stale, or an error that the earlier work met.
    pub fn read<T: Element>(&self, offset: usize, data: &mut [T]) -> Result<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
        self.check_range("a read", offset, bytes.len())?;
        self.device().note_host_read(self)?;
        if bytes.is_empty() {
            return Ok(());
        }
        if self.is_stale() {
            return Err(Error::stale("the tensor that is read"));
        }
        self.device().erased().read(self, offset, bytes)
    }

    /// Reads the whole buffer as elements of `T`.
    ///
    /// # Errors
    /// Those of [`Buffer::read`]; [`Error::OutOfBounds`] if the last element would be cut short.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut data =
            bytemuck::try_zeroed_vec(self.size().div_ceil(size_of::<T>())).map_err(|()| {
                Error::OutOfMemory {
                    device: "the host".into(),
                    requested: self.size(),
                }
            })?;
        self.read(0, &mut data)?;
        Ok(data)
    }

    /// Lends the backend's own storage, if it is an `S`. `inspect` must not use this buffer.
    pub fn with_storage<S: Storage, R>(&self, inspect: impl FnOnce(&S) -> R) -> Option<R> {
        self.expose();
        self.lock_shared().downcast_ref().map(inspect)
    }

    pub(super) fn expose(&self) {
        self.shared.is_exposed.store(true, Relaxed);
    }

    pub(super) fn is_exposed(&self) -> bool {
        self.shared.is_exposed.load(Relaxed)
    }

    fn check_range(&self, transfer: &str, offset: usize, len: usize) -> Result<()> {
        let (needed, size) = (offset as u128 + len as u128, self.size());
        if needed > size as u128 {
            let what = format!("{transfer} of {len} bytes at offset {offset}");
            return Err(Error::OutOfBounds { what, needed, size });
        }
        Ok(())
    }

    #[inline]
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.shared).cast::<()>().addr()
    }

    pub(super) fn downgrade(&self) -> WeakBuffer {
        WeakBuffer(Arc::downgrade(&self.shared))
    }

    /// How many clones there are.
    pub(super) fn holders(&self) -> usize {
        Arc::strong_count(&self.shared)
    }

    /// Two threads that race may count one write between them, which still shows a change.
    #[inline]
    pub(super) fn note_write(&self) {
        self.shared.writes.store(self.writes() + 1, Relaxed);
        self.shared
            .last_writer
            .store(Caller::current_number(), Relaxed);
        self.shared.stale_except_to.store(0, Relaxed);
    }

    #[inline]
    pub(super) fn writes(&self) -> u64 {
        self.shared.writes.load(Relaxed)
    }

    pub(super) fn last_writer(&self) -> u64 {
        self.shared.last_writer.load(Relaxed)
    }

    /// Until the next write, only the thread `owner` may use its values.
    pub(super) fn mark_stale(&self, owner: u64) {
        self.shared.stale_except_to.store(owner, Relaxed);
    }

    #[inline]
    pub(super) fn is_stale(&self) -> bool {
        let owner = self.shared.stale_except_to.load(Relaxed);
        owner != 0 && owner != Caller::current_number()
    }

    #[inline]
    pub(super) fn try_lock_shared(&self) -> Option<RwLockReadGuard<'_, AnyStorage>> {
        self.shared.storage.try_read().ok()
    }

    #[inline]
    pub(super) fn try_lock_exclusive(&self) -> Option<RwLockWriteGuard<'_, AnyStorage>> {
        self.shared.storage.try_write().ok()
    }

    // Bytes have no invariant that a panic could break, so a poisoned lock is still good.
    #[inline]
    pub(super) fn lock_shared(&self) -> RwLockReadGuard<'_, AnyStorage> {
        self.shared
            .storage
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(super) fn lock_exclusive(&self) -> RwLockWriteGuard<'_, AnyStorage> {
        self.shared
            .storage
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// A backend that wraps another device stores that device's buffers.
impl Storage for Buffer {
    fn size(&self) -> usize {
        self.shared.size
    }
}

impl PartialEq for Buffer {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Buffer {}

impl Hash for Buffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.size(), self.device())
    }
}
