//! Borrowed host memory, and its way to and from a device. All pointer work is here.

use compute_core::op::StridedCopy;
use compute_core::{Buffer, DType, Device, Error, Layout, MAX_RANK, Result, TensorSpec};

use super::copies::Copies;
use crate::tensor::{Tensor, check_fits, host_vec};

/// Elements in the caller's memory. The gaps between them may be someone else's, so no slice is
/// ever formed over a gap.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    start: *mut u8,
    spec: TensorSpec,
    /// All the bytes of the weight that this is part of, and its copies on devices.
    weight: Option<(&'a [u8], &'a Copies)>,
}

impl<'a> Region<'a> {
    /// # Safety
    /// For `'a`, the elements that `spec` addresses from `start` are initialised, and nothing else
    /// writes them. If the region is to be an output, it may, and nothing else reads them.
    pub(super) unsafe fn new(start: *mut u8, spec: TensorSpec) -> Self {
        let weight = None;
        Self {
            start,
            spec,
            weight,
        }
    }

    /// Like [`Region::new`], from the element whose indices are all zero. With negative strides,
    /// others lie before it.
    ///
    /// # Safety
    /// That of [`Region::new`].
    pub(super) unsafe fn around(
        first: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let reach_back = |(&size, &stride): (&usize, &isize)| {
            size.saturating_sub(1) * stride.min(0).unsigned_abs()
        };
        let offset: usize = shape.iter().zip(strides).map(reach_back).sum();
        let spec = TensorSpec::new(dtype, Layout::new(offset, shape, strides)?);
        // SAFETY: the same elements as the caller's.
        Ok(unsafe { Self::new(first.wrapping_sub(offset * dtype.size()), spec) })
    }

    /// An input that may stay on a device.
    pub(super) fn kept(bytes: &'a [u8], spec: TensorSpec, copies: &'a Copies) -> Result<Self> {
        check_fits(&spec, bytes.len())?;
        Ok(Self {
            start: bytes.as_ptr().cast_mut(),
            spec,
            weight: Some((bytes, copies)),
        })
    }

    pub(super) fn spec(&self) -> TensorSpec {
        self.spec
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.spec.shape()
    }

    pub(super) fn is_weight(&self) -> bool {
        self.weight.is_some()
    }

    pub(super) fn transposed(&self) -> Result<Self> {
        let last = self.spec.shape().len().max(2) - 1;
        Ok(self.with_layout(self.spec.layout().transpose(last - 1, last)?))
    }

