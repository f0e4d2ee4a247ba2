//! A device that checks another as a real program uses it.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use compute_core::{Backend, Buffer, Call, Device, DeviceInfo, Error, MemoryStats, Op, Result};

use crate::accuracy::Standard;
use crate::case::Case;
use crate::execute::{download, run_and_wait};
use crate::failure::Failure;
use crate::judge::judge;
use crate::problem::{is_read, operands};
use crate::tensor::filled;

/// Wraps `device` so that every op is compared with the reference, on the same inputs, as it runs.
///
/// The first wrong op fails with an [`Error::Backend`] that numbers and explains it. The wrapper is
/// a device of its own: create the program's tensors on it.
///
/// ```
/// use compute_conformance::{Checked, checked};
/// use compute_core::op::Softmax;
/// use compute_core::{DType, TensorSpec};
///
/// let device = checked(&compute_reference::device());
/// let row = TensorSpec::contiguous(DType::F32, &[2])?;
/// device.run_new(&Softmax::new(row, row)?.into(), &[&device.upload(&[1f32, 2.0])?])?;
/// assert_eq!(device.backend::<Checked>().map(Checked::ops_checked), Some(1));
/// # Ok::<(), compute_core::Error>(())
/// ```
pub fn checked(device: &Device) -> Device {
    let mut info = device.info().clone();
    info.id = format!("checked {}", info.id);
    Device::new(Checked {
        inner: device.clone(),
        info,
        count: AtomicU64::new(0),
        first_failure: OnceLock::new(),
    })
}

/// The backend of a [`checked`] device. Reach it through [`Device::backend`].
pub struct Checked {
    inner: Device,
    info: DeviceInfo,
    count: AtomicU64,
    first_failure: OnceLock<Failure>,
}

impl Checked {
    /// How many ops have been compared. Custom ops have no reference, and run unchecked.
    pub fn ops_checked(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    /// The first wrong op with its inputs, to shrink or to save.
    pub fn first_failure(&self) -> Option<&Failure> {
        self.first_failure.get()
    }
}

impl Backend for Checked {
    type Storage = Buffer;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Buffer> {
        self.inner.alloc(size)
    }

    fn write(&self, storage: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        storage.write(offset, bytes)
    }

    fn read(&self, storage: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        storage.read(offset, bytes)
    }

    fn supports(&self, op: &Op) -> bool {
        self.inner.supports(op)
    }

    fn run(&self, mut call: Call<'_, Buffer>) -> Result<()> {
        let (op, inputs) = (call.op(), call.inputs());
        let outputs: Vec<&Buffer> = call.outputs().iter().map(|output| &**output).collect();
        if let Op::Custom(_) = op {
            return self.inner.run(op, inputs, &outputs);
        }
        let buffers = [inputs, &outputs].concat();
        let read = operands(op).zip(&buffers).enumerate();
        let read = read.filter(|&(index, _)| is_read(op, index));
        let read = read.map(|(_, (operand, buffer))| {
            let mut bytes = filled(operand.buffer_size(), 0)?;
            buffer.read(0, &mut bytes).map(|()| bytes)
        });
        let Case(problem) = Case::new(op.clone(), read.collect::<Result<Vec<_>>>()?)?;
        if run_and_wait(&problem, &self.inner, &buffers)? {
            return Err(Error::IndexOutOfRange);
        }
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let results = download(op.outputs(), &outputs)?;
        let Err(finding) = judge(&problem, &results, Standard::WorstCase) else {
            return Ok(());
        };
        let failure = Failure::new(&problem, finding, Standard::WorstCase);
        let detail = format!("op number {number} failed its check: {failure}");
        self.first_failure.get_or_init(|| failure);
        Err(Error::Backend {
            device: self.inner.id().into(),
            detail,
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()
    }

    fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        self.inner.memory_stats()
    }

    fn trim(&self) -> Result<()> {
        self.inner.trim()
    }

    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        self.inner.set_memory_cap(cap)
    }

    fn diagnostics(&self) -> Vec<(String, String)> {
        self.inner.diagnostics()
    }
}

impl fmt::Debug for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checked({} ops on {})", self.ops_checked(), self.inner)
    }
}
