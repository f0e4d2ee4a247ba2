//! Products that between them take every path. Sizes that choose a path by how well they fill a
//! card are scaled by its compute units.

use compute_core::op::{Activation, GeluForm, Matmul, Precision};
use compute_core::{DType, Device, TensorSpec};

use crate::trial::{Edit, Trial, dense, flipped, rounded, strided};

pub const GELU_ERF: Option<Activation> = Some(Activation::Gelu(GeluForm::Erf));
pub const GELU_TANH: Option<Activation> = Some(Activation::Gelu(GeluForm::Tanh));
const ACTIVATIONS: [Option<Activation>; 5] = [
    None,
    GELU_ERF,
    GELU_TANH,
    Some(Activation::Relu),
    Some(Activation::Silu),
];

/// The side of a square that gives each compute unit a tile of this side.
pub fn filling(device: &Device, tile: usize) -> usize {
    let units = device.info().gpu.as_ref().unwrap().compute_units as usize;
    ((units - 1).isqrt() + 1) * tile
}

fn check_all(device: &Device, trials: impl IntoIterator<Item = Trial>) {
    for trial in trials {
        trial.check(device);
    }
}

pub fn few_rows(device: &Device) {
    for &dtype in DType::FLOATS {
        for (m, k, n) in [
            (1, 264, 72),
            (1, 37, 29),
            (3, 64, 40),
            (8, 520, 24),
            (5, 33, 17),
        ] {
            let trial = Trial::new(dtype, m, k, n);
            check_all(
                device,
                trial.linear(GELU_TANH).scaled().in_both_layouts_of_b(),
            );
        }
        let few_columns = Trial::new(dtype, 90, 48, 4).linear(GELU_ERF);
        check_all(device, few_columns.in_both_layouts_of_b());
        Trial::new(dtype, 70, 24, 1).linear(None).check(device);
    }
}

/// With few results, k is cut into parts. Sums of small integers must be exact.
pub fn long_sums(device: &Device) {
    let integers: Edit = |a, b| {
        a.iter_mut()
            .chain(b)
            .for_each(|value| *value = value.round())
    };
    for (m, k, n) in [
        (1, 70_000, 1),
        (1, 40_000, 8),
        (4, 40_000, 8),
        (20, 3000, 20),
    ] {
        let trial = Trial::new(DType::F32, m, k, n).with(|trial| trial.edit = Some(integers));
        for trial in trial.in_both_layouts_of_b() {
            trial.check(device);
            trial
                .linear(GELU_ERF)
                .with(|trial| (trial.dtype, trial.bias) = (DType::BF16, Some(DType::F32)))
                .check(device);
        }
    }
}

pub fn every_tile(device: &Device) {
    for &dtype in DType::FLOATS {
        for (side, k) in [
            (filling(device, 128) - 4, 40),
            (60, 20),
            (filling(device, 64) - 3, 21),
            (30, 130),
        ] {
            let trial = Trial::new(dtype, side, k, side);
            trial.check(device);
            trial
                .with(|trial| (trial.a, trial.b) = (flipped(trial.a), flipped(trial.b)))
                .scaled()
                .check(device);
        }
    }
}

pub fn epilogues(device: &Device) {
    for &dtype in DType::FLOATS {
        for activation in ACTIVATIONS {
            Trial::new(dtype, 24, 16, 40)
                .linear(activation)
                .check(device);
            Trial::new(dtype, 13, 7, 21)
                .linear(activation)
                .scaled()
                .check(device);
        }
        let side = filling(device, 64);
        let large = Trial::new(dtype, side, 320, side).with(|trial| trial.b = flipped(trial.b));
        check_all(
            device,
            [
                large.linear(None),
                large.linear(GELU_TANH),
                large.linear(GELU_ERF).scaled(),
            ],
        );
        let linear = Trial::new(dtype, 24, 16, 40).linear(GELU_TANH);
        linear
            .with(|trial| trial.y = flipped(trial.y))
            .check(device);
        linear.with(|trial| trial.bias = None).check(device);
        if dtype.is_half() {
            linear
                .with(|trial| trial.bias = Some(DType::F32))
                .check(device);
        }
    }
}

pub fn odd_layouts(device: &Device) {
    for dtype in [DType::F32, DType::BF16] {
        for m in [1, 18] {
            let trial = Trial::new(dtype, m, 12, 20).linear(None).scaled();
            check_all(
                device,
                [
                    trial.with(|trial| trial.a = strided(1, &[m, 12], &[15, 1])),
                    trial.with(|trial| trial.a = strided(0, &[m, 12], &[1, 1])),
                    trial.with(|trial| trial.a = strided(11, &[m, 12], &[0, -1])),
                    trial.with(|trial| trial.b = strided(3, &[12, 20], &[45, 2])),
                    trial.with(|trial| trial.b = strided(220, &[12, 20], &[-20, 1])),
                    trial.with(|trial| trial.b = strided(0, &[12, 20], &[1, 0])),
                    trial.with(|trial| trial.y = strided(5, &[m, 20], &[23, 1])),
                    trial.with(|trial| trial.y = strided(38, &[m, 20], &[41, -2])),
                ],
            );
        }
    }
}

