//! One checked op on host data, and the two ways to run it.

use compute_core::op::{GeluForm, NormKind, Unary, UnaryFunction};
use compute_core::{Buffer, DType, Device, DeviceKind, Op, Result, TensorSpec};

use super::region::{Region, refuse_recording};
use super::view::{Float, HostView, HostViewMut};
use crate::ops::{MatmulSettings, NormOptions};
use crate::tensor::Tensor;

/// What a job computes, and the meaning of its three inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    /// `a`, `b` and any bias.
    Matmul(MatmulSettings),
    /// `x`.
    Gelu(GeluForm),
    /// `x`, any weight and any bias.
    LayerNorm { eps: f64 },
}

impl Kind {
    pub(crate) fn op(self, inputs: [Option<TensorSpec>; 3], y: TensorSpec) -> Result<Op> {
        Ok(match (self, inputs) {
            (Self::Matmul(settings), [Some(a), Some(b), bias]) => {
                settings.op(a, b, bias, y)?.into()
            }
            (Self::Gelu(form), [Some(x), ..]) => {
                Unary::new(UnaryFunction::Gelu(form), x, y)?.into()
            }
            (Self::LayerNorm { eps }, [Some(x), weight, bias]) => {
                let options = NormOptions { eps, weight, bias };
                options.op(NormKind::Layer, x, y, |spec| *spec)?.into()
            }
            _ => unreachable!("the `dispatch_*` functions pass every required input"),
        })
    }

    /// For each input, its axis that goes with `axis` of an output of this rank; `None` if results
    /// along that axis depend on each other.
    fn input_axes(self, axis: usize, rank: usize) -> Option<[Option<usize>; 3]> {
        let same = Some(axis);
        match (self, rank - axis) {
            (Self::Matmul(_), 1) => Some([None, same, Some(0)]),
            (Self::Matmul(_), 2) => Some([same, None, None]),
            (Self::Matmul(_), _) => Some([same, same, None]),
            (Self::LayerNorm { .. }, 1) => None,
            _ => Some([same, None, None]),
        }
    }
}

/// An op with its operands, which have the layouts that the descriptor gave them.
pub(crate) struct Job<'a> {
    kind: Kind,
    op: Op,
    inputs: [Option<Region<'a>>; 3],
    output: Region<'a>,
}

/// The bytes of a job's operands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    /// What a GPU must be sent for every call.
    pub(crate) upload: usize,
    /// Weights, which it is sent once.
    pub(crate) kept: usize,
    pub(crate) download: usize,
}

impl Traffic {
    pub(crate) fn total(&self) -> usize {
        self.upload + self.kept + self.download
    }
}

