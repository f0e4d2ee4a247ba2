//! What a device does above its backend: checks, staging, stand-ins and graphs.

use compute_core::op::{
    Binary, BinaryFunction, Matmul, Norm, NormKind, Softmax, StridedCopy, Unary, UnaryFunction,
    UnaryInPlace,
};
use compute_core::{
    Backend, Call, DType, Device, DeviceInfo, DeviceKind, Error, Layout, Op, Result, TensorSpec,
};

const DOUBLE: UnaryFunction = UnaryFunction::Affine {
    scale: 2.0,
    shift: 0.0,
};

/// Copies, and doubles contiguous f32 values.
struct Doubler(DeviceInfo);

impl Backend for Doubler {
    type Storage = Vec<u8>;

    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn alloc(&self, size: usize) -> Result<Vec<u8>> {
        Ok(vec![0; size])
    }

    fn alloc_for_overwrite(&self, size: usize) -> Result<Vec<u8>> {
        Ok(vec![0xff; size])
    }

    fn write(&self, storage: &mut Vec<u8>, offset: usize, bytes: &[u8]) -> Result<()> {
        storage[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, storage: &Vec<u8>, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&storage[offset..][..bytes.len()]);
        Ok(())
    }

    fn supports(&self, op: &Op) -> bool {
        let contiguous = op
            .inputs()
            .iter()
            .chain(op.outputs())
            .all(|operand| operand.layout().is_contiguous());
        matches!(op, Op::Copy(_))
            || matches!(op, Op::Unary(op) if op.function() == DOUBLE && contiguous)
    }

    fn run(&self, mut call: Call<'_, Vec<u8>>) -> Result<()> {
        let op = call.op();
        assert!(self.supports(op));
        let (x, y) = (&op.inputs()[0], &op.outputs()[0]);
        let (source, size) = (call.input(x), x.dtype().size());
        for (from, to) in x.layout().offsets().zip(y.layout().offsets()) {
            let mut element = source[from * size..][..size].to_vec();
            if matches!(op, Op::Unary(_)) {
                element = (2.0 * bytemuck::pod_read_unaligned::<f32>(&element))
                    .to_ne_bytes()
                    .into();
            }
            call.output(y)[to * size..][..size].copy_from_slice(&element);
        }
        Ok(())
    }
}

fn device(id: &str) -> Device {
    Device::new(Doubler(DeviceInfo::new(id, "doubler", DeviceKind::Cpu)))
}

fn dense(shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(DType::F32, shape).unwrap()
}

fn strided(offset: usize, len: usize, stride: isize) -> TensorSpec {
    TensorSpec::new(DType::F32, Layout::new(offset, &[len], &[stride]).unwrap())
}

fn double(x: TensorSpec, y: TensorSpec) -> Op {
    Unary::new(DOUBLE, x, y).unwrap().into()
}

#[test]
fn refused_layouts_are_staged_and_gaps_start_as_zeros() -> Result<()> {
    let device = device("a");
    let x = device.upload(&[1.0f32, 2.0, 3.0])?;
    let y = device.run_new(&double(strided(2, 3, -1), strided(0, 3, 2)), &[&x])?;
    assert_eq!(y[0].to_vec::<f32>()?, [6.0, 0.0, 4.0, 0.0, 2.0]);
    Ok(())
}

#[test]
fn an_input_in_the_outputs_buffer_is_read_as_it_was() -> Result<()> {
    let device = device("a");
    let values = device.upload(&[1.0f32, 2.0, 3.0])?;
    device.run(
        &StridedCopy::new(strided(0, 2, 1), strided(1, 2, 1))?.into(),
        &[&values],
        &[&values],
    )?;
    device.run(
        &UnaryInPlace::new(DOUBLE, dense(&[3]))?.into(),
        &[],
        &[&values],
    )?;
    assert_eq!(values.to_vec::<f32>()?, [2.0, 2.0, 4.0]);
    Ok(())
}

