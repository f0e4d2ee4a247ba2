//! Runs one op of the CPU backend on arrays that `sweep.py` lends, and times it.

use std::ffi::{CStr, c_char};
use std::time::Instant;

use compute_core::op::*;
use compute_core::{Buffer, DType, Error, Layout, MAX_RANK, Op, Result, TensorSpec};

/// A NumPy array with no negative stride. Strides are in elements.
#[derive(Debug)]
#[repr(C)]
pub struct Array {
    start: *mut u8,
    dtype: *const c_char,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

/// The seconds for each of `calls` calls, or NaN after printing an error.
///
/// # Safety
/// The strings are valid, and so are `count` arrays, of which the last is the output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn time_op(
    name: *const c_char,
    axis: usize,
    arrays: *const Array,
    count: usize,
    calls: usize,
) -> f64 {
    let time = || {
        let device = compute_cpu::device()?;
        let (mut specs, mut buffers) = (Vec::new(), Vec::new());
        // SAFETY: the caller vouches for the arrays and the strings.
        let name = unsafe {
            for array in std::slice::from_raw_parts(arrays, count) {
                let (shape, strides) = (&array.shape[..array.rank], &array.strides[..array.rank]);
                let dtype = CStr::from_ptr(array.dtype).to_string_lossy().parse()?;
                let spec = TensorSpec::new(dtype, Layout::new(0, shape, strides)?);
                let size = spec.buffer_size();
                buffers.push(compute_cpu::borrow_memory_mut(&device, array.start, size)?);
                specs.push(spec);
            }
            CStr::from_ptr(name).to_string_lossy()
        };
        let buffers: Vec<&Buffer> = buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(count - 1);
        let start = Instant::now();
        for _ in 0..calls {
            // NumPy checks its arguments at each call too.
            device.run(&describe(&name, axis, &specs)?, inputs, outputs)?;
        }
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    time().unwrap_or_else(|error: Error| {
        eprintln!("{error}");
        f64::NAN
    })
}

fn describe(name: &str, axis: usize, specs: &[TensorSpec]) -> Result<Op> {
    let along = |spec: TensorSpec| {
        let layout = spec.layout().transpose(axis, spec.shape().len() - 1);
        layout.map(|layout| TensorSpec::new(spec.dtype(), layout))
    };
    let reduce = |reduction, x, y| ReduceAxes::new(reduction, &[axis], x, y).map(Op::from);
    let unary = UnaryFunction::ALL.iter().find(|it| it.name() == name);
    let binary = BinaryFunction::ALL.iter().find(|it| it.name() == name);
    Ok(match (name, specs, unary, binary) {
        (_, &[x, y], Some(&function), _) => Unary::new(function, x, y)?.into(),
        (_, &[a, b, y], _, Some(&function)) if DType::INTEGERS.contains(&y.dtype()) => {
            IntegerBinary::new(function, a, b, y)?.into()
        }
        (_, &[a, b, y], _, Some(&function)) => Binary::new(function, a, b, y)?.into(),
        ("less", &[a, b, y], ..) => Compare::new(Comparison::Less, a, b, y)?.into(),
        ("copy", &[x, y], ..) => StridedCopy::new(x, y)?.into(),
        ("cast", &[x, y], ..) => Cast::new(x, y)?.into(),
        ("sum", &[x, y], ..) => reduce(Reduction::Sum, x, y)?,
        ("max", &[x, y], ..) => reduce(Reduction::Max, x, y)?,
        ("argmax", &[x, y], ..) => reduce(Reduction::ArgMax, x, y)?,
        ("softmax", &[x, y], ..) => Softmax::new(along(x)?, along(y)?)?.into(),
        ("layer_norm", &[x, weight, bias, y], ..) => {
            let norm = Norm::new(NormKind::Layer, 1e-5, along(x)?, along(y)?)?;
            norm.with_weight(weight)?.with_bias(bias)?.into()
        }
        ("gather", &[table, indices, y], ..) => Gather::new(table, indices, y)?.into(),
        ("take" | "take_along", &[table, indices, y], ..) => {
            GatherAlong::new(axis, table, indices, y)?.into()
        }
        ("matmul", &[a, b, y], ..) => Matmul::new(a, b, y)?.into(),
        _ => {
            return Err(Error::InvalidArgument {
                op: "time_op",
                detail: format!("no op `{name}` has {} operands", specs.len()),
            });
        }
    })
}
