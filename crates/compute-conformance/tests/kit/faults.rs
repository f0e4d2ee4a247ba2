//! Each test plants one fault, and runs the default suite's cases of one op and dtype on it.

use std::sync::atomic::{AtomicU32, Ordering};

use compute_conformance::{Fault, Suite};
use compute_core::op::{GeluForm, Matmul, Random, Softmax, Unary, UnaryFunction};
use compute_core::{DType, Op, Scalar};

use crate::broken::{self, Kernel, Planted};

fn assert_caught(op: &str, dtype: DType, expected: Fault, fault: Planted) {
    let suite = Suite::new().ops([op]).dtypes([dtype]).threads(1);
    let report = suite.run(&broken::device(fault)).unwrap();
    let failure = report.failures().next().expect("the fault is caught");
    assert_eq!(failure.fault(), expected, "{failure}");
    println!("{report}");
    // It was the fault, and not the shrinking, that made the case fail.
    failure.case().check(&compute_reference::device()).unwrap();
}

macro_rules! faults {
    ($($name:ident: $op:literal $dtype:ident $kind:ident $fault:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_caught($op, DType::$dtype, Fault::$kind, $fault);
        }
    )*};
}

fn round(value: f64, dtype: DType) -> f64 {
    Scalar::Float(value).cast(dtype).to_f64()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// The right mean and variance of a row.
fn moments(row: &[f64]) -> (f64, f64) {
    let centre = row[0] + mean(row.iter().map(|x| x - row[0]));
    (centre, mean(row.iter().map(|x| (x - centre).powi(2))))
}

fn matmul<'a>(kernel: &Kernel<'a>) -> &'a Matmul {
    match kernel.op {
        Op::Matmul(matmul) => matmul,
        other => panic!("{other} is not a matmul"),
    }
}

fn softmax<'a>(kernel: &Kernel<'a>) -> &'a Softmax {
    match kernel.op {
        Op::Softmax(softmax) => softmax,
        other => panic!("{other} is not a softmax"),
    }
}

