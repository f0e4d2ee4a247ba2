//! GEMM, and the faults that the real rocBLAS is known for.

use hip_sim::Simulator;

use crate::hip::*;

const PLAIN: i32 = 111;
const TRANSPOSED: i32 = 112;
const F32: i32 = 151;

fn handle() -> usize {
    let mut handle = 0_usize;
    call!(ROCBLAS.rocblas_create_handle(&raw mut handle));
    call!(ROCBLAS.rocblas_set_atomics_mode(handle, 0));
    handle
}

/// op(A) B for a 2 x 2 matrix A and a 2 x n matrix B, all column-major.
fn product(handle: usize, operation: i32, a: [f32; 4], b: &[f32]) -> Vec<f32> {
    let (floats, n) = (b.len(), b.len() as i32 / 2);
    let (a, b, d) = (upload(&a), upload(b), allocate(floats));
    let (alpha, beta) = (1.0_f32, 0.0_f32);
    call!(ROCBLAS.rocblas_gemm_ex(
        handle,
        operation,
        PLAIN,
        2,
        n,
        2,
        &raw const alpha,
        a,
        F32,
        2,
        b,
        F32,
        2,
        &raw const beta,
        d,
        F32,
        2,
        d,
        F32,
        2,
        F32,
        0,
        0,
        0
    ));
    download(d, floats)
}

#[test]
fn gemm_is_column_major() {
    Simulator::new().run(|| {
        let (a, b) = ([1.0, 2.0, 3.0, 4.0], [10.0, 1.0]);
        assert_eq!(product(handle(), PLAIN, a, &b), [13.0, 24.0]);
        assert_eq!(product(handle(), TRANSPOSED, a, &b), [12.0, 34.0]);
    });
}

#[test]
fn the_first_gemm_aborts_without_kernels_for_the_card() {
    Simulator::new()
        .devices("gfx1151")
        .run_expecting_failure("rocBLAS aborts", || {
            product(handle(), PLAIN, [1.0; 4], &[1.0; 2]);
        });
}

#[test]
fn a_tall_gemm_is_wrong_only_on_gfx1201() {
    for (architecture, last) in [("gfx1100", 2.0), ("gfx1201", 0.0)] {
        Simulator::new().devices(architecture).run(|| {
            let d = product(handle(), PLAIN, [1.0; 4], &vec![1.0; 2 * 600_000]);
            assert_eq!((d[2 * ((1 << 19) - 1)], d[d.len() - 1]), (2.0, last));
        });
    }
}

#[test]
fn a_handle_in_two_threads_at_once_is_a_violation() {
    Simulator::new().run_expecting_failure("two threads use one rocBLAS handle", || {
        let handle = handle();
        let multiply = || {
            for _ in 0..5000 {
                product(handle, PLAIN, [1.0; 4], &[1.0; 2]);
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(multiply);
            scope.spawn(multiply);
        });
    });
}
