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

const CASES: [Case; 6] = [
    Case {
        a: (&[96, 64], &[64, 1]),
        b: (&[64, 80], &[80, 1]),
        y: &[96, 80],
        meant: "--transposeA N --transposeB N -m 80 -n 96 -k 64 --lda 80 --ldb 64 --ldc 80 --ldd 80 --batch_count 1",
    },
    // A transposed left operand.
    Case {
        a: (&[96, 64], &[1, 96]),
        b: (&[64, 80], &[80, 1]),
        y: &[96, 80],
        meant: "--transposeA N --transposeB T -m 80 -n 96 -k 64 --lda 80 --ldb 96 --ldc 80 --ldd 80",
    },
    // A linear layer's weight, stored as [out, in].
    Case {
        a: (&[96, 64], &[64, 1]),
        b: (&[64, 80], &[1, 64]),
        y: &[96, 80],
        meant: "--transposeA T --transposeB N -m 80 -n 96 -k 64 --lda 64 --ldb 64 --ldc 80 --ldd 80",
    },
    // A column slice of a fused QKV tensor.
    Case {
        a: (&[96, 64], &[192, 1]),
        b: (&[64, 80], &[1, 200]),
        y: &[96, 80],
        meant: "--transposeA T --transposeB N -m 80 -n 96 -k 64 --lda 200 --ldb 192 --ldc 80 --ldd 80",
    },
    Case {
        a: (&[3, 96, 64], &[6144, 64, 1]),
        b: (&[3, 64, 80], &[5120, 80, 1]),
        y: &[3, 96, 80],
        meant: "-m 80 -n 96 -k 64 --stride_a 5120 --stride_b 6144 --stride_c 7680 --stride_d 7680 --batch_count 3",
    },
    // A left operand that is broadcast over the batch.
    Case {
        a: (&[3, 96, 64], &[0, 64, 1]),
        b: (&[3, 64, 80], &[5120, 80, 1]),
        y: &[3, 96, 80],
        meant: "-m 80 -n 96 -k 64 --stride_a 5120 --stride_b 0 --stride_d 7680 --batch_count 3",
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