faults! {
    tanh_built_from_exp_overflows: "gelu_tanh" F32 WrongValues |kernel| {
        let x = kernel.get("x");
        kernel.spoil(|index, y| {
            let power = (1.595_769 * (x[index] + 0.044715 * x[index].powi(3))) as f32;
            if x[index] < 100.0 && power.exp().is_infinite() { f64::NAN } else { y }
        })
    };
    the_two_gelus_mixed_up: "gelu_erf" F16 WrongValues |kernel| {
        let (x, y) = (kernel.operand("x"), kernel.operand("y"));
        kernel.run_instead(Unary::new(UnaryFunction::Gelu(GeluForm::Tanh), **x, **y)?)
    };
    infinity_turns_to_nan: "gelu_erf" F32 WrongValues |kernel| {
        kernel.spoil(|_, y| if y == f64::INFINITY { f64::NAN } else { y })
    };
    one_plus_erf_loses_the_tail: "gelu_erf" F32 WrongValues |kernel| {
        let x = kernel.get("x");
        let gelu = |x: f64| x / 2.0 * (1.0 + libm::erf(x / 2f64.sqrt()));
        kernel.spoil(|index, y| if x[index].is_finite() { gelu(x[index]) } else { y })
    };
    nan_is_swallowed: "relu" BF16 WrongValues |kernel| kernel.spoil(|_, y| y.max(0.0));
    f64_is_computed_in_f32: "exp" F64 WrongValues |kernel| {
        kernel.spoil(|_, y| if y < 1e30 { round(y, DType::F32) } else { y })
    };

    one_pass_variance_cancels: "layer_norm" F32 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let (centre, variance) = moments(row);
            let squares = round(mean(row.iter().map(|x| x * x)), DType::F32);
            let one_pass = (squares - centre * centre).max(0.0);
            (centre, (if squares < 1e30 { one_pass } else { variance } + eps).sqrt())
        })
    };
    mean_is_rounded_to_f32: "layer_norm" F32 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let (centre, variance) = moments(row);
            (round(centre, DType::F32), (variance + eps).sqrt())
        })
    };
    f16_sum_of_squares_overflows: "layer_norm" F16 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let (centre, variance) = moments(row);
            let overflows = round(variance * row.len() as f64, DType::F16).is_infinite();
            (centre, if overflows { f64::INFINITY } else { (variance + eps).sqrt() })
        })
    };
    f32_squares_overflow: "rms_norm" F32 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            (0.0, (round(mean(row.iter().map(|x| x * x)), DType::F32) + eps).sqrt())
        })
    };
    eps_rounded_to_the_dtype: "layer_norm" F16 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let (centre, variance) = moments(row);
            let eps = if round(eps, DType::F16) == 0.0 { 0.0 } else { eps };
            (centre, (variance + eps).sqrt())
        })
    };
    eps_outside_the_root: "layer_norm" BF16 WrongValues |kernel| {
        kernel.normalise(|row, eps| (moments(row).0, moments(row).1.sqrt() + eps))
    };
    variance_is_unbiased_on_wide_rows: "layer_norm" F32 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let ((centre, variance), width) = (moments(row), row.len() as f64);
            let factor = if width > 500.0 { width / (width - 1.0) } else { 1.0 };
            (centre, (variance * factor + eps).sqrt())
        })
    };
    statistics_stop_at_32768_columns: "layer_norm" F32 WrongValues |kernel| {
        kernel.normalise(|row, eps| {
            let (centre, variance) = moments(&row[..row.len().min(32768)]);
            (centre, (variance + eps).sqrt())
        })
    };
    f32_bias_is_rounded_to_the_dtype: "layer_norm" BF16 WrongValues |kernel| {
        if kernel.op.inputs().iter().any(|input| input.name() == "bias") {
            let bias = kernel.get("bias").into_iter();
            kernel.substitute("bias", bias.map(|bias| round(bias, DType::BF16)))?;
        }
        kernel.run()
    };
    sum_is_not_stored: "add_rms_norm" F16 WrongValues |kernel| {
        kernel.run()?;
        kernel.set("sum", kernel.get("x"))
    };

    offsets_wrap: "layer_norm" F16 WrongValues |kernel| {
        // At 16 bits, which a small case can reach.
        let (x, positions) = (kernel.get("x"), kernel.operand("x").layout().offsets());
        let wrapped = positions.enumerate().map(|(index, at)| if at >> 16 > 0 { index & 0xffff } else { index });
        kernel.substitute("x", wrapped.map(|index| x[index]))?;
        kernel.run()
    };
    grid_limits_the_rows: "layer_norm" BF16 WrongValues |kernel| {
        kernel.miss(|index| index / kernel.width() >= 65535)
    };
    grid_limits_the_batch: "matmul" F32 WrongValues |kernel| {
        let op = matmul(kernel);
        kernel.miss(|index| index / (op.m() * op.n()) >= 65535)
    };
    misaligned_vector_loads: "gelu_erf" F32 WrongValues |kernel| {
        kernel.misread("x", |offset, _| *offset &= !3)
    };
    odd_width_loses_its_tail: "rms_norm" F16 WrongValues |kernel| {
        let width = kernel.width();
        kernel.miss(|index| width > 64 && index % width >= width & !1)
    };
    broadcast_is_read_as_contiguous: "add" F32 WrongValues |kernel| {
        let dense = kernel.operand("b").layout().to_contiguous();
        kernel.misread("b", |_, strides| if strides.contains(&0) { strides.copy_from_slice(dense.strides()) })
    };
    negative_strides_panic: "softmax" F32 Panic |kernel| {
        assert!(kernel.operand("x").layout().strides().iter().all(|&stride| stride >= 0));
        kernel.run()
    };

    fully_masked_row: "softmax" F32 WrongValues |kernel| {
        kernel.spoil_rows(|_, y| if y.iter().all(|&y| y == 0.0) { y.fill(f64::NAN) })
    };
    wave_size_assumed: "softmax" F32 WrongValues |kernel| {
        kernel.spoil_rows(|_, y| {
            let lower_lanes: f64 = y.chunks(32).step_by(2).flatten().sum();
            y.iter_mut().filter(|_| lower_lanes > 0.0).for_each(|y| *y /= lower_lanes);
        })
    };
    maximum_is_not_taken_off: "softmax" F32 WrongValues |kernel| {
        let scale = softmax(kernel).scale();
        kernel.spoil_rows(|x, y| if x.iter().any(|x| scale * x > 89.0) { y.fill(f64::NAN) })
    };
    causal_needs_a_square: "softmax" F16 WrongValues |kernel| {
        let op = softmax(kernel);
        let is_square = matches!(op.x().shape(), [.., rows, columns] if rows == columns);
        kernel.run_instead(op.clone().with_causal(op.causal() && is_square))
    };

    broadcast_batch: "matmul" F32 WrongValues |kernel| {
        let op = matmul(kernel);
        let (batch, matrix) = (op.batch().len(), (op.m() * op.k()) as isize);
        kernel.misread("a", |_, strides| {
            strides[..batch].iter_mut().filter(|stride| **stride == 0).for_each(|stride| *stride = matrix);
        })
    };
    row_stride_wider_than_the_row: "matmul" F16 WrongValues |kernel| {
        let k = matmul(kernel).k() as isize;
        kernel.misread("a", |_, strides| if let [.., rows, 1] = strides { *rows = k.min(*rows) })
    };
    transpose_is_ignored: "matmul" BF16 WrongValues |kernel| {
        let n = matmul(kernel).n() as isize;
        kernel.misread("b", |_, strides| if let [.., rows @ 1, columns] = strides { (*rows, *columns) = (n, 1) })
    };
    empty_inner_dimension: "matmul" F32 WrongValues |kernel| {
        // The device turns a sum of no terms into a sum of one zero, repeated.
        let is_empty = ["a", "b"].iter().all(|name| kernel.get(name).iter().all(|&term| term == 0.0));
        kernel.miss(|_| is_empty)
    };
    beta_zero_reads_the_output: "matmul" F32 WrongValues |kernel| {
        let before = kernel.get("y");
        kernel.spoil(|index, y| y + 0.0 * before[index])
    };
    tf32_unasked: "matmul" F32 WrongValues |kernel| {
        let cut = |value: f64| f32::from_bits(((value as f32).to_bits() + 0x1000) & !0x1fff).into();
        for name in ["a", "b"] {
            kernel.substitute(name, kernel.get(name).into_iter().map(cut))?;
        }
        kernel.run()
    };
    vendor_gemm_wrong_on_tall_matrices: "matmul" F32 WrongValues |kernel| {
        let op = matmul(kernel);
        kernel.spoil(|index, y| if index / op.n() % op.m() >= 1 << 19 { 0.0 } else { y })
    };
    one_term_is_lost_at_large_k: "matmul" F32 WrongValues |kernel| {
        let (k, a) = (matmul(kernel).k(), kernel.get("a").into_iter().enumerate());
        kernel.substitute("a", a.map(|(index, a)| if k > 2000 && index % k == k - 1 { 0.0 } else { a }))?;
        kernel.run()
    };
    product_is_rounded_before_the_bias: "linear" BF16 WrongValues |kernel| {
        let op = matmul(kernel);
        if op.bias().is_none() || op.activation().is_some() || op.beta() != 0.0 {
            return kernel.run();
        }
        kernel.run_instead(Matmul::new(**op.a(), **op.b(), **op.y())?.with_alpha(op.alpha())?)?;
        let bias = kernel.get("bias");
        kernel.set("y", kernel.get("y").iter().zip(bias.iter().cycle()).map(|(y, bias)| y + bias))
    };
    one_wrong_element_in_a_large_result: "matmul" F32 WrongValues |kernel| {
        kernel.spoil(|index, y| if index == 64 * 64 - 1 { y * 1.01 } else { y })
    };
    uniform_error_of_two_percent: "matmul" BF16 WrongValues |kernel| kernel.spoil(|_, y| y * 1.02);

    sum_accumulates_in_f16: "sum" F16 WrongValues |kernel| {
        let (x, (_, width, _)) = (kernel.get("x"), kernel.operand("x").layout().split_last_axis());
        let sum = |row: &[f64]| row.iter().fold(0.0, |sum, x| round(sum + x, DType::F16));
        kernel.set("y", x.chunks(width).map(sum))
    };
    argmax_takes_the_last_of_equals: "argmax" F32 WrongValues |kernel| {
        let (x, (_, width, _)) = (kernel.get("x"), kernel.operand("x").layout().split_last_axis());
        kernel.spoil(|index, first| {
            let row = &x[index * width..][..width];
            row.iter().rposition(|&x| x == row[first as usize]).map_or(first, |last| last as f64)
        })
    };
    cast_rounds_twice: "cast" F64 WrongValues |kernel| {
        if kernel.operand("y").dtype().is_half() {
            kernel.substitute("x", kernel.get("x").into_iter().map(|x| round(x, DType::F32)))?;
        }
        kernel.run()
    };
    random_counter_has_32_bits: "uniform" F32 WrongValues |kernel| {
        let Op::Random(op) = kernel.op else { panic!("not random") };
        let block = op.first_block() & 0xffff_ffff;
        kernel.run_instead(Random::new(op.distribution(), op.seed(), block, **op.y())?)
    };
    bad_index_is_not_reported: "gather" F32 Error |kernel| kernel.run().or(Ok(()));
    another_bad_index_is_named: "gather" F32 Error |kernel| kernel.run().map_err(|_| compute_core::BadIndex::new(-5, 0).report());

    writes_past_the_end: "gelu_tanh" F32 StrayWrite |kernel| {
        let end = kernel.operand("y").buffer_size();
        if !end.is_multiple_of(16) && end < kernel.buffer("y").size() {
            kernel.buffer("y").write(end, &[0f32])?;
        }
        kernel.run()
    };
    writes_before_the_start: "softmax" F16 StrayWrite |kernel| {
        if let Some(before) = kernel.operand("y").layout().offsets().min().unwrap().checked_sub(1) {
            kernel.buffer("y").write(2 * before, &[0u8; 2])?;
        }
        kernel.run()
    };
    clears_the_padding_of_rows: "matmul" F32 StrayWrite |kernel| {
        let y = kernel.operand("y").layout();
        if matmul(kernel).beta() == 0.0 {
            kernel.buffer("y").write(4 * y.offset(), &vec![0f32; y.extent() - y.offset()])?;
        }
        kernel.run()
    };
    uses_its_input_as_scratch: "softmax" F32 InputChanged |kernel| {
        kernel.run()?;
        kernel.set("x", kernel.get("y"))
    };
    order_of_atomic_adds_varies: "matmul" F64 NotRepeatable |kernel| {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let is_odd = CALLS.fetch_add(1, Ordering::Relaxed) % 2 == 1;
        kernel.spoil(|_, y| if is_odd && y.fract() != 0.0 { y.next_up() } else { y })
    };
}

/// The norms above go wrong through their statistics alone.
#[test]
fn right_statistics_pass() {
    let device = broken::device(|kernel| {
        kernel.normalise(|row, eps| (moments(row).0, (moments(row).1 + eps).sqrt()))
    });
    let suite = Suite::new().ops(["layer_norm"]).dtypes([DType::F32]);
    suite.cases(40).run(&device).unwrap().assert_passed();
}
