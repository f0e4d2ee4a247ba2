//! Quantised weights, whose kernels differ by format, rounding and rows.

use compute_conformance::{Standard, Suite};
use compute_core::op::{ActivationRounding, BlockFormat, QuantizedMatmul};
use compute_core::{DType, Op, Result, TensorSpec};

use crate::support::{Data, devices, with_threads};

#[test]
fn every_simd_level_passes_the_tight_test() -> Result<()> {
    let suite = Suite::new().ops(["dequantize", "quantized_matmul"]);
    let suite = suite.cases(400).require_all(true).standard(Standard::Tight);
    for device in devices() {
        suite.run(&device)?.assert_passed();
    }
    Ok(())
}

#[test]
fn threads_do_not_change_the_bits() -> Result<()> {
    let (format, k, n) = (BlockFormat::Q4K, 768, 700);
    let w = TensorSpec::contiguous(DType::U8, &[n, format.row_bytes(k)?])?;
    let device = devices().pop().unwrap();
    for (m, rounding) in [
        (1, ActivationRounding::None),
        (3, ActivationRounding::Bits8),
        (26, ActivationRounding::None),
    ] {
        let rows = |len| TensorSpec::contiguous(DType::F32, &[m, len]);
        let op = QuantizedMatmul::new(format, rows(k)?, w, rows(n)?)?;
        let op = Op::from(op.with_rounding(rounding));
        // Bytes below 60 make scales below 1.
        let data = Data::new(&op, |fraction| 60.0 * fraction);
        let [one, five] = [1, 5].map(|threads| with_threads(threads, || data.run(&device, &op)));
        assert!(one == five, "{op}");
    }
    Ok(())
}
