use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::NoUninit;
use compute_core::op::Custom;
use compute_core::{Buffer, DType, Error, GpuInfo, Result, TensorSpec};

use super::{Kernel, invalid};
use crate::driver::{DevicePtr, Driver, Geometry, Handle};
use crate::runtime::{Memory, Runtime, UserModule};

/// The most bytes of arguments that every card of both vendors takes.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// A buffer, or a view of one, as a kernel's pointer argument.
///
/// The kernel gets the address of the element whose indices are all zero. Pass it any shape and
/// strides that it needs as values.
#[derive(Clone, Copy, Debug)]
pub struct KernelTensor<'a> {
    buffer: &'a Buffer,
    spec: Option<TensorSpec>,
}

impl<'a> KernelTensor<'a> {
    /// The elements of `buffer` that `spec` describes.
    pub fn new(buffer: &'a Buffer, spec: TensorSpec) -> Self {
        let spec = Some(spec);
        Self { buffer, spec }
    }

    fn spec(&self) -> Result<TensorSpec> {
        let bytes = || TensorSpec::contiguous(DType::U8, &[self.buffer.size()]);
        self.spec.map_or_else(bytes, Ok)
    }

    /// Null for a buffer that is not on a GPU, which the device then refuses.
    fn address(&self) -> DevicePtr {
        let offset = self
            .spec
            .map_or(0, |spec| spec.layout().offset() * spec.dtype().size());
        let start = self.buffer.with_storage(Memory::address);
        start.map_or(0, |start| start.wrapping_add(offset as u64))
    }
}

/// All the bytes of a buffer.
impl<'a> From<&'a Buffer> for KernelTensor<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self { buffer, spec: None }
    }
}

/// A launch of a [`Kernel`]. Add its arguments in the order of the kernel's parameters.
#[derive(Clone, Debug)]
#[must_use = "nothing is launched before `run`"]
pub struct KernelLaunch<'a> {
    kernel: &'a Kernel,
    grid: [usize; 3],
    block: [usize; 3],
    shared_memory: usize,
    inputs: Vec<KernelTensor<'a>>,
    outputs: Vec<KernelTensor<'a>>,
    arguments: Arguments,
}

impl<'a> KernelLaunch<'a> {
    pub(super) fn new(kernel: &'a Kernel, grid: [usize; 3], block: [usize; 3]) -> Self {
        Self {
            kernel,
            grid,
            block,
            shared_memory: 0,
            inputs: Vec::new(),
            outputs: Vec::new(),
            arguments: Arguments::default(),
        }
    }

    /// Gives each block this many bytes of dynamic shared memory (LDS).
    pub fn shared_memory(mut self, size: usize) -> Self {
        self.shared_memory = size;
        self
    }

    /// Adds a pointer to memory that the kernel only reads.
    pub fn input(mut self, tensor: impl Into<KernelTensor<'a>>) -> Self {
        let tensor = tensor.into();
        self.arguments.push(&tensor.address());
        self.inputs.push(tensor);
        self
    }

    /// Adds a pointer to memory that the kernel writes, and may read too.
    pub fn output(mut self, tensor: impl Into<KernelTensor<'a>>) -> Self {
        let tensor = tensor.into();
        self.arguments.push(&tensor.address());
        self.outputs.push(tensor);
        self
    }

    /// Adds a number, an array, or a `#[repr(C)]` struct that derives bytemuck 1's [`NoUninit`],
    /// passed by value. Its bytes are passed as they are, so a `usize` needs a 64-bit parameter.
    pub fn value(mut self, value: impl NoUninit) -> Self {
        self.arguments.push(&value);
        self
    }

    /// Queues the launch after the device's earlier work. A grid with no blocks does nothing.
    /// Inside [`Device::record`](compute_core::Device::record) it becomes part of the graph.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters in number, order and type. The kernel must
    /// stay inside its tensors, write only its outputs, and be free of races. If the launch is
    /// recorded, that must hold for whatever these tensors contain when it runs again; it never
    /// runs on others.
    ///
    /// # Errors
    /// [`Error::TooLarge`] for a grid, block, shared memory or arguments past the device's limits;
    /// [`Error::InvalidArgument`] for an empty block; [`Error::DeviceMismatch`] or
    /// [`Error::OutOfBounds`] for a tensor that does not fit; [`Error::Overlap`] if an output's
    /// buffer is passed twice.
    pub unsafe fn run(self) -> Result<()> {
        let kernel = self.kernel;
        let geometry = self.geometry(kernel.runtime.gpu())?;
        if self.grid.contains(&0) {
            return Ok(());
        }
        let tensors = self.inputs.iter().chain(&self.outputs);
        let launch = UserLaunch {
            runtime: kernel.runtime,
            _module: kernel.module.clone(),
            function: kernel.function,
            geometry,
            arguments: self.arguments,
            operands: tensors
                .map(|tensor| (tensor.address(), tensor.buffer.clone()))
                .collect(),
        };
        let specs = |tensors: &[KernelTensor]| {
            tensors
                .iter()
                .map(KernelTensor::spec)
                .collect::<Result<Vec<_>>>()
        };
        let op = Custom::new(
            Arc::new(launch),
            &specs(&self.inputs)?,
            &specs(&self.outputs)?,
        )?;
        let buffers = |tensors: &[KernelTensor<'a>]| {
            tensors
                .iter()
                .map(|tensor| tensor.buffer)
                .collect::<Vec<_>>()
        };
        kernel
            .device
            .run(&op.into(), &buffers(&self.inputs), &buffers(&self.outputs))
    }

