//! Prompts and decoding steps, with the scores and values that have broken kernels before.

use compute_core::{DType, Result, TensorSpec};

use crate::generate::{Size, Source, Values, near};
use crate::options::Options;
use crate::tensor::Tensor;

const HIDDEN: f64 = f64::NEG_INFINITY;

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    // These never average to zero, and a few hundred of them overflow a sum in f16.
    Values::Between(90.0, 110.0),
    Values::Between(90.0, 110.0),
    Values::Exponents(-8.0, 8.0),
];
const MASKS: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Holes(HIDDEN),
    Values::Holes(HIDDEN),
    Values::Padded(HIDDEN),
    Values::Padded(-1e4),
    Values::Padded(f32::MIN as f64),
    Values::OneOf(&[HIDDEN]),
];

/// What the first element of each key adds to its scores.
#[derive(Clone, Copy, Debug)]
enum Trend {
    /// Each key is a new maximum.
    Rising,
    Falling,
    /// One key outweighs each of the others, which together still count.
    Sink,
    /// Far above where exp overflows, or below any finite stand-in for negative infinity.
    Level(f64),
}

#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    kv_heads: usize,
    group: usize,
    queries: usize,
    keys: usize,
    size: usize,
    value_size: usize,
}

fn sizes(source: &mut Source<'_>) -> Sizes {
    let size = source.head_size();
    let mut it = Sizes {
        batch: source.pick(&[1, 1, 2, 3]),
        kv_heads: source.pick(&[1, 2, 2, 3]),
        group: source.pick(&[1, 1, 2, 3, 4, 4, 7, 8, 16]),
        queries: source.pick(&[1, 1, 1, 2, 3, 5]),
        keys: source.draw(near(&[4, 16, 32, 64, 128, 256])),
        size,
        value_size: if source.one_in(5) {
            source.head_size()
        } else {
            size
        },
    };
    // Elements of all the keys and values, and multiplications: they set the cost on a simulator.
    let (mut elements, mut products) = (1 << 16, 1 << 20);
    let class = source.size;
    match class {
        Size::Small if source.one_in(3) => {
            it.queries = source.draw(near(&[8, 16, 32, 64]));
            it.keys = it.queries + source.pick(&[0, 0, 0, 1, 17, 64]);
        }
        Size::Small if source.one_in(5) => {
            (it.size, it.value_size) = (it.size.min(32), it.value_size.min(32));
            it.keys = source.draw(near(&[700, 1024, 2048]));
        }
        Size::Small if source.one_in(25) => {
            *[&mut it.batch, &mut it.queries, &mut it.keys][source.draw(0..3usize)] = 0;
        }
        Size::Small => {}
        Size::Long => {
            it.queries = source.draw(near(&[200, 256, 300, 384]));
            it.keys = it.queries + source.pick(&[0, 0, 40, 129]);
            (elements, products) = (1 << 18, 1 << 24);
        }
        Size::Tall => {
            (it.batch, it.kv_heads, it.keys) =
                (source.draw(70..90usize), 3, source.draw(1..9usize));
            (it.size, it.value_size, it.group) = (16, 16, it.group.min(2));
            (elements, products) = (usize::MAX, usize::MAX);
        }
        _ => {
            it.keys = source.draw(near(&[2048, 3000, 4096, 4096, 8192]));
            (it.size, it.value_size) = (it.size.min(128), it.value_size.min(128));
            (elements, products) = (1 << 20, 1 << 23);
        }
    }
    loop {
        let stored = it.batch * it.kv_heads * it.keys * (it.size + it.value_size);
        let is_slow = stored * it.group * it.queries > products;
        match (it.batch, it.kv_heads, it.group) {
            _ if stored <= elements && !is_slow => return it,
            (_, _, 3..) if is_slow => it.group /= 2,
            (2.., ..) => it.batch -= 1,
            (_, 2.., _) => it.kv_heads -= 1,
            (_, _, 2) if is_slow => it.group = 1,
            _ => return it,
        }
    }
}

