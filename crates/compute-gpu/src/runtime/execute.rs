//! From a call to work on the stream: prepared outside the device's lock, queued under it.

use compute_core::op::{Custom, Operand, StridedCopy};
use compute_core::{Call, Error, GpuInfo, Op, Result, Storage};
use smallvec::SmallVec;

use super::bad_index::Report;
use super::{Memory, Runtime, Stream};
use crate::abilities::Abilities;
use crate::blas::Gemm;
use crate::custom::UserLaunch;
use crate::driver::DevicePtr;
use crate::plan::{self, Command, Plan, Region, Resources};

/// On an H100 the driver's copy beat our kernel at each size tried, from this one to 128 MiB.
const DRIVER_COPY_FROM: usize = 64 << 10;

/// Temporary memory for plans. The steps of a graph run one after another, so they share it.
pub(super) struct Scratch {
    runtime: &'static Runtime,
    /// The blocks that the current step uses come first.
    blocks: Vec<Memory>,
    taken: usize,
    offers_blas: bool,
    pub(super) report: Option<Report>,
}

/// A call that the vendor's BLAS did not run.
pub(super) struct FailedGemm {
    gemm: Gemm,
    pub(super) error: Error,
}

impl Scratch {
    pub(super) fn new(runtime: &'static Runtime) -> Self {
        Self {
            runtime,
            blocks: Vec::new(),
            taken: 0,
            offers_blas: true,
            report: None,
        }
    }
}

impl Resources for Scratch {
    fn gpu(&self) -> &GpuInfo {
        &self.runtime.gpu
    }

