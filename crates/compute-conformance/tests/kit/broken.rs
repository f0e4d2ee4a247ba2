//! The reference with one fault planted in it.

use compute_core::op::Operand;
use compute_core::{
    Backend, Buffer, Call, Device, DeviceInfo, DeviceKind, Layout, Op, Result, Scalar,
};

pub type Planted = fn(&mut Kernel<'_>) -> Result<()>;

/// A device that runs `fault` in place of every op but a copy.
pub fn device(fault: Planted) -> Device {
    let info = DeviceInfo::new("broken", "a planted fault", DeviceKind::Cpu);
    Device::new(Broken { info, fault })
}

struct Broken {
    info: DeviceInfo,
    fault: Planted,
}

impl Backend for Broken {
    type Storage = Buffer;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Buffer> {
        compute_reference::device().alloc(size)
    }

    fn write(&self, storage: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        storage.write(offset, bytes)
    }

    fn read(&self, storage: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        storage.read(offset, bytes)
    }

    fn supports(&self, op: &Op) -> bool {
        !matches!(op, Op::UnaryInPlace(_) | Op::BinaryInPlace(_))
    }

    fn run(&self, mut call: Call<'_, Buffer>) -> Result<()> {
        let mut buffers: Vec<Buffer> = call.inputs().iter().copied().cloned().collect();
        buffers.extend(call.outputs().iter().map(|output| (**output).clone()));
        let op = call.op();
        let mut kernel = Kernel { op, buffers };
        match op {
            Op::Copy(_) => kernel.run(),
            _ => (self.fault)(&mut kernel),
        }
    }
}

/// A call, with the means to get it wrong.
pub struct Kernel<'a> {
    pub op: &'a Op,
    buffers: Vec<Buffer>,
}

impl<'a> Kernel<'a> {
    fn find(&self, name: &str) -> (usize, &'a Operand) {
        let mut operands = self.op.inputs().iter().chain(self.op.outputs()).enumerate();
        operands
            .find(|(_, operand)| operand.name() == name)
            .unwrap()
    }

    pub fn operand(&self, name: &str) -> &'a Operand {
        self.find(name).1
    }

    pub fn buffer(&self, name: &str) -> &Buffer {
        &self.buffers[self.find(name).0]
    }

    pub fn width(&self) -> usize {
        self.operand("y").layout().split_last_axis().1
    }

    pub fn run(&self) -> Result<()> {
        self.run_instead(self.op.clone())
    }

    /// Runs another op, on as many of the inputs as it takes.
    pub fn run_instead(&self, op: impl Into<Op>) -> Result<()> {
        let op = op.into();
        let buffers: Vec<&Buffer> = self.buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(self.op.inputs().len());
        compute_reference::device().run(&op, &inputs[..op.inputs().len()], outputs)
    }

    pub fn get(&self, name: &str) -> Vec<f64> {
        self.get_as(name, self.operand(name).layout())
    }

    /// What a kernel would read that took the operand to have `layout`.
    pub fn get_as(&self, name: &str, layout: &Layout) -> Vec<f64> {
        let (dtype, bytes) = (
            self.operand(name).dtype(),
            self.buffer(name).to_vec::<u8>().unwrap(),
        );
        let element = |at: usize| Scalar::from_bytes(dtype, bytes.get(at * dtype.size()..)?);
        let values = layout.offsets().map(element);
        values
            .map(|value| value.map_or(0.0, Scalar::to_f64))
            .collect()
    }

    pub fn set(&self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        let (operand, mut bytes) = (self.operand(name), self.buffer(name).to_vec::<u8>()?);
        let size = operand.dtype().size();
        for (at, value) in operand.layout().offsets().zip(values) {
            let element = Scalar::Float(value).to_bytes(operand.dtype());
            bytes[at * size..][..size].copy_from_slice(&element[..size]);
        }
        self.buffer(name).write(0, &bytes)
    }

    /// Makes the op see `values` as an input, whose own buffer stays as it is.
    pub fn substitute(&mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        let copy = compute_reference::device().upload(&self.buffer(name).to_vec::<u8>()?)?;
        let (index, _) = self.find(name);
        self.buffers[index] = copy;
        self.set(name, values)
    }

    /// Runs the op with an input read by the layout that `mistake` makes of its offset and strides.
    pub fn misread(
        &mut self,
        name: &str,
        mistake: impl Fn(&mut usize, &mut [isize]),
    ) -> Result<()> {
        let right = self.operand(name).layout();
        let (mut offset, mut strides) = (right.offset(), right.strides().to_vec());
        mistake(&mut offset, &mut strides);
        if let Ok(wrong) = Layout::new(offset, right.shape(), &strides) {
            self.substitute(name, self.get_as(name, &wrong))?;
        }
        self.run()
    }

    /// Runs the op, then changes each result, given its row-major index.
    pub fn spoil(&self, change: impl Fn(usize, f64) -> f64) -> Result<()> {
        self.run()?;
        let results = self.get("y").into_iter().enumerate();
        self.set("y", results.map(|(index, y)| change(index, y)))
    }

    /// Runs the op, except for the results at the row-major indices that `is_missed` picks.
    pub fn miss(&self, is_missed: impl Fn(usize) -> bool) -> Result<()> {
        let size = self.operand("y").dtype().size();
        let before = self.buffer("y").to_vec::<u8>()?;
        self.run()?;
        let positions = self.operand("y").layout().offsets().enumerate();
        let mut missed = positions.filter(|(index, _)| is_missed(*index));
        missed.try_for_each(|(_, at)| {
            self.buffer("y")
                .write(at * size, &before[at * size..][..size])
        })
    }

    /// Runs the op, then gives `change` each row of `x` with its results.
    pub fn spoil_rows(&self, change: impl Fn(&[f64], &mut [f64])) -> Result<()> {
        self.run()?;
        let (x, mut y) = (self.get("x"), self.get("y"));
        let rows = x.chunks(self.width()).zip(y.chunks_mut(self.width()));
        rows.for_each(|(x, y)| change(x, y));
        self.set("y", y)
    }

    /// Runs a norm with the mean and the divisor that `statistics` gives for a finite row and eps.
    pub fn normalise(&self, statistics: impl Fn(&[f64], f64) -> (f64, f64)) -> Result<()> {
        let Op::Norm(op) = self.op else {
            panic!("not a norm")
        };
        let parameter = |operand: Option<&Operand>, absent| {
            operand.map_or(vec![absent; op.width()], |operand| self.get(operand.name()))
        };
        let (weight, bias) = (parameter(op.weight(), 1.0), parameter(op.bias(), 0.0));
        self.spoil_rows(|x, y| {
            if x.iter().all(|x| x.is_finite()) {
                let (mean, divisor) = statistics(x, op.eps());
                for column in 0..x.len() {
                    y[column] = (x[column] - mean) / divisor * weight[column] + bias[column];
                }
            }
        })
    }
}
