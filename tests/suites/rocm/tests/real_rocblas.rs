//! Our GEMM calls as AMD's real rocBLAS decodes them. `tests/vendor/real-rocblas/run` sets this up.

use std::{env, fs};

use compute_core::op::Matmul;
use compute_core::{DType, Device, Layout, TensorSpec};
use rocm_tests::{assert_mentions, check_device, fact};

/// A row-major y = a b, and the column-major call y' = b' a' that it must become.
struct Case {
    a: (&'static [usize], &'static [isize]),
    b: (&'static [usize], &'static [isize]),
    y: &'static [usize],
    meant: &'static str,
}

const BETAS: [f64; 2] = [0.0, -0.25];

/// The sizes are odd, since small aligned products in 16 bits go to our own kernel.
const CASES: [Case; 6] = [
    Case {
        a: (&[96, 63], &[63, 1]),
        b: (&[63, 81], &[81, 1]),
        y: &[96, 81],
        meant: "--transposeA N --transposeB N -m 81 -n 96 -k 63 --lda 81 --ldb 63 --ldc 81 --ldd 81 --batch_count 1",
    },
    // A transposed left operand.
    Case {
        a: (&[96, 63], &[1, 96]),
        b: (&[63, 81], &[81, 1]),
        y: &[96, 81],
        meant: "--transposeA N --transposeB T -m 81 -n 96 -k 63 --lda 81 --ldb 96 --ldc 81 --ldd 81",
    },
    // A linear layer's weight, stored as [out, in].
    Case {
        a: (&[96, 63], &[63, 1]),
        b: (&[63, 81], &[1, 63]),
        y: &[96, 81],
        meant: "--transposeA T --transposeB N -m 81 -n 96 -k 63 --lda 63 --ldb 63 --ldc 81 --ldd 81",
    },
    // A column slice of a fused QKV tensor.
    Case {
        a: (&[96, 63], &[192, 1]),
        b: (&[63, 81], &[1, 200]),
        y: &[96, 81],
        meant: "--transposeA T --transposeB N -m 81 -n 96 -k 63 --lda 200 --ldb 192 --ldc 81 --ldd 81",
    },
    Case {
        a: (&[3, 96, 63], &[6048, 63, 1]),
        b: (&[3, 63, 81], &[5103, 81, 1]),
        y: &[3, 96, 81],
        meant: "-m 81 -n 96 -k 63 --stride_a 5103 --stride_b 6048 --stride_c 7776 --stride_d 7776 --batch_count 3",
    },
    // A left operand that is broadcast over the batch.
    Case {
        a: (&[3, 96, 63], &[0, 63, 1]),
        b: (&[3, 63, 81], &[5103, 81, 1]),
        y: &[3, 96, 81],
        meant: "-m 81 -n 96 -k 63 --stride_a 5103 --stride_b 0 --stride_d 7776 --batch_count 3",
    },
];

fn log_lines(variable: &str) -> Vec<String> {
    let path = env::var(variable).expect("tests/vendor/real-rocblas/run started this test");
    let log = fs::read_to_string(path).unwrap_or_default();
    log.lines().map(|line| format!("{line} ")).collect()
}

fn check_case(device: &Device, case: &Case, dtype: DType, beta: f64) {
    let [a, b] = [case.a, case.b]
        .map(|(shape, strides)| TensorSpec::new(dtype, Layout::new(0, shape, strides).unwrap()));
    let y = TensorSpec::contiguous(dtype, case.y).unwrap();
    let op = Matmul::new(a, b, y).and_then(|op| op.with_alpha(1.5)?.with_beta(beta));
    let [a, b, y] = [a, b, y].map(|spec| device.alloc(spec.buffer_size()).unwrap());

    let [calls, launches] = ["ROCBLAS_LOG_BENCH_PATH", "FAKE_DEVICE_LAUNCH_LOG"];
    let before = [calls, launches].map(|log| log_lines(log).len());
    device.run(&op.unwrap().into(), &[&a, &b], &[&y]).unwrap();
    let logged = &log_lines(calls)[before[0]..];
    assert_eq!(logged.len(), 1, "{logged:?}");
    assert!(
        log_lines(launches).len() > before[1],
        "no kernel was chosen for {logged:?}"
    );

    let sums = if dtype == DType::F64 { "f64" } else { "f32" };
    // To round only once, BLAS gives such a product bare and in f32, and our kernel finishes it.
    let (alpha, beta, output) = if dtype.is_half() && beta != 0.0 {
        (1.0, 0.0, DType::F32)
    } else {
        (1.5, beta, dtype)
    };
    let meant = format!(
        "{} --alpha {alpha} --beta {beta} --a_type {dtype}_r --b_type {dtype}_r --c_type {output}_r \
         --d_type {output}_r --compute_type {sums}_r --algo 0 --flags 0",
        case.meant
    );
    for option in meant.split_whitespace().collect::<Vec<_>>().chunks(2) {
        assert_mentions(&logged[0], &[&format!(" {} ", option.join(" "))]);
    }
    assert_mentions(&logged[0], &["--atomics_not_allowed"]);
}

#[test]
#[ignore = "needs AMD's rocBLAS: run tests/vendor/real-rocblas/run"]
fn rocblas_decodes_what_we_meant() {
    let count = compute_rocm::report().devices.unwrap().len();
    let mut devices: Vec<_> = (0..count)
        .map(|n| compute_rocm::device(n).unwrap())
        .collect();

    // This rocBLAS has no kernels for the last card, and would abort on its first GEMM.
    let unsupported = devices.pop().unwrap();
    assert_mentions(
        fact(&unsupported.diagnostics(), "gemm"),
        &["no kernels for gfx1151"],
    );
    check_device(&unsupported);

    // Each new handle empties the log, so all are made first.
    let gemms = devices
        .iter()
        .map(|device| fact(&device.diagnostics(), "gemm"));
    for (gemm, device) in gemms.collect::<Vec<_>>().iter().zip(&devices) {
        let dtypes = [DType::F16, DType::BF16, DType::F32, DType::F64];
        for dtype in dtypes {
            for case in &CASES {
                BETAS
                    .iter()
                    .for_each(|&beta| check_case(device, case, dtype, beta));
            }
        }
        let calls = dtypes.len() * CASES.len() * BETAS.len();
        println!(
            "{}: {gemm} decoded {calls} calls as meant",
            device.info().name
        );
    }
}
