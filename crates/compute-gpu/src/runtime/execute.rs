//! From a call to work on the stream: prepared outside the device's lock, queued under it.

use compute_core::op::{Custom, Operand, StridedCopy};
use compute_core::{Call, Error, GpuInfo, Op, Result, Storage};
use smallvec::SmallVec;

use super::{Memory, Runtime, Stream};
use crate::blas::Gemm;
use crate::custom::UserLaunch;
use crate::driver::{DevicePtr, Handle};
use crate::plan::{self, Command, Region, Resources};

/// On an H100 the driver's copy beat our kernel at each size tried, from this one to 128 MiB.
const DRIVER_COPY_FROM: usize = 64 << 10;

/// One op, ready for the stream.
pub(super) enum Work {
    /// Commands, with the function of each launch among them.
    Plan(Vec<Command>, SmallVec<[Handle; 4]>),
    Copy {
        to: DevicePtr,
        from: DevicePtr,
        size: usize,
    },
    /// An op whose payload is a [`UserLaunch`].
    User(Custom),
}

/// Temporary memory for plans. The steps of a graph run one after another, so they share it.
pub(super) struct Scratch {
    runtime: &'static Runtime,
    /// The blocks that the current step uses come first.
    blocks: Vec<Memory>,
    taken: usize,
}

impl Scratch {
    pub(super) fn new(runtime: &'static Runtime) -> Self {
        Self {
            runtime,
            blocks: Vec::new(),
            taken: 0,
        }
    }
}

impl Resources for Scratch {
    fn gpu(&self) -> &GpuInfo {
        &self.runtime.gpu
    }

    fn scratch(&mut self, size: usize) -> Result<Region> {
        let spare = self.taken..self.blocks.len();
        let large_enough = spare.filter(|&index| self.blocks[index].size() >= size);
        let index = match large_enough.min_by_key(|&index| self.blocks[index].size()) {
            Some(index) => index,
            None => {
                self.blocks.push(self.runtime.alloc(size)?);
                self.blocks.len() - 1
            }
        };
        self.blocks.swap(self.taken, index);
        self.taken += 1;
        self.blocks[self.taken - 1].region(self.runtime)
    }

    fn index_flag(&mut self) -> DevicePtr {
        self.runtime.index_flag
    }

    fn has_blas(&mut self) -> Result<bool> {
        self.runtime.has_blas()
    }

    fn blas_accepts(&mut self, gemm: &Gemm) -> Result<bool> {
        let accepts =
            |stream: &mut Stream| Ok(stream.blas.as_mut().is_some_and(|blas| blas.accepts(gemm)));
        Ok(self.runtime.has_blas()? && self.runtime.with_stream(accepts)?)
    }
}

impl Runtime {
    pub(super) fn supports(&self, op: &Op) -> bool {
        match op {
            Op::Custom(op) => op
                .payload::<UserLaunch>()
                .is_some_and(|launch| launch.is_for(self)),
            _ => plan::supports(op),
        }
    }

    pub(super) fn run(&'static self, call: Call<'_, Memory>) -> Result<()> {
        let mut scratch = Scratch::new(self);
        let mut work = self.prepare(call, &mut scratch)?;
        // SAFETY: the caller's buffers and the scratch are alive until the work is queued, and
        // the pool frees no block before the stream is idle.
        self.with_stream(|stream| unsafe { stream.queue(&mut work) })
    }

    /// Plans a call, and loads what it needs.
    #[inline]
    pub(super) fn prepare(
        &self,
        mut call: Call<'_, Memory>,
        scratch: &mut Scratch,
    ) -> Result<Work> {
        let op = call.op();
        let mut regions = SmallVec::<[Region; 6]>::new();
        for (operand, memory) in op.inputs().iter().zip(call.inputs()) {
            regions.push(self.region(op, operand, memory)?);
        }
        for (operand, memory) in op.outputs().iter().zip(call.outputs()) {
            regions.push(self.region(op, operand, memory)?);
        }
        let (inputs, outputs) = regions.split_at(op.inputs().len());
        match op {
            Op::Copy(copy) if is_large_and_plain(copy) => {
                return Ok(Work::Copy {
                    to: first_element(outputs[0], copy.y()),
                    from: first_element(inputs[0], copy.x()),
                    size: copy.y().layout().len() * copy.y().dtype().size(),
                });
            }
            Op::Custom(custom) => {
                let operands = regions.iter().zip(op.inputs().iter().chain(op.outputs()));
                let addresses = operands.map(|(&region, operand)| first_element(region, operand));
                user_launch(custom).check_operands(addresses)?;
                return Ok(Work::User(custom.clone()));
            }
            _ => {}
        }
        scratch.taken = 0;
        let commands = plan::plan(op, inputs, outputs, scratch)?;
        let mut functions = SmallVec::new();
        for command in &commands {
            if let Command::Launch(launch) = command {
                functions.push(self.function(launch.module, launch.entry)?);
            }
        }
        Ok(Work::Plan(commands, functions))
    }

    #[inline]
    fn region(&self, op: &Op, operand: &Operand, memory: &Memory) -> Result<Region> {
        let region = memory.region(self)?;
        if region.address & (operand.dtype().size() as u64 - 1) != 0 {
            return Err(misaligned(op, operand, region.address));
        }
        Ok(region)
    }
}

#[cold]
fn misaligned(op: &Op, operand: &Operand, address: DevicePtr) -> Error {
    let (name, dtype, size) = (operand.name(), operand.dtype(), operand.dtype().size());
    let detail = format!(
        "`{name}` is in borrowed memory at {address:#x}, but {dtype} needs a multiple of {size}"
    );
    let op = op.name();
    Error::InvalidArgument { op, detail }
}

fn user_launch(op: &Custom) -> &UserLaunch {
    op.payload().expect("a call is supported")
}

fn is_large_and_plain(copy: &StridedCopy) -> bool {
    let (x, y) = (copy.x().layout(), copy.y().layout());
    y.len() * copy.y().dtype().size() >= DRIVER_COPY_FROM && x.is_contiguous() && y.is_contiguous()
}

fn first_element(region: Region, operand: &Operand) -> DevicePtr {
    region.address + (operand.layout().offset() * operand.dtype().size()) as u64
}

impl Stream {
    /// # Safety
    /// The memory and modules that `work` names must be valid until the stream has passed it.
    pub(super) unsafe fn queue(&mut self, work: &mut Work) -> Result<()> {
        let (driver, stream) = (self.driver, self.handle);
        let (commands, functions) = match work {
            Work::Plan(commands, functions) => (commands, functions),
            Work::Copy { to, from, size } => {
                // SAFETY: core checked both ranges against their buffers.
                return unsafe { driver.copy(*to, *from, *size, stream) };
            }
            // SAFETY: the user vouched for the launch in `KernelLaunch::run`.
            Work::User(op) => return unsafe { user_launch(op).queue(driver, stream) },
        };
        let mut functions = functions.iter();
        commands.iter_mut().try_for_each(|command| match command {
            Command::Launch(launch) => {
                let function = *functions.next().expect("each launch has its function");
                let arguments = &mut [launch.argument.as_mut_ptr().cast()];
                // SAFETY: a plan gives its kernel the struct that it takes, and stays in bounds.
                unsafe { driver.launch(function, &launch.geometry, arguments, stream) }
            }
            Command::Gemm(gemm) => {
                let blas = self.blas.as_mut().expect("a plan asks before it uses BLAS");
                // SAFETY: a plan's matrices lie inside its operands and scratch.
                unsafe { blas.gemm(gemm) }
            }
        })
    }
}
