//! Hides a backend's type, so that `Device` is one type for all of them.

use std::any::Any;
use std::time::Duration;

use super::buffer::{AnyStorage, Buffer};
use super::locking::{Few, with_call};
use super::recording::Step;
use super::{Overlap, Use};
use crate::index_error::from_backend;
use crate::{Backend, Call, Device, DeviceInfo, Error, MemoryStats, Op, Replay, Result, Steps};

pub(super) trait AnyBackend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;
    fn owns(&self, storage: &AnyStorage) -> bool;
    fn alloc(&self, device: &Device, size: usize, zeroed: bool) -> Result<Buffer>;
    fn alias(&self, buffer: &Buffer, op: &Op, overlap: Overlap) -> Option<Buffer>;
    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()>;
    fn supports(&self, op: &Op) -> bool;
    fn run(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()>;
    /// [`AnyBackend::run`] on the storage of buffers that the caller has locked.
    fn run_locked(
        &self,
        op: &Op,
        inputs: &[&AnyStorage],
        outputs: Few<&mut AnyStorage>,
    ) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration>;
    fn build_graph(&self, steps: &[Step]) -> Result<Option<Box<dyn Replay>>>;
    fn memory_stats(&self) -> Result<Option<MemoryStats>>;
    fn trim(&self) -> Result<()>;
    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()>;
    fn diagnostics(&self) -> Vec<(String, String)>;
}

impl<B: Backend> AnyBackend for B {
    fn info(&self) -> &DeviceInfo {
        Backend::info(self)
    }

    fn owns(&self, storage: &AnyStorage) -> bool {
        storage.is::<B::Storage>()
    }

    fn alloc(&self, device: &Device, size: usize, zeroed: bool) -> Result<Buffer> {
        let allocate = if zeroed {
            B::alloc
        } else {
            B::alloc_for_overwrite
        };
        Ok(Buffer::new(device, allocate(self, size)?))
    }

    fn alias(&self, buffer: &Buffer, op: &Op, overlap: Overlap) -> Option<Buffer> {
        let storage = Backend::alias(self, buffer.lock_shared().downcast_ref()?, op, overlap)?;
        Some(Buffer::with_origin(
            buffer.device(),
            storage,
            Some(buffer.clone()),
        ))
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let mut guard = buffer.lock_exclusive();
        Backend::write(
            self,
            guard.downcast_mut().ok_or_else(foreign)?,
            offset,
            bytes,
        )
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let guard = buffer.lock_shared();
        let storage = guard.downcast_ref().ok_or_else(foreign)?;
        from_backend(|| Backend::read(self, storage, offset, bytes))
    }

    fn supports(&self, op: &Op) -> bool {
        Backend::supports(self, op)
    }

    fn run(&self, op: &Op, inputs: &[&Buffer], outputs: &[&Buffer]) -> Result<()> {
        with_call(op, inputs, outputs, |call| {
            from_backend(|| Backend::run(self, call))
        })
    }

    fn run_locked(
        &self,
        op: &Op,
        inputs: &[&AnyStorage],
        outputs: Few<&mut AnyStorage>,
    ) -> Result<()> {
        let inputs: Option<Few<_>> = inputs.iter().map(|it| it.downcast_ref()).collect();
        let outputs = outputs.into_iter().map(|it| it.downcast_mut()).collect();
        let (inputs, outputs) = inputs.zip(outputs).ok_or_else(foreign)?;
        let inputs = &inputs;
        let call = Call {
            op,
            inputs,
            outputs,
        };
        from_backend(|| Backend::run(self, call))
    }

    fn synchronize(&self) -> Result<()> {
        from_backend(|| Backend::synchronize(self))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        from_backend(|| Backend::time(self, work))
    }

    fn build_graph(&self, steps: &[Step]) -> Result<Option<Box<dyn Replay>>> {
        Backend::build_graph(self, &steps)
    }

    fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        Backend::memory_stats(self)
    }

    fn trim(&self) -> Result<()> {
        Backend::trim(self)
    }

    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        Backend::set_memory_cap(self, cap)
    }

    fn diagnostics(&self) -> Vec<(String, String)> {
        Backend::diagnostics(self)
    }
}

impl crate::backend::sealed::Sealed for &[Step] {}

impl<S: 'static> Steps<S> for &[Step] {
    fn for_each(&self, visit: &mut dyn FnMut(Call<'_, S>) -> Result<()>) -> Result<()> {
        self.iter().try_for_each(|step| {
            step.with_buffers(|inputs, outputs| with_call(&step.op, inputs, outputs, &mut *visit))
        })
    }

    fn uses(&self, call: usize) -> &[Use] {
        &self[call].uses
    }
}

pub(super) fn foreign() -> Error {
    Error::argument("buffer", "this storage belongs to another kind of backend")
}