pub fn batches(device: &Device) {
    for dtype in [DType::F32, DType::F16] {
        let of = |a: &[usize], b: &[usize]| Trial::of(dtype, dense(a), dense(b));
        let backwards = of(&[3, 10, 8], &[3, 8, 12])
            .with(|trial| trial.a = strided(160, &[3, 10, 8], &[-80, 8, 1]));
        let trials = [
            of(&[3, 10, 8], &[3, 8, 12]),
            of(&[2, 3, 10, 8], &[8, 12]),
            of(&[5, 1, 8], &[8, 16]),
            of(&[10, 8], &[3, 8, 12]),
            of(&[10, 8], &[12, 8, 1]),
            of(&[2, 1, 2, 1, 2, 1, 9, 4], &[3, 1, 2, 1, 2, 4, 9]),
            backwards,
        ];
        for trial in trials {
            check_all(device, [trial.linear(GELU_ERF), trial]);
        }
        // Two batch axes, and enough work for a BLAS call at each position of the shorter.
        let side = filling(device, 64);
        of(&[2, 1, side, 48], &[3, 48, side])
            .linear(GELU_ERF)
            .check(device);
    }
}

/// Heads are column slices of one projection, and write into column slices of the next one's input.
pub fn attention(device: &Device) {
    let (batch, heads, keys, width) = (2, 3, 40, 16);
    let model = (heads * width) as isize;
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        for queries in [1, keys] {
            let head = |slice: usize, rows: usize| {
                let strides = [keys as isize * 3 * model, width as isize, 3 * model, 1];
                strided(
                    slice * model as usize,
                    &[batch, heads, rows, width],
                    &strides,
                )
            };
            Trial::of(
                dtype,
                head(0, queries),
                head(1, keys).transpose(2, 3).unwrap(),
            )
            .check(device);
            let merged = dense(&[batch, queries, heads, width])
                .transpose(1, 2)
                .unwrap();
            Trial::of(dtype, dense(&[batch, heads, queries, keys]), head(2, keys))
                .with(|trial| trial.y = merged)
                .check(device);
        }
    }
}

pub fn split_trial(device: &Device) -> Trial {
    let side = filling(device, 128);
    Trial::new(DType::F32, side + 3, 771, side + 6).with(|trial| trial.precision = Precision::Split)
}

pub fn split_precision(device: &Device) {
    let trial = split_trial(device);
    // The contract is loose at this k. Leaving out any of the six terms would give 2e-6 or more.
    let [split, full] =
        [device, &compute_cpu::device().unwrap()].map(|on| trial.result(on).unwrap());
    let squares = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|value| f64::from(value).powi(2)).sum::<f64>()
    };
    let difference = squares(&mut split.iter().zip(&full).map(|(split, full)| split - full));
    let error = (difference / squares(&mut full.into_iter())).sqrt();
    assert!(error < 1e-6, "{error}");
    let flipped = trial.with(|trial| (trial.a, trial.b) = (flipped(trial.a), flipped(trial.b)));
    flipped.linear(GELU_ERF).scaled().check(device);
}

pub fn split_extremes(device: &Device) {
    let extremes: Edit = |a, b| {
        let n = b.len() / 771;
        let mut rows = a.chunks_mut(771);
        rows.next().unwrap()[5] = f64::INFINITY;
        rows.next().unwrap()[770] = f64::NAN;
        rows.next()
            .unwrap()
            .iter_mut()
            .for_each(|value| *value *= 1e-36);
        let largest = rows.next().unwrap();
        largest.fill(0.0);
        largest[7] = f32::MAX.into();
        b[7 * n..8 * n].iter_mut().for_each(|value| *value /= 8.0);
        b[5 * n] = 0.0;
        b[9 * n - 1] = f64::NEG_INFINITY;
        b.iter_mut()
            .skip(1)
            .step_by(n)
            .take(7)
            .for_each(|value| *value *= 1e30);
    };
    split_trial(device)
        .with(|trial| (trial.edit, trial.alpha) = (Some(extremes), 0.5))
        .check(device);
}

pub fn reduced_precision_only_on_request(device: &Device) {
    let side = filling(device, 128);
    let trial = Trial::new(DType::F32, side, 32, side);
    check_all(
        device,
        [
            trial.linear(None),
            trial.with(|trial| trial.precision = Precision::Tf32),
            trial,
        ],
    );
}

/// A kernel may start before the one ahead has ended, but must still see all that it wrote.
pub fn chains(device: &Device) {
    const STEPS: usize = 12;
    let (cpu, n) = (compute_cpu::device().unwrap(), filling(device, 32));
    let shift: Vec<f64> = (0..n * n)
        .map(|at| f64::from(at % n == (at / n + 1) % n))
        .collect();
    for dtype in [DType::F32, DType::BF16] {
        let bytes = |values: &[f64]| rounded(&cpu, values, dtype).unwrap();
        let b = device.upload(&bytes(&shift)).unwrap();
        let ones = device.upload(&bytes(&vec![1.0; n])).unwrap();
        for m in [1, 8, 32] {
            let after = |steps: usize| {
                let value = |at: usize| ((at % n + n - steps) % n % 97 + at / n + steps) as f64;
                bytes(&(0..m * n).map(value).collect::<Vec<_>>())
            };
            let spec = |shape: &[usize]| TensorSpec::contiguous(dtype, shape).unwrap();
            let matmul = Matmul::new(spec(&[m, n]), spec(&[n, n]), spec(&[m, n])).unwrap();
            let op = matmul.with_bias(spec(&[n])).unwrap().into();
            let x = [(); 2].map(|()| device.upload(&after(0)).unwrap());
            let step =
                |step: usize| device.run(&op, &[&x[step % 2], &b, &ones], &[&x[1 - step % 2]]);
            let (graph, ()) = device.record(|| (0..STEPS).try_for_each(step)).unwrap();
            graph.replay().unwrap();
            assert!(
                x[0].to_vec::<u8>().unwrap() == after(2 * STEPS),
                "{dtype}, {m} rows"
            );
        }
    }
}
