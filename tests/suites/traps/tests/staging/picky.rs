//! A backend that refuses what it is told to, and what the device makes of that.

use compute_conformance::Suite;
use compute_core::op::{BinaryFunction, BinaryInPlace};
use compute_core::{
    Backend, Buffer, Call, DType, Device, DeviceInfo, DeviceKind, Error, Op, Result, TensorSpec,
};

/// Passes the ops that it takes on to the CPU.
struct Picky {
    info: DeviceInfo,
    cpu: Device,
    takes: fn(&Op) -> bool,
}

pub fn device(takes: fn(&Op) -> bool) -> Device {
    Device::new(Picky {
        info: DeviceInfo::new("picky", "part of the CPU backend", DeviceKind::Cpu),
        cpu: compute_dispatch::device("cpu").unwrap(),
        takes,
    })
}

impl Backend for Picky {
    type Storage = Buffer;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Buffer> {
        assert!(size <= crate::LARGEST_ALLOCATION, "{size} bytes");
        self.cpu.alloc(size)
    }

    fn write(&self, storage: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        storage.write(offset, bytes)
    }

    fn read(&self, storage: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        storage.read(offset, bytes)
    }

    fn supports(&self, op: &Op) -> bool {
        (self.takes)(op)
    }

    fn run(&self, mut call: Call<'_, Buffer>) -> Result<()> {
        let (op, inputs) = (call.op(), call.inputs());
        assert!(self.supports(op), "{op}");
        // Gives another thread the chance to come between two steps.
        std::thread::yield_now();
        let outputs: Vec<&Buffer> = call.outputs().iter().map(|output| &**output).collect();
        self.cpu.run(op, inputs, &outputs)
    }
}

fn is_contiguous(op: &Op) -> bool {
    let mut operands = op.inputs().iter().chain(op.outputs());
    operands.all(|operand| operand.layout().is_contiguous())
}

/// The least that gives every result: copies, and ops with no decomposition on contiguous data.
pub fn plain_ops(op: &Op) -> bool {
    match op {
        Op::Copy(_) => true,
        Op::Fill(_) | Op::UnaryInPlace(_) | Op::BinaryInPlace(_) | Op::Custom(_) => false,
        Op::WideningMatmul(_) | Op::Gated(_) => false,
        Op::QuantizedMatmul(_) => false,
        Op::ReduceAxes(op) if !op.x().dtype().is_integer() => false,
        _ => is_contiguous(op),
    }
}

#[test]
fn staged_and_decomposed_ops_conform() -> Result<()> {
    let report = Suite::new().cases(40).require_all(true);
    let report = report.run(&device(plain_ops))?;
    assert!(report.passed(), "{report}");
    Ok(())
}

#[test]
fn concurrent_updates_are_lost() -> Result<()> {
    trap_tests::device::concurrent_updates_are_lost(&device(plain_ops))
}

#[test]
fn concurrent_replays_lose_updates() -> Result<()> {
    let device = device(plain_ops);
    let number = TensorSpec::contiguous(DType::F32, &[])?;
    let add = BinaryInPlace::new(BinaryFunction::Add, number, number)?.into();
    let (one, x) = (device.upload(&[1f32])?, device.upload(&[0f32])?);
    let record = || device.record::<_, Error>(|| device.run(&add, &[&one], &[&x]));
    let graphs = [record()?.0, record()?.0, record()?.0, record()?.0];
    std::thread::scope(|scope| {
        for graph in &graphs {
            scope.spawn(|| (1..250).for_each(|_| graph.replay().unwrap()));
        }
    });
    assert_eq!(x.to_vec::<f32>()?, [1000.0]);
    Ok(())
}

#[test]
fn supports_disagrees_with_run() -> Result<()> {
    let rules: [fn(&Op) -> bool; 3] = [
        plain_ops,
        // Staging is no help to a custom op, and needs the strided copy that this one lacks.
        is_contiguous,
        |op| matches!(op, Op::Copy(_)),
    ];
    rules
        .into_iter()
        .try_for_each(|takes| trap_tests::device::supports_disagrees_with_run(&device(takes)))
}
