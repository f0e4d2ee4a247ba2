//! The rules of a cast.

use compute_core::{DType, F8E4M3, Scalar};

#[test]
fn floats_round_once() {
    // Each lies just above a tie of the target, and exactly on it once rounded to f32.
    let cases = [
        (
            Scalar::Float(1.0 + 2f64.powi(-11) + 2f64.powi(-40)),
            DType::F16,
            1.0 + 2f64.powi(-10),
        ),
        (
            Scalar::Float(1.0 + 2f64.powi(-8) + 2f64.powi(-40)),
            DType::BF16,
            1.0 + 2f64.powi(-7),
        ),
        (Scalar::Float(1.0625 + 2f64.powi(-40)), DType::F8E4M3, 1.125),
        (
            Scalar::Int((1 << 60) + (1 << 52) + 1),
            DType::BF16,
            2f64.powi(60) + 2f64.powi(53),
        ),
    ];
    for (value, dtype, expected) in cases {
        assert_eq!(value.cast(dtype), Scalar::Float(expected), "{dtype}");
    }
}

#[test]
fn what_does_not_fit_saturates_or_overflows() {
    let cases = [
        (Scalar::Float(-1.9), DType::I32, Scalar::Int(-1)),
        (Scalar::Float(f64::NAN), DType::I64, Scalar::Int(0)),
        (
            Scalar::Float(1e30),
            DType::U32,
            Scalar::Int(u32::MAX.into()),
        ),
        (Scalar::Int(-5), DType::U8, Scalar::Int(0)),
        (Scalar::Int(i64::MIN), DType::I16, Scalar::Int(-32768)),
        (
            Scalar::Float(65520.0),
            DType::F16,
            Scalar::Float(f64::INFINITY),
        ),
        (
            Scalar::Float(1e300),
            DType::BF16,
            Scalar::Float(f64::INFINITY),
        ),
        (
            Scalar::Float(f64::NEG_INFINITY),
            DType::F8E4M3,
            Scalar::Float(-448.0),
        ),
    ];
    for (value, dtype, expected) in cases {
        assert_eq!(value.cast(dtype), expected, "{value:?} to {dtype}");
    }
}

#[test]
fn every_f8_value_round_trips_and_ties_go_to_even() {
    for bits in 0..0x7e_u8 {
        let [low, high] = [bits, bits + 1].map(|bits| F8E4M3::from_bits(bits).to_f32());
        assert_eq!(F8E4M3::from_f32(-low).to_bits(), bits | 0x80);
        assert_eq!(
            F8E4M3::from_f32(low.midpoint(high)).to_bits(),
            bits + bits % 2
        );
    }
    assert_eq!(F8E4M3::from_bits(0x7e).to_f32(), 448.0);
    assert!(F8E4M3::from_f32(f32::NAN).to_f32().is_nan());
}
