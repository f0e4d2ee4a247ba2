mod buffer;
mod erased;
mod execute;
mod graph;
mod locking;
mod overlap;
mod recording;
mod route;
mod sequence;
mod stale;
mod stealing;
mod stray;
mod temporaries;

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use buffer::Buffer;
use erased::AnyBackend;
pub use graph::Graph;
pub use overlap::Overlap;
use recording::Recordings;
pub use temporaries::Use;

use crate::op::{Distribution, Fill, Random};
use crate::{
    Backend, DType, DeviceInfo, Element, Error, MAX_ELEMENTS, MemoryStats, Result, Storage,
    TensorSpec,
};

/// A cheap handle to a [`Backend`] of any type. Clones are equal, and may be used from any thread.
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared<dyn AnyBackend>>,
    /// The recording whose recorder this handle is, if that is still open. None has the id 0.
    recording: u64,
}

struct Shared<B: ?Sized> {
    generator: Mutex<Generator>,
    recordings: Recordings,
    backend: B,
}

#[derive(Default)]
struct Generator {
    seed: u64,
    next_block: u64,
}

impl Device {
    /// Makes a new device of `backend`.
    pub fn new(backend: impl Backend) -> Self {
        let shared = Arc::new(Shared {
            generator: Mutex::default(),
            recordings: Recordings::default(),
            backend,
        });
        Self {
            shared,
            recording: 0,
        }
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        self.erased().info()
    }

    /// The short name by which it is chosen, such as `cpu` or `rocm:0`.
    pub fn id(&self) -> &str {
        &self.info().id
    }

    /// The backend, if it is a `B`.
    pub fn backend<B: Backend>(&self) -> Option<&B> {
        (self.erased() as &dyn Any).downcast_ref()
    }

    /// Allocates `size` bytes of zeros.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`], [`Error::TooLarge`] or the backend's error.
    pub fn alloc(&self, size: usize) -> Result<Buffer> {
        let buffer = self.allocate(size, true)?;
        if self.is_recording() {
            // A replay must find zeros here too, whatever the last one left.
            let bytes = TensorSpec::contiguous(DType::U8, &[size])?;
            self.run(&Fill::new(0, bytes)?.into(), &[], &[&buffer])?;
        }
        Ok(buffer)
    }

    /// Allocates `size` bytes that may hold anything, for an op that will overwrite them all.
    #[doc(hidden)]
    pub fn alloc_for_overwrite(&self, size: usize) -> Result<Buffer> {
        self.allocate(size, false)
    }

    /// Copies `data` into a new buffer. Errors are those of [`Device::alloc`].
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(data), false)?;
        buffer.write(0, data)?;
        Ok(buffer)
    }

    /// Makes a buffer of storage that the backend's own crate created.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if `S` is not this backend's storage type.
    pub fn adopt<S: Storage>(&self, storage: S) -> Result<Buffer> {
        if !self.erased().owns(&storage) {
            return Err(erased::foreign());
        }
        let buffer = Buffer::new(self, storage);
        buffer.expose();
        Ok(buffer)
    }

    /// Waits for all work so far, of every thread.
    ///
    /// # Errors
    /// Any error that the work met; [`Error::IndexOutOfRange`] only for this thread's own.
    pub fn synchronize(&self) -> Result<()> {
        self.erased().synchronize()
    }

    /// How long the device takes over what `work` gives it. A GPU measures with its own events.
    ///
    /// # Errors
    /// That of `work`, or of the backend.
    pub fn time<E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<Duration, E> {
        let (mut work, mut outcome) = (Some(work), Ok(()));
        let elapsed = self.erased().time(&mut || {
            if let Some(work) = work.take() {
                outcome = work();
            }
            Ok(())
        });
        outcome?;
        Ok(elapsed?)
    }

    /// The use of memory, if the backend keeps count.
    pub fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        self.erased().memory_stats()
    }

    /// Gives cached memory back to the system.
    pub fn trim(&self) -> Result<()> {
        self.erased().trim()
    }

    /// Limits the memory that the device holds, in bytes, or lifts the limit.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if more than `cap` is in use, or [`Error::Unsupported`] if the
    /// backend keeps no count.
    pub fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        self.erased().set_memory_cap(cap)
    }

    /// Named facts for a bug report, such as the libraries in use. Finding them may be slow.
    pub fn diagnostics(&self) -> Vec<(String, String)> {
        self.erased().diagnostics()
    }

    /// Restarts this device's random numbers from `seed`. The seed starts as 0.
    pub fn set_seed(&self, seed: u64) {
        *self.generator() = Generator {
            seed,
            next_block: 0,
        };
    }

    /// The current seed.
    pub fn seed(&self) -> u64 {
        self.generator().seed
    }

    /// The op that fills `y` with this device's next random numbers.
    /// Errors are those of [`Random::new`].
    pub fn next_random(&self, distribution: Distribution, y: TensorSpec) -> Result<Random> {
        let mut generator = self.generator();
        let op = Random::new(distribution, generator.seed, generator.next_block, y)?;
        generator.next_block = generator.next_block.wrapping_add(op.blocks());
        Ok(op)
    }

    fn generator(&self) -> MutexGuard<'_, Generator> {
        self.shared
            .generator
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn recordings(&self) -> &Recordings {
        &self.shared.recordings
    }

    fn with_recording(&self, recording: u64) -> Self {
        let shared = Arc::clone(&self.shared);
        Self { shared, recording }
    }

    fn erased(&self) -> &dyn AnyBackend {
        &self.shared.backend
    }

    fn allocate(&self, size: usize, zeroed: bool) -> Result<Buffer> {
        let limit = MAX_ELEMENTS * size_of::<f64>();
        if size > limit {
            let what = format!("a buffer of {size} bytes");
            return Err(Error::TooLarge {
                what,
                limit: limit as u64,
            });
        }
        self.erased().alloc(self, size, zeroed)
    }

    /// Uploads bytes that no op will write, which a graph therefore need not record.
    fn constant(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.allocate(bytes.len(), false)?;
        self.erased().write(&buffer, 0, bytes)?;
        Ok(buffer)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.shared).cast::<()>().hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.id())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}