    pub(super) fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        Ok(self.with_layout(self.spec.layout().narrow(axis, start, len)?))
    }

    /// Takes the layout that an op's descriptor gave this region.
    ///
    /// # Safety
    /// `operand` addresses none but this region's elements.
    pub(super) unsafe fn as_operand(&self, operand: &TensorSpec) -> Self {
        self.with_layout(*operand.layout())
    }

    fn with_layout(&self, layout: Layout) -> Self {
        let spec = TensorSpec::new(self.spec.dtype(), layout);
        Self { spec, ..*self }
    }

    /// The region as a buffer of the CPU backend, with no copy.
    ///
    /// # Safety
    /// The buffer is used only with this region's layout, written only if the region is an output,
    /// and dropped within `'a`: no graph may record it.
    pub(super) unsafe fn lend(&self, cpu: &Device) -> Result<Buffer> {
        // SAFETY: the caller's promise, with that of `new`.
        unsafe { compute_cpu::borrow_memory_mut(cpu, self.start, self.spec.buffer_size()) }
    }

    /// The bytes of its distinct elements: what a transfer moves.
    pub(super) fn size(&self) -> usize {
        let layout = self.spec.layout();
        let axes = layout.shape().iter().zip(layout.strides());
        let distinct = axes.map(|(&size, &stride)| if stride == 0 { 1 } else { size });
        distinct.product::<usize>() * self.spec.dtype().size()
    }

    /// How it lies on a device: with no gaps and no negative strides, but its axes in the same
    /// order and still broadcast, so that a transposed matrix travels as it is.
    pub(super) fn packed(&self) -> Result<TensorSpec> {
        let (shape, strides) = (self.spec.shape(), self.spec.layout().strides());
        let mut order: [usize; MAX_RANK] = std::array::from_fn(|axis| axis);
        let order = &mut order[..shape.len()];
        order.sort_unstable_by_key(|&axis| strides[axis].unsigned_abs());
        let (mut packed, mut step) = ([0; MAX_RANK], 1);
        for &axis in order.iter().filter(|&&axis| strides[axis] != 0) {
            packed[axis] = step;
            step *= shape[axis] as isize;
        }
        let layout = Layout::new(0, shape, &packed[..shape.len()])?;
        Ok(TensorSpec::new(self.spec.dtype(), layout))
    }

    /// Where its bytes start, if they already lie as `packed` says.
    fn packed_start(&self, packed: &TensorSpec) -> Option<*mut u8> {
        let layout = self.spec.layout();
        let first = layout.offset() * self.spec.dtype().size();
        (layout.strides() == packed.layout().strides()).then(|| self.start.wrapping_add(first))
    }

    /// Puts a weight on `device` for good, if there is room.
    pub(super) fn keep_on(&self, device: &Device) -> Result<()> {
        let placed = self.weight.map(|(all, copies)| copies.place(device, all));
        match placed {
            None | Some(Err(Error::OutOfMemory { .. })) => Ok(()),
            Some(placed) => placed,
        }
    }

    /// The region within the copy of its weight on `device`, if there is one. Nothing may write it.
    pub(super) fn resident_on(&self, device: &Device) -> Option<Tensor> {
        let copy = self.weight?.1.on(device)?;
        Tensor::from_buffer(copy, self.spec.dtype(), *self.spec.layout()).ok()
    }

    /// Copies the region to `device`, in its [`Region::packed`] layout.
    pub(super) fn upload(&self, device: &Device) -> Result<Tensor> {
        let packed = self.packed()?;
        let size = packed.buffer_size();
        let buffer = match self.packed_start(&packed) {
            _ if size == 0 => device.alloc(0)?,
            // SAFETY: a packed region has no gaps, so all these bytes are its elements.
            Some(start) => device.upload(unsafe { std::slice::from_raw_parts(start, size) })?,
            None => {
                let mut staging = Staging::new(packed)?;
                copy(*self, staging.region())?;
                device.upload(staging.bytes())?
            }
        };
        Tensor::from_buffer(buffer, packed.dtype(), *packed.layout())
    }

    /// Fills the region from `buffer`, which has its [`Region::packed`] layout.
    ///
    /// # Safety
    /// The region is an output, and is not empty.
    pub(super) unsafe fn download(&self, buffer: &Buffer) -> Result<()> {
        let packed = self.packed()?;
        if let Some(start) = self.packed_start(&packed) {
            // SAFETY: a packed region has no gaps, and an output's elements are ours alone.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start, packed.buffer_size()) };
            return buffer.read(0, bytes);
        }
        let mut staging = Staging::new(packed)?;
        buffer.read(0, staging.bytes())?;
        copy(staging.region(), *self)
    }
}

/// Host memory for the packed form of a region that has gaps or runs backwards.
struct Staging {
    /// Eight bytes each, to be aligned for every dtype.
    words: Vec<i64>,
    spec: TensorSpec,
}

impl Staging {
    fn new(spec: TensorSpec) -> Result<Self> {
        let words = host_vec(spec.buffer_size().div_ceil(size_of::<i64>()))?;
        Ok(Self { words, spec })
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.spec.buffer_size()]
    }

    fn region(&mut self) -> Region<'_> {
        // SAFETY: the words hold all of `spec`, and stay borrowed.
        unsafe { Region::new(self.words.as_mut_ptr().cast(), self.spec) }
    }
}

/// Copies to an output or staging region of the same shape. Broadcast axes are copied once.
fn copy(mut source: Region<'_>, mut target: Region<'_>) -> Result<()> {
    for axis in 0..target.spec.shape().len() {
        if target.spec.layout().strides()[axis] == 0 {
            (source, target) = (source.narrow(axis, 0, 1)?, target.narrow(axis, 0, 1)?);
        }
    }
    let op = StridedCopy::new(source.spec, target.spec)?.into();
    let cpu = compute_cpu::device()?;
    // SAFETY: each is used with its own layout, only the target is written, and no graph is open.
    let (source, target) = unsafe { (source.lend(&cpu)?, target.lend(&cpu)?) };
    refuse_recording(&target)?;
    cpu.run(&op, &[&source], &[&target])
}

/// Fails if this thread records on the buffer's device: the graph would outlive a host borrow.
pub(crate) fn refuse_recording(buffer: &Buffer) -> Result<()> {
    if buffer.device().is_recording() {
        return Err(Error::InvalidArgument {
            op: "graph",
            detail: "a graph cannot hold borrowed host data; record ops on tensors".into(),
        });
    }
    Ok(())
}
