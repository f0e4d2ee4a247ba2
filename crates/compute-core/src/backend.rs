use std::fmt;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::op::Operand;
use crate::{DeviceInfo, Error, MemoryStats, Op, Overlap, Result, Use};

/// A backend's memory: untyped bytes.
pub trait Storage: Send + Sync + 'static {
    /// The size in bytes. It never changes.
    fn size(&self) -> usize;
}

impl Storage for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }
}

/// Something that stores bytes and runs ops. Wrap it in a [`Device`](crate::Device) to use it.
///
/// A backend implements the ops that it wants to, on the layouts that it wants to. Only
/// [`Op::Copy`] is mandatory, for every dtype and layout: the device uses it to make operands
/// contiguous when [`Backend::supports`] refuses them as they are.
///
/// Work may be asynchronous, but must take effect in the order in which it was given.
///
/// The least backend stores bytes and copies them:
///
/// ```
/// use compute_core::{Backend, Call, Device, DeviceInfo, DeviceKind, Op, Result};
///
/// struct Host(DeviceInfo);
///
/// impl Backend for Host {
///     type Storage = Vec<u8>;
///
///     fn info(&self) -> &DeviceInfo {
///         &self.0
///     }
///     fn alloc(&self, size: usize) -> Result<Vec<u8>> {
///         Ok(vec![0; size])
///     }
///     fn write(&self, storage: &mut Vec<u8>, offset: usize, bytes: &[u8]) -> Result<()> {
///         storage[offset..][..bytes.len()].copy_from_slice(bytes);
///         Ok(())
///     }
///     fn read(&self, storage: &Vec<u8>, offset: usize, bytes: &mut [u8]) -> Result<()> {
///         bytes.copy_from_slice(&storage[offset..][..bytes.len()]);
///         Ok(())
///     }
///     fn supports(&self, op: &Op) -> bool {
///         matches!(op, Op::Copy(_))
///     }
///     fn run(&self, mut call: Call<'_, Vec<u8>>) -> Result<()> {
///         let (x, y) = (&call.op().inputs()[0], &call.op().outputs()[0]);
///         let (source, size) = (call.input(x), x.dtype().size());
///         for (from, to) in x.layout().offsets().zip(y.layout().offsets()) {
///             call.output(y)[to * size..][..size].copy_from_slice(&source[from * size..][..size]);
///         }
///         Ok(())
///     }
/// }
///
/// let device = Device::new(Host(DeviceInfo::new("host", "My backend", DeviceKind::Cpu)));
/// assert_eq!(device.upload(&[1.5f32])?.to_vec::<f32>()?, [1.5]);
/// # Ok::<(), compute_core::Error>(())
/// ```
pub trait Backend: Send + Sync + 'static {
    /// The memory of this backend.
    type Storage: Storage;

    /// What this device is.
    fn info(&self) -> &DeviceInfo;

    /// Allocates `size` bytes of zeros. The size may be 0. A lack of memory is
    /// [`Error::OutOfMemory`].
    fn alloc(&self, size: usize) -> Result<Self::Storage>;

    /// Copies `bytes` to `offset`. A device has checked that they fit.
    fn write(&self, storage: &mut Self::Storage, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Fills `bytes` from `offset`, once earlier work is done. A device has checked the range.
    fn read(&self, storage: &Self::Storage, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Whether [`Backend::run`] takes this op, with these dtypes, options and layouts.
    fn supports(&self, op: &Op) -> bool;

    /// Runs, or starts, an op that this backend supports.
    fn run(&self, call: Call<'_, Self::Storage>) -> Result<()>;

    /// Waits for all work so far, and reports any error that it met.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Allocates `size` bytes that are about to be overwritten whole, and so may hold anything.
    fn alloc_for_overwrite(&self, size: usize) -> Result<Self::Storage> {
        self.alloc(size)
    }

    /// How long the device takes over what `work` gives it. The default reads the host's clock.
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.synchronize()?;
        let start = Instant::now();
        work()?;
        self.synchronize()?;
        Ok(start.elapsed())
    }

    /// Prepares a faster way to repeat `steps`. With `None`, they are run one by one.
    fn build_graph(&self, steps: &dyn Steps<Self::Storage>) -> Result<Option<Box<dyn Replay>>> {
        let _ = steps;
        Ok(None)
    }

    /// A second handle to an output's memory, through which `op` can read an input that lies there
    /// too. With `None`, that input is copied first.
    #[doc(hidden)]
    fn alias(&self, storage: &Self::Storage, op: &Op, overlap: Overlap) -> Option<Self::Storage> {
        let _ = (storage, op, overlap);
        None
    }

    /// The use of memory, if this backend keeps count.
    fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        Ok(None)
    }

    /// Gives cached memory back to the system.
    fn trim(&self) -> Result<()> {
        Ok(())
    }

    /// Limits the memory that this backend holds, in bytes, or lifts the limit.
    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        let _ = cap;
        Err(Error::Unsupported {
            device: self.info().id.clone(),
            what: "a memory cap".into(),
        })
    }

    /// Named facts for a bug report, such as the libraries in use. Finding them may be slow.
    fn diagnostics(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// An op with the storage of its operands. Only a [`Device`](crate::Device) can build one.
///
/// It guarantees that the backend said it supports the op, that every operand lies inside its
/// storage, and that an output's storage is no other operand's. Except in [`Op::Custom`], no
/// operand is empty.
pub struct Call<'a, S> {
    pub(crate) op: &'a Op,
    pub(crate) inputs: &'a [&'a S],
    pub(crate) outputs: SmallVec<[&'a mut S; 2]>,
}

impl<'a, S> Call<'a, S> {
    /// What to compute.
    pub fn op(&self) -> &'a Op {
        self.op
    }

    /// The storage of every input, in the order of [`Op::inputs`].
    pub fn inputs(&self) -> &'a [&'a S] {
        self.inputs
    }

    /// The storage of every output, in the order of [`Op::outputs`].
    pub fn outputs(&mut self) -> &mut [&'a mut S] {
        &mut self.outputs
    }

    /// The storage of one of this op's inputs.
    ///
    /// # Panics
    /// May panic if `operand` is not an input of [`Call::op`].
    pub fn input(&self, operand: &Operand) -> &'a S {
        self.inputs[operand.slot()]
    }

    /// The storage of one of this op's outputs.
    ///
    /// # Panics
    /// May panic if `operand` is not an output of [`Call::op`].
    pub fn output(&mut self, operand: &Operand) -> &mut S {
        self.outputs[operand.slot()]
    }
}

impl<S> fmt::Debug for Call<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("op", self.op)
            .finish_non_exhaustive()
    }
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// The recorded calls of a graph, as [`Backend::build_graph`] sees them. The trait is sealed.
pub trait Steps<S>: sealed::Sealed {
    /// Shows each call to `visit` in order, and stops at the first error.
    fn for_each(&self, visit: &mut dyn FnMut(Call<'_, S>) -> Result<()>) -> Result<()>;

    /// What each input, and then each output, of the call with this number is to the graph.
    #[doc(hidden)]
    fn uses(&self, call: usize) -> &[Use];
}

/// A backend's own form of a graph.
pub trait Replay: Send + Sync {
    /// Runs, or starts, all the steps once more.
    fn replay(&self) -> Result<()>;
}
