use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::graph;
use crate::op::StridedCopy;
use crate::{DType, Device, Element, Error, Layout, Result, Storage, TensorSpec};

pub(super) type AnyStorage = dyn Any + Send + Sync;

/// Untyped memory on a device. Clones share it, and are equal; the last one frees it.
#[derive(Clone)]
pub struct Buffer(Arc<Shared<AnyStorage>>);

struct Shared<S: ?Sized> {
    device: Device,
    size: usize,
    storage: RwLock<S>,
}

impl Buffer {
    pub(super) fn new<S: Storage>(device: &Device, storage: S) -> Self {
        let (device, size) = (device.clone(), storage.size());
        Self(Arc::new(Shared {
            device,
            size,
            storage: RwLock::new(storage),
        }))
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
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
        if !graph::is_recording(device) {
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
    /// [`Error::OutOfBounds`] if the buffer is too short, [`Error::InvalidArgument`] while this
    /// thread records a graph on the device, or an error that the earlier work met.
    pub fn read<T: Element>(&self, offset: usize, data: &mut [T]) -> Result<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
        self.check_range("a read", offset, bytes.len())?;
        if graph::is_recording(self.device()) {
            let detail = "a replay cannot repeat a read; read after the recording has ended";
            return Err(Error::argument("graph", detail));
        }
        if bytes.is_empty() {
            return Ok(());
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
        self.lock_shared().downcast_ref().map(inspect)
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
        Arc::as_ptr(&self.0).cast::<()>().addr()
    }

    #[inline]
    pub(super) fn try_lock_shared(&self) -> Option<RwLockReadGuard<'_, AnyStorage>> {
        self.0.storage.try_read().ok()
    }

    #[inline]
    pub(super) fn try_lock_exclusive(&self) -> Option<RwLockWriteGuard<'_, AnyStorage>> {
        self.0.storage.try_write().ok()
    }

    // Bytes have no invariant that a panic could break, so a poisoned lock is still good.
    #[inline]
    pub(super) fn lock_shared(&self) -> RwLockReadGuard<'_, AnyStorage> {
        self.0
            .storage
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(super) fn lock_exclusive(&self) -> RwLockWriteGuard<'_, AnyStorage> {
        self.0
            .storage
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// A backend that wraps another device stores that device's buffers.
impl Storage for Buffer {
    fn size(&self) -> usize {
        self.0.size
    }
}

impl PartialEq for Buffer {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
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
