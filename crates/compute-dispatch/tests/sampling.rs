//! Sorting and sampling through `Tensor`.

use compute_dispatch::{Error, Generator, Result, SampleOptions, SortOrder, Tensor};

const ROWS: usize = 20_000;
/// Out of order, so that a cut must sort them.
const PROBABILITIES: [f32; 5] = [0.125, 0.5, 0.0, 0.125, 0.25];

fn shares(options: SampleOptions) -> Result<[f64; 5]> {
    let device = compute_dispatch::device("cpu")?;
    let logits = Tensor::from_slice(&device, &PROBABILITIES.map(f32::ln), &[5])?;
    let tokens = logits
        .broadcast_to(&[ROWS, 5])?
        .sample(&Generator::new(&device, 1)?, options)?;
    let mut shares = [0.0; 5];
    for token in tokens.to_vec::<i64>()? {
        shares[token as usize] += 1.0 / ROWS as f64;
    }
    Ok(shares)
}

#[test]
fn tokens_are_drawn_as_often_as_the_options_say() -> Result<()> {
    let all = SampleOptions::new();
    for (options, weights) in [
        (all, [1, 4, 0, 1, 2]),
        (all.top_k(9), [1, 4, 0, 1, 2]),
        (all.temperature(0.5), [1, 16, 0, 1, 4]),
        (all.temperature(0.0), [0, 1, 0, 0, 0]),
        (all.top_k(3), [1, 4, 0, 0, 2]),
        (all.top_p(0.6), [0, 4, 0, 0, 2]),
        // The share is of what top-k has left.
        (all.top_k(2).top_p(0.6), [0, 1, 0, 0, 0]),
    ] {
        let total = f64::from(weights.iter().sum::<i32>());
        for (share, weight) in shares(options)?.into_iter().zip(weights) {
            let tolerance = if weight == 0 { 0.0 } else { 0.012 };
            let error = (share - f64::from(weight) / total).abs();
            assert!(
                error <= tolerance,
                "{options:?}: {share} for {weight} of {total}"
            );
        }
    }
    Ok(())
}

#[test]
fn each_replay_draws_anew_from_the_same_stream() -> Result<()> {
    let device = compute_dispatch::device("cpu")?;
    let logits = Tensor::uniform(&device, compute_dispatch::DType::F32, &[8, 1000], 0.0..1.0)?;
    let options = SampleOptions::new().top_k(100).top_p(0.9);
    let [recorded, eager] = [7, 7].map(|seed| Generator::new(&device, seed).unwrap());
    let (graph, tokens) = device.record(|| logits.sample(&recorded, options))?;
    let first = tokens.to_vec::<i64>()?;
    assert_eq!(logits.sample(&eager, options)?.to_vec::<i64>()?, first);
    graph.replay()?;
    let second = tokens.to_vec::<i64>()?;
    assert_ne!(first, second);
    assert_eq!(logits.sample(&eager, options)?.to_vec::<i64>()?, second);
    Ok(())
}

#[test]
fn a_bad_option_is_named_and_draws_nothing() -> Result<()> {
    let device = compute_dispatch::device("cpu")?;
    let (logits, all) = (
        Tensor::from_slice(&device, &[1f32, 2.0], &[2])?,
        SampleOptions::new(),
    );
    let generator = Generator::new(&device, 7)?;
    for (options, name) in [
        (all.top_k(0), "top_k"),
        (all.top_p(1.5), "top_p"),
        (all.top_p(f64::NAN), "top_p"),
        (all.temperature(-1.0), "temperature"),
    ] {
        let error = logits.sample(&generator, options).unwrap_err();
        assert!(matches!(&error, Error::InvalidArgument { detail, .. } if detail.contains(name)));
    }
    assert_eq!(generator.state().to_vec::<i64>()?, [7, 0]);
    let error = logits.top_k(3, 0, SortOrder::Descending).unwrap_err();
    assert!(error.to_string().contains("k is 3"), "{error}");
    Ok(())
}

#[test]
fn a_sort_works_along_any_axis_and_in_place() -> Result<()> {
    let device = compute_dispatch::device("cpu")?;
    let x = Tensor::from_slice(&device, &[3i64, -1, -7, -1, 0, i64::MIN], &[3, 2])?;
    let mut sorted = x.sort(0, SortOrder::Ascending)?;
    assert_eq!(sorted.values.to_vec::<i64>()?, [-7, i64::MIN, 0, -1, 3, -1]);
    assert_eq!(sorted.indices.to_vec::<i64>()?, [1, 2, 2, 0, 0, 1]);
    sorted.values = x.clone();
    x.sort_into(1, SortOrder::Descending, &sorted)?;
    assert_eq!(x.to_vec::<i64>()?, [3, -1, -1, -7, 0, i64::MIN]);
    Ok(())
}
