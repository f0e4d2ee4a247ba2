//! Quantised weights, whose kernels differ by format, rounding and rows.

use compute_conformance::{Standard, Suite};
use compute_core::op::{ActivationRounding, BlockFormat, QuantizedMatmul};
use compute_core::{DType, Op, Result, TensorSpec};

use crate::support::{Data, Order, assert_within, devices, spec, with_threads};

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
fn a_panel_of_one_or_two_columns_takes_rows_of_any_dtype_and_layout() -> Result<()> {
    let (format, k) = (BlockFormat::Q8_0, 544);
    for dtype in [DType::F16, DType::BF16, DType::F32] {
        for order in [Order::Rows, Order::Columns, Order::Scattered] {
            for [m, n] in [[3, 1], [4, 1], [5, 1], [3, 2], [4, 65], [30, 66]] {
                let w = TensorSpec::contiguous(DType::U8, &[n, format.row_bytes(k)?])?;
                let (a, y) = (
                    spec(dtype, &[m, k], order),
                    spec(dtype, &[m, n], Order::Rows),
                );
                let op = Op::from(QuantizedMatmul::new(format, a, w, y)?);
                // No term is negative, so nothing cancels, and the sums stay within f16.
                let data = Data::new(&op, |fraction| 30.0 + 10.0 * fraction);
                let expected = data.run(&compute_reference::device(), &op);
                for device in devices() {
                    assert_within(1e-2, &data.run(&device, &op), &expected, &device, &op);
                }
            }
        }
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