impl<'a> Job<'a> {
    pub(crate) fn of_views<T: Float>(
        kind: Kind,
        inputs: [Option<HostView<'a, T>>; 3],
        output: HostViewMut<'a, T>,
    ) -> Result<Self> {
        let [first, second, third] = inputs.map(|view| view.map(HostView::into_region).transpose());
        Self::new(kind, [first?, second?, third?], output.into_region()?)
    }

    fn new(
        kind: Kind,
        mut inputs: [Option<Region<'a>>; 3],
        mut output: Region<'a>,
    ) -> Result<Self> {
        let specs = inputs.map(|input| input.map(|input| input.spec()));
        let op = kind.op(specs, output.spec())?;
        let regions = inputs.iter_mut().flatten().chain([&mut output]);
        for (region, operand) in regions.zip(op.inputs().iter().chain(op.outputs())) {
            // SAFETY: a descriptor only broadcasts an operand, or adds axes of size 1.
            *region = unsafe { region.as_operand(operand) };
        }
        Ok(Self {
            kind,
            op,
            inputs,
            output,
        })
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn dtype(&self) -> DType {
        self.output.spec().dtype()
    }

    pub(crate) fn op(&self) -> &Op {
        &self.op
    }

    pub(crate) fn traffic(&self) -> Traffic {
        let size_of = |kept: bool| {
            let inputs = self.inputs().filter(|input| input.is_weight() == kept);
            inputs.map(Region::size).sum::<usize>()
        };
        let download = self.output.size();
        Traffic {
            upload: size_of(false) + usize::from(self.op.reads_outputs()) * download,
            kept: size_of(true),
            download,
        }
    }

    /// The memory that it takes on `device`, beyond the weights that are there.
    pub(super) fn footprint(&self, device: &Device) -> usize {
        let sent = self.inputs().filter(|x| x.resident_on(device).is_none());
        sent.chain([&self.output]).map(Region::size).sum()
    }

    /// Runs on the caller's memory. Gives `None` if `device` is not the CPU backend, which alone can.
    pub(crate) fn run_in_place(&self, device: &Device) -> Option<Result<()>> {
        if device.info().kind != DeviceKind::Cpu {
            return None;
        }
        // SAFETY: the op has each region's layout and writes only the output, no graph is open,
        // and the buffers end with this call.
        let lend = |region: &Region| unsafe { region.lend(device) }.ok();
        let output = lend(&self.output)?;
        let lent = self.inputs.each_ref().map(|x| x.as_ref().and_then(lend));
        let (mut inputs, mut count) = ([&output; 3], 0);
        for input in lent.iter().flatten() {
            inputs[count] = input;
            count += 1;
        }
        let run = |()| device.run(&self.op, &inputs[..count], &[&output]);
        Some(refuse_recording(&output).and_then(run))
    }

    /// Uploads the weights that `device` lacks and has room for.
    pub(super) fn keep_weights_on(&self, device: &Device) -> Result<()> {
        self.inputs().try_for_each(|input| input.keep_on(device))
    }

    /// Uploads, runs and downloads. The output is written only once all else has worked.
    pub(super) fn run_through_copies(&self, device: &Device) -> Result<()> {
        if self.output.spec().layout().is_empty() {
            return Ok(());
        }
        let mut tensors = [const { None }; 3];
        for (tensor, input) in tensors.iter_mut().zip(&self.inputs) {
            if let Some(input) = input {
                let resident = input.resident_on(device);
                *tensor = Some(resident.map_or_else(|| input.upload(device), Ok)?);
            }
        }
        let specs = tensors.each_ref().map(|x| x.as_ref().map(Tensor::spec));
        let inputs: Vec<&Buffer> = tensors.iter().flatten().map(Tensor::buffer).collect();
        let y = self.output.packed()?;
        let op = self.kind.op(specs, y)?;
        let result = if op.reads_outputs() {
            let before = self.output.upload(device)?;
            before.receive(op, &inputs)?;
            before
        } else {
            Tensor::output_on(device, op, &inputs, y)?
        };
        // SAFETY: it is this job's output, and was seen not to be empty.
        unsafe { self.output.download(result.buffer()) }
    }

    /// Cuts the output in two, along the axis that leaves the halves smallest. A dot product is
    /// never cut, since its parts would be rounded apart.
    pub(super) fn halves(&self, device: &Device) -> Option<[Self; 2]> {
        let output = self.output.spec();
        let halves_along = |(axis, &size): (usize, &usize)| {
            let first = size / 2;
            let parts = [
                self.part(axis, 0, first)?,
                self.part(axis, first, size - first)?,
            ];
            (first > 0).then_some(parts)
        };
        let choices = output.shape().iter().enumerate().filter_map(halves_along);
        choices.min_by_key(|[_, larger]| larger.footprint(device))
    }

    fn part(&self, axis: usize, start: usize, len: usize) -> Option<Self> {
        let axes = self
            .kind
            .input_axes(axis, self.output.spec().shape().len())?;
        let mut inputs = self.inputs;
        for (input, axis) in inputs.iter_mut().zip(axes) {
            if let (Some(input), Some(axis)) = (input, axis) {
                *input = input.narrow(axis, start, len).ok()?;
            }
        }
        Self::new(
            self.kind,
            inputs,
            self.output.narrow(axis, start, len).ok()?,
        )
        .ok()
    }

    fn inputs(&self) -> impl Iterator<Item = &Region<'a>> {
        self.inputs.iter().flatten()
    }
}
