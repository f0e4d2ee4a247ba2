//! What a launch plan is made of, and what it may ask of the device.

use bytemuck::Pod;
use compute_core::op::{Custom, Operand};
use compute_core::{DType, Error, GpuInfo, Layout, Result};
use smallvec::SmallVec;

use super::Module;
use crate::abilities::Abilities;
use crate::blas::Gemm;
use crate::driver::{DevicePtr, Geometry, Handle};

/// Work for the stream. That of most ops fits here without an allocation.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) commands: SmallVec<[Command; 2]>,
    /// The bytes of every launch's struct, in words so that they are aligned.
    pub(crate) arguments: SmallVec<[u64; 64]>,
}

/// One piece of work for the stream.
#[derive(Debug)]
pub(crate) enum Command {
    Launch(Launch),
    Gemm(Gemm),
    Copy {
        to: DevicePtr,
        from: DevicePtr,
        size: usize,
    },
    /// A user's kernel.
    User(Custom),
}

/// A launch of one of our kernels, each of which takes a single struct.
#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) module: Module,
    pub(crate) entry: &'static str,
    /// The runtime sets this once it has loaded the module.
    pub(crate) function: Option<Handle>,
    pub(crate) geometry: Geometry,
    /// Where its struct starts in the plan's arguments.
    pub(crate) argument: usize,
}

/// Some kernels' structs are packed, and may lie anywhere.
#[repr(C, align(8))]
struct Aligned<A>(A);

/// The memory of a buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) address: DevicePtr,
    /// The bytes that may be read. For our own memory this is rounded up to a multiple of 16.
    pub(crate) readable: usize,
}

/// What planning needs of the device. It runs outside the device's lock.
pub(crate) trait Resources {
    fn gpu(&self) -> &GpuInfo;

    fn abilities(&self) -> &Abilities;

    /// Memory with any contents, kept until the commands are queued or their graph is dropped.
    fn scratch(&mut self, size: usize) -> Result<Region>;

    /// Where a kernel reports an index out of range. The steps of a graph share one place.
    fn index_report(&mut self) -> Result<DevicePtr>;

    /// Whether the vendor's BLAS is to be used. The first call loads it.
    fn has_blas(&mut self) -> Result<bool>;

    /// Whether the vendor's BLAS can run this call, bias and activation included.
    fn blas_accepts(&mut self, gemm: &Gemm) -> Result<bool>;
}

/// A tensor in device memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct View<'a> {
    pub(super) region: Region,
    pub(super) dtype: DType,
    pub(super) layout: &'a Layout,
}

impl View<'_> {
    /// The address of the element whose indices are all zero.
    pub(super) fn address(&self) -> DevicePtr {
        self.region.address + (self.layout.offset() * self.dtype.size()) as u64
    }

    /// In elements, and 0 along an axis of size 1.
    pub(super) fn stride(&self, axis: usize) -> i64 {
        if self.layout.shape()[axis] == 1 {
            0
        } else {
            self.layout.strides()[axis] as i64
        }
    }

    pub(super) fn byte_stride(&self, axis: usize) -> i64 {
        self.layout.strides()[axis] as i64 * self.dtype.size() as i64
    }

    /// Whether each aligned 16 bytes that hold one of its elements may be read whole.
    pub(super) fn is_padded(&self) -> bool {
        let end = (self.layout.extent() * self.dtype.size()).next_multiple_of(16);
        self.region.address.is_multiple_of(16) && end <= self.region.readable
    }
}

/// Collects the commands of one op.
pub(super) struct Planner<'a> {
    pub(super) resources: &'a mut dyn Resources,
    pub(super) inputs: &'a [Region],
    pub(super) outputs: &'a [Region],
    pub(super) plan: &'a mut Plan,
}

impl Planner<'_> {
    pub(super) fn gpu(&self) -> &GpuInfo {
        self.resources.gpu()
    }

    pub(super) fn abilities(&self) -> &Abilities {
        self.resources.abilities()
    }

    pub(super) fn input<'a>(&self, operand: &'a Operand) -> View<'a> {
        view(self.inputs[operand.slot()], operand)
    }

    pub(super) fn output<'a>(&self, operand: &'a Operand) -> View<'a> {
        view(self.outputs[operand.slot()], operand)
    }

    /// The error for an option that `supports` would have refused.
    pub(super) fn unsupported(&self, option: impl std::fmt::Debug) -> Error {
        Error::Unsupported {
            device: self.gpu().architecture.clone(),
            what: format!("{option:?}"),
        }
    }

    /// The address of a contiguous tensor in scratch memory.
    pub(super) fn scratch(&mut self, dtype: DType, shape: &[usize]) -> Result<DevicePtr> {
        let layout = Layout::contiguous(shape)?;
        Ok(self.scratch_view(dtype, &layout)?.address())
    }

    pub(super) fn scratch_view<'a>(
        &mut self,
        dtype: DType,
        layout: &'a Layout,
    ) -> Result<View<'a>> {
        Ok(View {
            region: self.resources.scratch(layout.extent() * dtype.size())?,
            dtype,
            layout,
        })
    }

    /// The most blocks of so many threads in one launch. HIP counts a grid's threads in 32 bits.
    #[inline]
    pub(super) fn most_blocks(&self, threads: u32) -> usize {
        self.gpu().max_grid[0].min(u32::MAX / threads) as usize
    }

    /// Launches up to `blocks` blocks along x. The kernel must loop over those that the device's
    /// limits leave out.
    #[inline]
    pub(super) fn launch<A: Pod>(
        &mut self,
        module: Module,
        entry: &'static str,
        blocks: usize,
        threads: u32,
        argument: &A,
    ) {
        let grid = [blocks.min(self.most_blocks(threads)) as u32, 1, 1];
        let geometry = Geometry {
            grid,
            block: [threads, 1, 1],
            shared_memory: 0,
            starts_early: false,
        };
        const { assert!(size_of::<A>().is_multiple_of(8)) };
        let aligned = Aligned(*argument);
        let words = bytemuck::cast_slice(bytemuck::bytes_of(&aligned.0));
        let start = self.plan.arguments.len();
        self.plan.arguments.extend_from_slice(words);
        self.plan.commands.push(Command::Launch(Launch {
            module,
            entry,
            function: None,
            geometry,
            argument: start,
        }));
    }

    /// Lets the last launch start early. Its kernel must call `await_earlier_kernels`.
    pub(super) fn start_early(&mut self) {
        if let Some(Command::Launch(launch)) = self.plan.commands.last_mut() {
            launch.geometry.starts_early = true;
        }
    }

    /// Blocks that start early crowd onto whichever units are free first, which cost up to 70% on
    /// an H100. With this much shared memory each, no unit has room for more than its share.
    pub(super) fn memory_that_spreads(&self, blocks: usize) -> usize {
        let (card, units) = (self.abilities(), self.gpu().compute_units as usize);
        match card.starts_early {
            true => card.shared_memory as usize / (blocks.div_ceil(units) + 1) + 1024,
            false => 0,
        }
    }

    /// Gives each block of the last launch this much dynamic shared memory, which may be as much
    /// as the card's abilities say.
    pub(super) fn share_memory(&mut self, bytes: usize) {
        if let Some(Command::Launch(launch)) = self.plan.commands.last_mut() {
            launch.geometry.shared_memory = bytes as u32;
        }
    }
}

fn view(region: Region, operand: &Operand) -> View<'_> {
    View {
        region,
        dtype: operand.dtype(),
        layout: operand.layout(),
    }
}