#[test]
fn buffers_that_do_not_fit_the_op_are_refused() -> Result<()> {
    let (device, other) = (device("a"), device("b"));
    let (op, y) = (double(dense(&[3]), dense(&[3])), device.alloc(12)?);
    let short = device.run(&op, &[&device.alloc(11)?], &[&y]);
    assert!(matches!(
        short,
        Err(Error::OutOfBounds {
            needed: 12,
            size: 11,
            ..
        })
    ));
    let elsewhere = device.run(&op, &[&other.alloc(12)?], &[&y]);
    assert_eq!(
        elsewhere,
        Err(Error::DeviceMismatch {
            expected: "a".into(),
            found: "b".into()
        })
    );
    assert!(matches!(
        device.run(&op, &[], &[&y]),
        Err(Error::InvalidArgument { .. })
    ));
    assert!(matches!(
        y.write(usize::MAX, &[0u8]),
        Err(Error::OutOfBounds { .. })
    ));
    assert!(matches!(
        device.alloc(usize::MAX),
        Err(Error::TooLarge { .. })
    ));

    let softmax = Softmax::new(dense(&[3]), dense(&[3]))?.into();
    assert!(!device.supports(&softmax));
    assert!(matches!(
        device.run_new(&softmax, &[&y]),
        Err(Error::Unsupported { .. })
    ));
    Ok(())
}

#[test]
fn bad_descriptors_name_their_values() -> Result<()> {
    let (row, halves) = (dense(&[3]), TensorSpec::contiguous(DType::F16, &[3])?);
    let norm = |eps| Norm::new(NormKind::Layer, eps, row, row);
    let refused = [
        (
            Matmul::new(dense(&[2, 3]), dense(&[4, 5]), dense(&[2, 5])).unwrap_err(),
            "3 and 4 differ",
        ),
        (
            Binary::new(BinaryFunction::Add, row, halves, row).unwrap_err(),
            "`b` is f16, but must be f32",
        ),
        (
            StridedCopy::new(row, strided(0, 3, 0)).unwrap_err(),
            "overlaps itself",
        ),
        (norm(0.0).unwrap_err(), "eps is 0e0"),
        (norm(f64::NAN).unwrap_err(), "eps is NaN"),
        (
            norm(1e-5)?.with_weight(dense(&[4])).unwrap_err(),
            "[4], but must have [3]",
        ),
        (
            norm(1e-5)?.with_bias(row)?.with_bias(row).unwrap_err(),
            "given twice",
        ),
    ];
    for (error, values) in refused {
        assert!(error.to_string().contains(values), "{error}");
    }
    Ok(())
}

#[test]
fn optional_inputs_have_one_order_however_they_were_added() -> Result<()> {
    let row = dense(&[3]);
    let norm = Norm::new(NormKind::Rms, 1e-5, row, row)?
        .with_bias(row)?
        .with_weight(row)?;
    let op = Op::from(norm.with_residual(row, row)?);
    let inputs: Vec<_> = op
        .inputs()
        .iter()
        .map(|input| (input.slot(), input.name()))
        .collect();
    assert_eq!(
        inputs,
        [(0, "x"), (1, "residual"), (2, "weight"), (3, "bias")]
    );
    Ok(())
}

#[test]
fn a_replay_reads_new_inputs_and_restores_what_the_recording_made() -> Result<()> {
    let device = device("a");
    let x = device.upload(&[1.0f32])?;
    let (graph, [y, constant]) = device.record(|| {
        let constant = device.upload(&[5.0f32])?;
        device.run(
            &UnaryInPlace::new(DOUBLE, dense(&[1]))?.into(),
            &[],
            &[&constant],
        )?;
        let y = device
            .run_new(&double(dense(&[1]), dense(&[1])), &[&x])?
            .remove(0);
        assert!(y.to_vec::<f32>().is_err(), "a read cannot be replayed");
        assert!(
            device.record(|| Ok::<_, Error>(())).is_err(),
            "recordings do not nest"
        );
        Ok::<_, Error>([y, constant])
    })?;
    x.write(0, &[4.0f32])?;
    graph.replay()?;
    assert_eq!(
        (y.to_vec::<f32>()?, constant.to_vec::<f32>()?),
        (vec![8.0], vec![10.0])
    );
    Ok(())
}

#[test]
fn a_failed_recording_ends() -> Result<()> {
    let device = device("a");
    assert!(device.record(|| device.alloc(usize::MAX)).is_err());
    assert_eq!(device.upload(&[7u8])?.to_vec::<u8>()?, [7]);
    Ok(())
}

#[test]
fn threads_that_copy_in_opposite_directions_do_not_deadlock() -> Result<()> {
    let device = device("a");
    let (first, second) = (device.upload(&[3.0f32])?, device.upload(&[3.0f32])?);
    let op = StridedCopy::new(dense(&[1]), dense(&[1]))?.into();
    std::thread::scope(|scope| {
        for (from, to) in [(&first, &second), (&second, &first)] {
            scope.spawn(|| (0..5000).for_each(|_| device.run(&op, &[from], &[to]).unwrap()));
        }
    });
    assert_eq!(first.to_vec::<f32>()?, [3.0]);
    Ok(())
}