pub(super) fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
    source.favour_aligned_layouts();
    let (dtype, it) = (source.dtype, sizes(source));
    let (heads, usual) = (it.kv_heads * it.group, (it.size as f64).sqrt().recip());
    let scale = usual * source.pick(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.3, 5.0, 5.0, -1.0, 0.0]);
    let shapes = [
        [it.batch, heads, it.queries, it.size],
        [it.batch, it.kv_heads, it.keys, it.size],
        [it.batch, it.kv_heads, it.keys, it.value_size],
    ];
    let mut q = source
        .tensor(dtype, &shapes[0], &[Values::Bell(1.0)])?
        .values();
    let mut k = source
        .tensor(dtype, &shapes[1], &[Values::Bell(1.0)])?
        .values();
    let mut v = source.tensor(dtype, &shapes[2], VALUES)?.values();
    add_trend(source, it, usual, &mut q, &mut k);
    if source.one_in(10) {
        let spoiled = [&mut q, &mut k, &mut v]
            .into_iter()
            .nth(source.draw(0..3usize));
        if let Some(values) = spoiled.filter(|values| !values.is_empty()) {
            let place = source.draw(0..values.len());
            values[place] = source.pick(&[f64::NAN, f64::INFINITY, HIDDEN]);
        }
    }
    if source.one_in(2) {
        add_lengths(source, it, &mut k, &mut v)?;
    }
    for ((name, shape), values) in ["q", "k", "v"].into_iter().zip(shapes).zip([q, k, v]) {
        let data = Tensor::of_values(TensorSpec::contiguous(dtype, &shape)?, &values);
        source.broadcast_input(name, &data, &shape)?;
        source.perhaps_store_by_token()?;
    }
    source.output(
        "y",
        dtype,
        &[it.batch, heads, it.queries, it.value_size],
        None,
    )?;
    source.perhaps_store_by_token()?;
    if source.one_in(4) {
        let mut shape = source.collapse(&[it.batch, heads, it.queries]);
        shape.push(if source.one_in(10) { 1 } else { it.keys });
        let dtype = source.parameter_dtype();
        source.input("mask", dtype, &shape, MASKS)?;
    }

    let window = source.pick(&[1, 2, 4, 16, 33, 64, 100, it.keys / 2 + 1, usize::MAX]);
    let softcap = source.pick(&[0.5, 5.0, 30.0, 50.0]);
    let has_window = source.one_in(3);
    Ok(Options::new(name)
        .with(
            "causal",
            source.one_in(2) || (has_window && source.one_in(2)),
        )
        .with("scale", scale)
        .with_if(has_window, "window", window)
        .with_if(source.one_in(6), "softcap", softcap))
}

fn add_trend(source: &mut Source<'_>, it: Sizes, scale: f64, q: &mut [f64], k: &mut [f64]) {
    use Trend::{Falling, Level, Rising, Sink};
    let trend = if source.one_in(2) {
        source.pick(&[
            Rising,
            Rising,
            Falling,
            Sink,
            Sink,
            Level(200.0),
            Level(-7e4),
        ])
    } else {
        return;
    };
    let (sink, slope) = (source.draw(0..it.keys.max(1)), source.pick(&[0.02, 1.0]));
    let factor = if matches!(trend, Level(_)) {
        1024.0
    } else {
        4.0
    };
    q.chunks_mut(it.size).for_each(|query| query[0] = factor);
    for (index, key) in k.chunks_mut(it.size).enumerate() {
        let place = index % it.keys;
        let score = match trend {
            Rising => slope * place as f64,
            Falling => -slope * place as f64,
            // In f16 the other weights are then subnormal.
            Sink if place == 0 || place == sink => 10.0,
            Sink => 0.0,
            Level(level) => level,
        };
        key[0] = score / (scale * factor);
    }
}

/// Adds the lengths, and spoils the keys and values past them.
fn add_lengths(source: &mut Source<'_>, it: Sizes, k: &mut [f64], v: &mut [f64]) -> Result<()> {
    let unused = source.pick(&[f64::NAN, f64::NAN, f64::INFINITY, 6e4]);
    let mut lengths = Vec::new();
    for sequence in 0..it.batch {
        let (any, most) = (
            source.draw(0..=it.keys),
            source.draw(it.keys * 3 / 4..=it.keys),
        );
        let few = source.pick(&[0, 1, it.queries]).min(it.keys);
        let length = source.pick(&[any, any, most, most, it.keys, few]);
        for (values, size) in [(&mut *k, it.size), (&mut *v, it.value_size)] {
            for head in sequence * it.kv_heads..(sequence + 1) * it.kv_heads {
                values[head * it.keys * size..][length * size..it.keys * size].fill(unused);
            }
        }
        lengths.push(length as f64);
    }
    if it.batch > 0 && source.size == Size::Small && source.one_in(12) {
        let bad = [-1.0, it.keys as f64 + 1.0, i32::MAX.into(), i32::MIN.into()];
        lengths[source.draw(0..it.batch)] = source.pick(&bad);
    }
    let data = Tensor::of_values(TensorSpec::contiguous(DType::I32, &[it.batch])?, &lengths);
    source.broadcast_input("lengths", &data, &[it.batch])
}
