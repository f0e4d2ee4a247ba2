//! Every pair of dtypes, on the values where a cast saturates or could round twice.

use compute_core::op::Cast;
use compute_core::{DType, Device, Result, Scalar, TensorSpec};

use crate::support::devices;

/// Beside each power of two, and beside the ties above it of each float type.
fn edges() -> Vec<Scalar> {
    let mut edges = vec![Scalar::Float(f64::NAN)];
    for (power, bits) in (0..66).flat_map(|power| [0, 8, 11, 24, 53].map(|bits| (power, bits))) {
        let tie = (1i128 << power)
            + if bits == 0 {
                0
            } else {
                (1i128 << power) >> bits
            };
        for whole in [tie - 1, tie, tie + 1, 1 - tie, -tie, -1 - tie] {
            edges.extend(i64::try_from(whole).map(Scalar::from));
        }
        for float in [
            tie as f64,
            -tie as f64,
            tie as f64 * 2f64.powi(-80),
            65520.0,
            f64::INFINITY,
        ] {
            edges.extend(
                [float.next_down(), float, float.next_up(), float - 0.5].map(Scalar::Float),
            );
        }
    }
    edges
}

#[test]
fn every_cast_gives_the_bits_of_the_reference() -> Result<()> {
    let edges = edges();
    for (&from, &to) in DType::ALL
        .iter()
        .flat_map(|from| DType::ALL.iter().map(move |to| (from, to)))
    {
        let encode = |value: &Scalar| value.to_bytes(from).into_iter().take(from.size());
        let bytes: Vec<u8> = edges.iter().flat_map(encode).collect();
        let [x, y] = [from, to].map(|dtype| TensorSpec::contiguous(dtype, &[edges.len()]));
        let op = Cast::new(x?, y?)?.into();
        let cast =
            |device: &Device| device.run_new(&op, &[&device.upload(&bytes)?])?[0].to_vec::<u8>();
        let expected = cast(&compute_reference::device())?;
        let is_nan = |bytes| Scalar::from_bytes(to, bytes).is_some_and(|it| it.to_f64().is_nan());
        let results = devices().iter().map(cast).collect::<Result<Vec<_>>>()?;
        for got in &results {
            for ((got, expected), edge) in got
                .chunks(to.size())
                .zip(expected.chunks(to.size()))
                .zip(&edges)
            {
                assert!(
                    got == expected || is_nan(got) && is_nan(expected),
                    "{edge:?} from {from} to {to}"
                );
            }
        }
    }
    Ok(())
}
