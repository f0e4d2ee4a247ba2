//! rocBLAS fails, or would end the process.

use compute_core::op::{Activation, Matmul, Operand};
use compute_core::{Device, Element, Layout, Op, TensorSpec, bf16};
use hip_sim::{Simulator, calls, fail, stop_failing};
use rocm_tests::{Product, assert_mentions, fact, floats, integers};

use crate::other_library::{last_error, while_capturing};

const GEMM: &str = "rocblas_gemm_strided_batched_ex";
/// The launch inside a GEMM, whose failure rocBLAS does not report.
const LAUNCH: &str = "hipExtModuleLaunchKernel";

fn gemm_in_use(device: &Device) -> String {
    fact(&device.diagnostics(), "gemm")
}

/// Each call that `op` makes to rocBLAS fails in turn, and then all do; the result stays the same.
/// The operands are small integers, so every way of summing them is exact.
fn check_with_failures<T: Element + PartialEq>(op: Op, least_calls: u64, from: fn(f32) -> T) {
    let device = compute_rocm::device(0).unwrap();
    let run = || {
        let operands = op.inputs().iter().chain(op.outputs()).enumerate();
        let upload = |(seed, operand): (usize, &Operand)| {
            let values = integers(operand.layout().extent(), seed);
            let values: Vec<T> = values.into_iter().map(from).collect();
            device.upload(&values).unwrap()
        };
        let buffers: Vec<_> = operands.map(upload).collect();
        let (y, inputs) = buffers.split_last().unwrap();
        let inputs: Vec<_> = inputs.iter().collect();
        device.run(&op, &inputs, &[y]).unwrap();
        y.to_vec::<T>().unwrap()
    };
    let before = calls(GEMM);
    let expected = run();
    let count = calls(GEMM) - before;
    assert!(count >= least_calls, "{count} calls");
    let single = (1..=count.min(2)).map(|n| format!("{GEMM}:{n}"));
    for fault in single.chain([format!("{LAUNCH}:1+")]) {
        fail(&fault);
        assert!(run() == expected, "{fault}: {op:?}");
    }
    stop_failing();
}

#[test]
fn trap_a_gemm_fails() {
    Simulator::new().run(|| {
        let device = compute_rocm::device(0).unwrap();
        fail(&format!("{GEMM}:1+=6"));
        (0..2).for_each(|seed| Product::new(seed).check(&device).unwrap());
        let parts = ["calls that it failed: 2", "rocblas_status_internal_error"];
        assert_mentions(gemm_in_use(&device), &parts);
    });
}

#[test]
fn trap_a_gemm_succeeds_without_launching() {
    for major in [6, 7] {
        Simulator::new().rocm(major).run(|| {
            let device = compute_rocm::device(0).unwrap();
            fail(&format!("{LAUNCH}:2+"));
            (0..3).for_each(|seed| Product::new(seed).check(&device).unwrap());
            let parts = ["calls that it failed: 2", "hipErrorInvalidValue"];
            assert_mentions(gemm_in_use(&device), &parts);
            assert_eq!(last_error(), 0);
        });
    }
}

#[test]
fn an_error_from_before_a_gemm_is_not_taken_for_its_own() {
    Simulator::new().rocm(7).run(|| {
        let device = compute_rocm::device(0).unwrap();
        Product::new(0).check(&device).unwrap();
        fail("hipMemset:1=1");
        assert_eq!(crate::other_library::blocking_call(), 1);
        Product::new(1).check(&device).unwrap();
        assert_eq!(gemm_in_use(&device), "rocBLAS 5.0.0");
    });
}

#[test]
fn our_kernel_takes_over_from_the_very_call_that_failed() {
    Simulator::new().rocm(7).run(|| {
        let strided = |dtype, shape: &[usize], strides: &[isize]| {
            TensorSpec::new(dtype, Layout::new(0, shape, strides).unwrap())
        };
        // Two batch axes that cannot be merged make several calls, each of which adds to y.
        let a = strided(f32::DTYPE, &[2, 3, 96, 128], &[40000, 12288, 128, 1]);
        let b = strided(f32::DTYPE, &[2, 3, 128, 80], &[30720, 10240, 1, 128]);
        let batched = Matmul::new(a, b, floats(&[2, 3, 96, 80]));
        let batched = batched.and_then(|op| op.with_alpha(2.0)?.with_beta(-1.0));
        check_with_failures(batched.unwrap().into(), 2, f32::from);

        // rocBLAS writes f32 sums here, for an epilogue of ours.
        let [a, b, y, bias] = [&[70, 24][..], &[24, 65], &[70, 65], &[65]]
            .map(|shape| TensorSpec::contiguous(bf16::DTYPE, shape).unwrap());
        let fused = Matmul::new(a, b, y).and_then(|op| op.with_bias(bias));
        let fused = fused.unwrap().with_activation(Activation::Relu);
        check_with_failures(fused.into(), 1, bf16::from_f32);
    });
}

#[test]
fn trap_creating_a_handle_exits_on_a_nearly_full_card() {
    let simulator = Simulator::new().rocm(7).devices("gfx1201").memory_mib(256);
    simulator.run(|| {
        let device = compute_rocm::device(0).unwrap();
        let _held = device.alloc(208 << 20).unwrap();
        Product::new(0).check(&device).unwrap();
        assert_mentions(gemm_in_use(&device), &["own kernel", "memory"]);
    });
    // Memory that is only cached makes way.
    simulator.run(|| {
        let device = compute_rocm::device(0).unwrap();
        drop(device.alloc(208 << 20).unwrap());
        assert!(gemm_in_use(&device).starts_with("rocBLAS"));
    });
}

#[test]
fn trap_creating_a_handle_exits_during_a_capture() {
    Simulator::new().rocm(7).devices("gfx1201").run(|| {
        let device = compute_rocm::device(0).unwrap();
        while_capturing(|| Product::new(0).check(&device).unwrap());
        assert_mentions(gemm_in_use(&device), &["own kernel", "Capture"]);
    });
}