    fn geometry(&self, gpu: &GpuInfo) -> Result<Geometry> {
        let (grid, block) = (self.grid, self.block);
        let within = |value: usize, limit: u32, what: std::fmt::Arguments| {
            let fitting = u32::try_from(value).ok().filter(|&value| value <= limit);
            fitting.ok_or_else(|| Error::TooLarge {
                what: format!("{}: {what}", self.kernel.entry),
                limit: limit.into(),
            })
        };
        if block.contains(&0) {
            return Err(invalid(format!("a block of {block:?} has no threads")));
        }
        let threads = block.into_iter().fold(1, usize::saturating_mul);
        within(
            threads,
            gpu.max_threads_per_block,
            format_args!("a block of {block:?} threads"),
        )?;
        let block = block.map(|threads| threads as u32);
        let blocks = |axis: usize| {
            // HIP counts the threads along an axis in 32 bits.
            let limit = gpu.max_grid[axis].min(u32::MAX / block[axis]);
            within(
                grid[axis],
                limit,
                format_args!("axis {axis} of a grid of {grid:?} blocks"),
            )
        };
        let (bytes, shared) = (self.arguments.size, self.shared_memory);
        within(
            bytes,
            MAX_ARGUMENT_BYTES as u32,
            format_args!("a total of {bytes} bytes of arguments"),
        )?;
        Ok(Geometry {
            starts_early: false,
            grid: [blocks(0)?, blocks(1)?, blocks(2)?],
            block,
            shared_memory: within(
                shared,
                gpu.max_shared_memory,
                format_args!("shared memory of {shared} bytes"),
            )?,
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Arguments {
    /// The index of each argument's first word.
    starts: Vec<usize>,
    words: Vec<u128>,
    /// The bytes that they take in the kernel's own layout.
    size: usize,
}

impl Arguments {
    fn push<T: NoUninit>(&mut self, value: &T) {
        let (first, bytes) = (self.words.len(), bytemuck::bytes_of(value));
        self.starts.push(first);
        self.words
            .resize(first + bytes.len().div_ceil(size_of::<u128>()).max(1), 0);
        bytemuck::cast_slice_mut(&mut self.words[first..])[..bytes.len()].copy_from_slice(bytes);
        self.size = self.size.next_multiple_of(align_of::<T>()) + bytes.len();
    }
}

/// The payload of the custom op that a launch becomes.
pub(crate) struct UserLaunch {
    runtime: &'static Runtime,
    _module: UserModule,
    function: Handle,
    geometry: Geometry,
    arguments: Arguments,
    /// The inputs, then the outputs. Keeping a buffer keeps any other from getting its address.
    operands: Vec<(DevicePtr, Buffer)>,
}

impl UserLaunch {
    pub(crate) fn is_for(&self, runtime: &Runtime) -> bool {
        std::ptr::eq(self.runtime, runtime)
    }

    /// Refuses operands that the user did not vouch for. Safe code can take this op out of a
    /// graph, and offer it any.
    pub(crate) fn check_operands(&self, addresses: impl Iterator<Item = DevicePtr>) -> Result<()> {
        if addresses.eq(self.operands.iter().map(|(address, _)| *address)) {
            return Ok(());
        }
        Err(invalid(
            "a launch runs only on the tensors that it was made with".into(),
        ))
    }

    /// # Safety
    /// That of [`Driver::launch`] and of [`KernelLaunch::run`].
    pub(crate) unsafe fn queue(&self, driver: &dyn Driver, stream: Handle) -> Result<()> {
        let Arguments { starts, words, .. } = &self.arguments;
        let pointer = |&start: &usize| words[start..].as_ptr().cast::<c_void>().cast_mut();
        let mut pointers: Vec<_> = starts.iter().map(pointer).collect();
        // SAFETY: each pointer is to an argument's bytes, which are only read; the rest is the
        // caller's.
        unsafe { driver.launch(self.function, &self.geometry, &mut pointers, stream) }
    }
}
