//! When rocBLAS is used, and when it must not be.

use compute_core::op::Matmul;
use compute_core::{Element, Layout, TensorSpec, bf16, f16};
use hip_sim::{Simulator, calls};
use rocm_tests::{Product, assert_mentions, fact, floats};

const GEMM: &str = "rocblas_gemm_strided_batched_ex";

fn assert_own_kernel_runs(simulator: Simulator, reason: &str) {
    simulator.run(|| {
        let device = compute_rocm::device(0).unwrap();
        Product::new(0).check(&device).unwrap();
        assert_eq!(calls(GEMM), 0);
        assert_mentions(fact(&device.diagnostics(), "gemm"), &["own kernel", reason]);
    });
}

#[test]
fn rocblas_is_loaded_by_the_first_matmul() {
    Simulator::new().run(|| {
        let device = compute_rocm::device(0).unwrap();
        assert_eq!(calls("rocblas_get_version_string"), 0);
        Product::new(0).check(&device).unwrap();
        assert_eq!(calls(GEMM), 1);
    });
}

#[test]
fn trap_rocblas_has_no_kernels_for_the_card() {
    assert_own_kernel_runs(
        Simulator::new().devices("gfx1151"),
        "no kernels for gfx1151",
    );
}

#[test]
fn the_kernel_folder_that_the_user_names_is_the_one_that_counts() {
    let simulator = Simulator::new().env("ROCBLAS_TENSILE_LIBPATH", "/no/such/folder");
    assert_own_kernel_runs(simulator, "gfx90a in /no/such/folder");
}

#[test]
fn our_kernel_runs_without_rocblas_or_on_request() {
    assert_own_kernel_runs(Simulator::new().without_rocblas(), "librocblas.so.4");
    assert_own_kernel_runs(Simulator::new().env("COMPUTE_BLAS", "own"), "COMPUTE_BLAS");
}

#[test]
fn trap_vendor_gemm_wrong_on_tall_matrices() {
    Simulator::new().devices("gfx1201").run(|| {
        let (device, rows) = (compute_rocm::device(0).unwrap(), 600_000);
        let op = Matmul::new(floats(&[rows, 64]), floats(&[64, 64]), floats(&[rows, 64])).unwrap();
        let [a, b] = [rows, 64].map(|rows| device.upload(&vec![1.0_f32; rows * 64]).unwrap());
        let y = device.run_new(&op.into(), &[&a, &b]).unwrap()[0]
            .to_vec::<f32>()
            .unwrap();
        assert_eq!(y.iter().position(|&y| y != 64.0), None);
        assert_eq!(calls(GEMM), 2);
    });
}

/// 2 a b' - y, where `a`, `b` and `y` hold ones, twos and threes.
/// k is odd, since small aligned products in 16 bits go to our own kernel.
fn check_scaled_product<T: Element + PartialEq>(from: impl Fn(f32) -> T) {
    let (device, [m, k, n]) = (compute_rocm::device(0).unwrap(), [40, 23, 33]);
    let [a, y] = [[m, k], [m, n]].map(|shape| TensorSpec::contiguous(T::DTYPE, &shape).unwrap());
    let b = TensorSpec::new(T::DTYPE, Layout::new(0, &[k, n], &[1, k as isize]).unwrap());
    let op = Matmul::new(a, b, y).and_then(|op| op.with_alpha(2.0)?.with_beta(-1.0));
    let filled = |(len, value)| device.upload(&vec![from(value); len]).unwrap();
    let [a, b, y] = [(m * k, 1.0), (k * n, 2.0), (m * n, 3.0)].map(filled);
    device.run(&op.unwrap().into(), &[&a, &b], &[&y]).unwrap();
    assert!(
        y.to_vec::<T>().unwrap() == vec![from(89.0); m * n],
        "{}",
        T::DTYPE
    );
}

#[test]
fn rocblas_multiplies_every_float_dtype() {
    Simulator::new().run(|| {
        check_scaled_product(f16::from_f32);
        check_scaled_product(bf16::from_f32);
        check_scaled_product(f32::from);
        check_scaled_product(f64::from);
        assert_eq!(calls(GEMM), 4);
    });
}
