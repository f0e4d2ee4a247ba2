//! The tight test passes every honest way to add, on any data, and fails what the worst case hides.

use compute_conformance::{Accuracy, CaseFile, Failure, Standard, Suite};
use compute_core::DType::{self, BF16, F16, F32};
use compute_core::Op;

use crate::adders::{Adder, ROUNDING, TRUNCATING, fused};
use crate::broken;
use crate::outside::{Tensor, draw, file, normal, product, round, tf32, uniform};

/// A name, and the value that a seed gives an index, of so many.
type Data = (&'static str, fn(u64, usize, usize) -> f64);

const NORMAL: Data = ("normal", |seed, index, _| normal(seed, index));
const POSITIVE: Data = ("positive", |seed, index, _| uniform(seed, index));
const DATA: &[Data] = &[
    NORMAL,
    POSITIVE,
    ("constant", |seed, _, _| uniform(seed, 0)),
    ("nearly constant", |seed, index, _| {
        uniform(seed, 0) + 1e-4 * normal(seed, index)
    }),
    ("three values", |seed, index, _| {
        uniform(seed, (3.0 * uniform(!seed, index)) as usize)
    }),
    ("two values in turn", |seed, index, _| {
        normal(seed, index % 2)
    }),
    ("a period of 24", |seed, index, _| uniform(seed, index % 24)),
    ("signs in step with 64 lanes", |seed, index, _| {
        uniform(seed, 0) - 0.9 * (index / 32 % 2) as f64
    }),
    ("up, then down", |seed, index, count| {
        uniform(seed, index) - (2 * index / count) as f64
    }),
    ("counting", |seed, index, _| {
        (index + seed as usize) as f64 / 1024.0
    }),
    ("evenly spaced", |seed, index, count| {
        uniform(seed, 0) * index as f64 / count as f64
    }),
    ("one fraction", |seed, index, _| {
        (200.0 * uniform(seed, index)).floor() + uniform(!seed, 0)
    }),
    ("one large term first", |seed, index, _| {
        if index == 0 {
            128.1
        } else {
            1e-4 * uniform(seed, index)
        }
    }),
    ("all exponents", |seed, index, _| {
        (-30.0 * uniform(seed, index)).exp2()
    }),
    ("falling", |seed, index, _| {
        uniform(seed, 0) / (1 + index) as f64
    }),
    ("mostly zero", |seed, index, _| {
        (normal(seed, index) - 2.0).max(0.0)
    }),
];

fn judge(op: &str, tensors: &[Tensor<'_>], standard: Standard) -> Result<Accuracy, Failure> {
    let file = CaseFile::from_bytes(&file(&[("op", op)], tensors)).unwrap();
    file.judge_by(standard).unwrap()
}

/// `a` is [m, k] and `b` is [k, n].
struct Factors {
    dtype: DType,
    k: usize,
    a: Vec<f64>,
    b: Vec<f64>,
}

impl Factors {
    fn new(dtype: DType, [m, k, n]: [usize; 3], (_, data): Data, seed: u64) -> Self {
        let a = draw(m * k, dtype, |index| {
            data(seed + (index / k) as u64, index % k, k)
        });
        let b = draw(k * n, dtype, |index| {
            data(seed + 99 + (index % n) as u64, index / n, k)
        });
        Self { dtype, k, a, b }
    }

    fn product(&self, sum: impl Fn(&[f64]) -> f64) -> Vec<f64> {
        product(&self.a, &self.b, self.k, sum)
    }

    fn of_rounded(&self, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let [a, b] = [&self.a, &self.b]
            .map(|values| values.iter().map(|&value| round(value)).collect::<Vec<_>>());
        product(&a, &b, self.k, fused)
    }

    fn judge(&self, precision: &str, result: DType, y: &[f64]) -> Result<Accuracy, Failure> {
        let (m, k, n) = (self.a.len() / self.k, self.k, self.b.len() / self.k);
        let op = format!(r#"{{"op":"matmul","precision":"{precision}"}}"#);
        let tensors: &[Tensor<'_>] = &[
            ("a", self.dtype, &[m, k], &self.a),
            ("b", self.dtype, &[k, n], &self.b),
            ("y", result, &[m, n], y),
        ];
        judge(&op, tensors, Standard::Tight)
    }
}

/// Runs every honest adder on every kind of data, and gives the nearest that any came to its limit.
fn nearest_honest_share(lengths: &[usize], seeds: u64) -> f64 {
    let mut nearest = 0f64;
    for (&data, &k) in DATA
        .iter()
        .flat_map(|data| lengths.iter().map(move |k| (data, k)))
    {
        let mut worst = (0.0, String::new());
        let mut note = |what: &str, verdict: Result<Accuracy, Failure>| {
            let accuracy =
                verdict.unwrap_or_else(|failure| panic!("{what} on {}: {failure}", data.0));
            if accuracy.tight_share() > Some(worst.0) {
                worst = (accuracy.tight_share().unwrap(), what.into());
            }
        };
        for seed in 0..seeds {
            // Each adder has a copy of the same rows, so that one verdict serves all.
            let mut products =
                |what: &str, adders: &[Adder], dtype, precision, result, cut: fn(f64) -> f64| {
                    let mut factors = Factors::new(dtype, [1, k, 1], data, seed);
                    let terms: Vec<f64> = factors
                        .a
                        .iter()
                        .zip(&factors.b)
                        .map(|(&a, &b)| cut(a) * cut(b))
                        .collect();
                    let y: Vec<f64> = adders.iter().map(|(_, sum)| sum(&terms)).collect();
                    factors.a = factors.a.repeat(adders.len());
                    note(what, factors.judge(precision, result, &y));
                };
            products("f32 products", ROUNDING, F32, "full", F32, |value| value);
            products("f16 units", TRUNCATING, F16, "full", F32, |value| value);
            products("bf16 units", TRUNCATING, BF16, "full", F32, |value| value);
            products("split", TRUNCATING, F32, "split", F32, |value| value);
            products("TF32 units", TRUNCATING, F32, "tf32", F32, tf32);
            products("truncated TF32", TRUNCATING, F32, "tf32", F32, |value| {
                f32::from_bits((value as f32).to_bits() & !0x1fff).into()
            });
            for (op, dtype, scale) in [
                ("sum", F32, 1.0),
                ("mean", F32, 1.0 / k as f64),
                ("sum", BF16, 1.0),
            ] {
                let x = draw(k, dtype, |index| data.1(seed, index, k));
                let y: Vec<f64> = ROUNDING
                    .iter()
                    .map(|(_, sum)| sum(&x) * round(scale, F32))
                    .collect();
                let tensors: &[Tensor<'_>] = &[
                    ("x", dtype, &[y.len(), k], &x.repeat(y.len())),
                    ("y", F32, &[y.len()], &y),
                ];
                note(
                    op,
                    judge(&format!(r#"{{"op":"{op}"}}"#), tensors, Standard::Tight),
                );
            }
        }
        println!("{:.3} for {} of {k} terms, {}", worst.0, worst.1, data.0);
        nearest = nearest.max(worst.0);
    }
    nearest
}

#[test]
fn honest_sums_pass_with_room_to_spare() {
    let nearest = nearest_honest_share(&[64, 1000, 8192], 2);
    assert!(0.1 < nearest && nearest < 0.9, "{nearest}");
}

#[test]
#[ignore = "takes minutes"]
fn honest_sums_of_every_length_pass() {
    assert!(nearest_honest_share(&[64, 100, 257, 1024], 100) < 1.0);
    assert!(nearest_honest_share(&[4096, 20_000, 65_536], 4) < 1.0);
}

#[test]
fn a_16_bit_result_may_be_rounded_to_nearest_or_toward_zero_but_not_shifted() {
    let factors = Factors::new(BF16, [12, 8192, 12], POSITIVE, 1);
    let cut = |sum: f64| f32::from_bits((sum as f32).to_bits() & !0xffff).into();
    for (name, sum) in TRUNCATING {
        factors
            .judge("full", BF16, &factors.product(sum))
            .expect(name);
        factors
            .judge("full", BF16, &factors.product(|terms| cut(sum(terms))))
            .expect(name);
    }
    // It is a quarter of an ULP or so, which leaves every element within its bound.
    let short = factors.product(|terms| fused(&terms[..terms.len() - 10]));
    let failure = factors.judge("full", BF16, &short).unwrap_err().to_string();
    assert!(failure.contains("too small as a whole"), "{failure}");
}

#[test]
fn bad_sums_fail_at_every_length() {
    for (data, k) in [NORMAL, POSITIVE]
        .into_iter()
        .flat_map(|data| [(data, 1024), (data, 65_536)])
    {
        let factors = Factors::new(F32, [3, k, 3], data, 7);
        let narrow = |dtype| {
            move |terms: &[f64]| {
                terms
                    .chunks(16)
                    .fold(0.0, |sum, block| round(sum + fused(block), dtype))
            }
        };
        let mut results = vec![
            ("zeros", factors.product(|_| 0.0)),
            (
                "lost terms",
                factors.product(|terms| fused(&terms[..k - 32])),
            ),
            ("an f16 accumulator", factors.product(narrow(F16))),
            ("a bf16 accumulator", factors.product(narrow(BF16))),
        ];
        if data.0 == NORMAL.0 {
            results.push(("TF32", factors.of_rounded(tf32)));
            results.push((
                "bf16 inputs",
                factors.of_rounded(|value| round(value, BF16)),
            ));
        }
        for (fault, y) in results {
            assert!(
                factors.judge("full", F32, &y).is_err(),
                "{fault}, k = {k}, {}",
                data.0
            );
        }
    }
}

#[test]
fn a_verdict_says_when_its_bound_is_too_wide() {
    let x = draw(1 << 16, F32, |index| normal(3, index));
    let tensors: &[Tensor<'_>] = &[("x", F32, &[x.len()], &x), ("y", F32, &[], &[fused(&x)])];
    let [loose, tight] = [Standard::WorstCase, Standard::Tight]
        .map(|standard| judge(r#"{"op":"sum"}"#, tensors, standard).unwrap());
    assert!(
        loose.is_bound_too_wide() && loose.to_string().contains("too wide"),
        "{loose}"
    );
    assert!(
        !tight.is_bound_too_wide() && !tight.to_string().contains("too wide"),
        "{tight}"
    );
}

#[test]
fn the_generators_reach_sums_on_which_the_tight_test_sees_a_fault() {
    let device = broken::device(|kernel| match kernel.op {
        Op::Matmul(op) if op.k() > 10_000 => {
            let (k, a) = (op.k(), kernel.get("a").into_iter().enumerate());
            let lose = |(index, a): (usize, f64)| {
                if index % k < 2 && a.fract() != 0.0 {
                    0.0
                } else {
                    a
                }
            };
            kernel.substitute("a", a.map(lose))?;
            kernel.run()
        }
        Op::Reduce(op) if op.x().layout().split_last_axis().1 > 1000 => {
            let keep = |x: f64| {
                if x.abs() < 1.0 && x.abs() > 0.0 {
                    x * (1.0 - 5e-5)
                } else {
                    x
                }
            };
            kernel.substitute("x", kernel.get("x").into_iter().map(keep))?;
            kernel.run()
        }
        _ => kernel.run(),
    });
    for op in ["matmul", "sum"] {
        let suite = Suite::new().ops([op]).dtypes([F32]);
        let report = suite.standard(Standard::Tight).run(&device).unwrap();
        let failure = report.failures().next().expect(op).to_string();
        assert!(failure.contains("rounding errors add up to"), "{failure}");
    }
}