    fn abilities(&self) -> &Abilities {
        self.runtime.driver.compiler().abilities()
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

    fn index_report(&mut self) -> Result<DevicePtr> {
        let report = self.report.take();
        let report = report.map_or_else(|| Report::new(self.runtime), Ok)?;
        Ok(self.report.insert(report).address())
    }

    fn has_blas(&mut self) -> Result<bool> {
        Ok(self.offers_blas && self.runtime.has_blas()?)
    }

    fn blas_accepts(&mut self, gemm: &Gemm) -> Result<bool> {
        let accepts =
            |stream: &mut Stream| Ok(stream.blas.as_mut().is_some_and(|blas| blas.accepts(gemm)));
        Ok(self.has_blas()? && self.runtime.with_stream(accepts)?)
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

    pub(super) fn run(&'static self, mut call: Call<'_, Memory>) -> Result<()> {
        let (mut scratch, mut plan) = (Scratch::new(self), Plan::default());
        self.prepare(
            call.op(),
            &self.regions(&mut call)?,
            &mut scratch,
            &mut plan,
        )?;
        let mut queue = |stream: &mut Stream| {
            self.log_call(stream, &mut call, scratch.report.take())?;
            // SAFETY: the caller's buffers and the scratch are alive until the work is queued, and
            // the pool frees no block before the stream is idle.
            unsafe { stream.queue(&mut plan) }
        };
        while let Some(failed) = self.with_stream(&mut queue)? {
            self.stand_in_for(*failed)?;
        }
        Ok(())
    }

    /// Queues our own kernels for just that call, since the op's earlier ones may have added to
    /// its output already. The call itself has not: with atomics off, only its last kernel writes.
    #[cold]
    fn stand_in_for(&'static self, FailedGemm { gemm, error }: FailedGemm) -> Result<()> {
        self.note_blas_failure(error);
        let (mut scratch, mut plan) = (Scratch::new(self), Plan::default());
        scratch.offers_blas = false;
        plan::plan_gemm(&gemm, &mut scratch, &mut plan)?;
        self.load_kernels(&mut plan.commands)?;
        // SAFETY: as in `run`, whose buffers and scratch hold the call's matrices.
        self.with_stream(|stream| unsafe { stream.queue(&mut plan) }.map(drop))
    }

    /// Those of a call's inputs, then of its outputs.
    #[inline]
    pub(super) fn regions(&self, call: &mut Call<'_, Memory>) -> Result<SmallVec<[Region; 6]>> {
        let op = call.op();
        let mut regions = SmallVec::<[Region; 6]>::new();
        for (operand, memory) in op.inputs().iter().zip(call.inputs()) {
            regions.push(self.region(op, operand, memory)?);
        }
        for (operand, memory) in op.outputs().iter().zip(call.outputs()) {
            regions.push(self.region(op, operand, memory)?);
        }
        Ok(regions)
    }

    /// Adds an op to `plan`, and loads what it needs.
    #[inline]
    pub(super) fn prepare(
        &self,
        op: &Op,
        regions: &[Region],
        scratch: &mut Scratch,
        plan: &mut Plan,
    ) -> Result<()> {
        let (inputs, outputs) = regions.split_at(op.inputs().len());
        let first = plan.commands.len();
        match op {
            Op::Copy(copy) if is_large_and_plain(copy) => plan.commands.push(Command::Copy {
                to: first_element(outputs[0], copy.y()),
                from: first_element(inputs[0], copy.x()),
                size: copy.y().layout().len() * copy.y().dtype().size(),
            }),
            Op::Custom(custom) => {
                let operands = regions.iter().zip(op.inputs().iter().chain(op.outputs()));
                let addresses = operands.map(|(&region, operand)| first_element(region, operand));
                user_launch(custom).check_operands(addresses)?;
                plan.commands.push(Command::User(custom.clone()));
            }
            _ => {
                scratch.taken = 0;
                plan::plan(op, inputs, outputs, scratch, plan)?;
            }
        }
        self.load_kernels(&mut plan.commands[first..])
    }

    /// The kernels and GEMMs that one of our ops would be, in a plan that is never to be queued.
    pub(crate) fn rehearse(
        &'static self,
        op: &Op,
        inputs: &[Region],
        outputs: &[Region],
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        if !matches!(op, Op::Copy(copy) if is_large_and_plain(copy)) {
            plan::plan(op, inputs, outputs, &mut Scratch::new(self), &mut plan)?;
        }
        Ok(plan)
    }

    #[inline]
    pub(super) fn load_kernels(&self, commands: &mut [Command]) -> Result<()> {
        for command in commands {
            if let Command::Launch(launch) = command {
                launch.function = Some(self.function(launch.module, launch.entry)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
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
    /// Queues `plan`. If BLAS fails a call, it stops there, and leaves in `plan` what comes after.
    ///
    /// # Safety
    /// The memory and modules that `plan` names must be valid until the stream has passed it.
    pub(super) unsafe fn queue(&mut self, plan: &mut Plan) -> Result<Option<Box<FailedGemm>>> {
        let (driver, stream) = (self.driver, self.handle);
        for (index, command) in plan.commands.iter().enumerate() {
            match command {
                Command::Launch(launch) => {
                    let function = launch.function.expect("the plan was prepared");
                    let arguments = &mut [plan.arguments[launch.argument..].as_mut_ptr().cast()];
                    // SAFETY: a plan gives its kernel the struct that it takes, and stays in bounds.
                    unsafe { driver.launch(function, &launch.geometry, arguments, stream) }?;
                }
                &Command::Gemm(gemm) => {
                    // SAFETY: a plan's matrices lie inside its operands and scratch.
                    if let Err(error) = unsafe { self.gemm(&gemm) } {
                        plan.commands.drain(..=index);
                        return Ok(Some(Box::new(FailedGemm { gemm, error })));
                    }
                }
                &Command::Copy { to, from, size } => {
                    // SAFETY: core checked both ranges against their buffers.
                    unsafe { driver.copy(to, from, size, stream) }?;
                }
                // SAFETY: the user vouched for the launch in `KernelLaunch::run`.
                Command::User(op) => unsafe { user_launch(op).queue(driver, stream) }?,
            }
        }
        Ok(None)
    }

    /// # Safety
    /// That of [`Blas::gemm`](crate::blas::Blas::gemm).
    unsafe fn gemm(&mut self, gemm: &Gemm) -> Result<()> {
        let blas = self.blas.as_mut().ok_or_else(|| Error::Backend {
            device: self.driver.info().id.clone(),
            detail: "its BLAS was closed after a failure".into(),
        })?;
        // SAFETY: the caller's.
        unsafe { blas.gemm(gemm) }
    }
}
