//! The ways in which honest kernels add exact terms in f32.

pub type Adder = (&'static str, fn(&[f64]) -> f64);

pub const ROUNDING: &[Adder] = &[
    ("a loop", fused),
    ("a loop without FMA", |terms| {
        fused(&blocks(terms, 1, fused))
    }),
    ("a loop from the end", |terms| {
        fused(&terms.iter().rev().copied().collect::<Vec<_>>())
    }),
    ("pairwise", pairwise),
    ("2 lanes", |terms| lanes(terms, 2)),
    ("3 lanes", |terms| lanes(terms, 3)),
    ("16 lanes", |terms| lanes(terms, 16)),
    ("64 lanes", |terms| lanes(terms, 64)),
    ("256 lanes of 4", |terms| {
        lanes(&blocks(terms, 4, fused), 256)
    }),
    ("blocks of 2", |terms| fused(&blocks(terms, 2, fused))),
    ("blocks of 8", |terms| fused(&blocks(terms, 8, pairwise))),
    ("blocks of 384", |terms| fused(&blocks(terms, 384, fused))),
    ("k split in 3", |terms| {
        fused(&blocks(terms, terms.len().div_ceil(3), fused))
    }),
];

pub const TRUNCATING: &[Adder] = &[
    ("units of 4 terms with no spare bit", |terms| {
        unit(terms, 4, 0, f64::trunc)
    }),
    ("units of 8 terms with 1 spare bit", |terms| {
        unit(terms, 8, 1, f64::trunc)
    }),
    ("units of 16 terms with 2 spare bits", |terms| {
        unit(terms, 16, 2, f64::trunc)
    }),
    ("units that round down", |terms| {
        unit(terms, 8, 1, f64::floor)
    }),
    ("units with k split in 4", |terms| {
        let part = |terms: &[f64]| unit(terms, 16, 2, f64::trunc);
        fused(&blocks(terms, terms.len().div_ceil(4), part))
    }),
];

pub fn fused(terms: &[f64]) -> f64 {
    terms
        .iter()
        .fold(0.0, |sum, term| f64::from((sum + term) as f32))
}

fn pairwise(terms: &[f64]) -> f64 {
    if terms.len() <= 2 {
        return fused(terms);
    }
    let (first, second) = terms.split_at(terms.len() / 2);
    fused(&[pairwise(first), pairwise(second)])
}

fn blocks(terms: &[f64], size: usize, sum: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    terms.chunks(size).map(sum).collect()
}

fn lanes(terms: &[f64], count: usize) -> f64 {
    let mut sums = vec![0.0; count];
    for (index, &term) in terms.iter().enumerate() {
        sums[index % count] = fused(&[sums[index % count], term]);
    }
    fused(&sums)
}

/// A matrix unit: it aligns `size` terms and the sum so far to the largest of them, and `cut`s off
/// all but 24 bits and the `spare` ones. It adds those exactly, and cuts the sum to 24 bits.
fn unit(terms: &[f64], size: usize, spare: i32, cut: fn(f64) -> f64) -> f64 {
    let ulp = |value: f64| {
        let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        binade.max(1e-38) * f64::from(f32::EPSILON)
    };
    terms.chunks(size).fold(0.0, |sum: f64, block| {
        let largest = block
            .iter()
            .fold(sum.abs(), |largest, term| largest.max(term.abs()));
        let grid = ulp(largest) / 2f64.powi(spare);
        let exact: f64 = block
            .iter()
            .chain([&sum])
            .map(|term| cut(term / grid) * grid)
            .sum();
        cut(exact / ulp(exact)) * ulp(exact)
    })
}
