//! The f16 and bf16 GEMM on the tile layer, with each generation's own instructions.

use compute_core::{DType, Device};
use hip_sim::Simulator;

use crate::paths::GELU_ERF;
use crate::trial::{Trial, flipped};

const HALVES: [DType; 2] = [DType::F16, DType::BF16];

/// Sizes that give each compute unit one block of `rows` x `columns`, the last ones cut short.
fn one_block_each(device: &Device, [rows, columns]: [usize; 2]) -> (usize, usize) {
    let units = device.info().gpu.as_ref().unwrap().compute_units as usize;
    let divides = |down: &usize| units.is_multiple_of(*down);
    let most = if rows <= 32 { 1 } else { units.isqrt() };
    let down = (1..=most).rfind(divides).unwrap();
    (rows * down - 8, columns * (units / down) - 8)
}

/// k goes round the ring of panels, and ends inside one.
fn block_trial(device: &Device, index: usize, block: [usize; 2]) -> Trial {
    let (m, n) = one_block_each(device, block);
    let k = if block[1] <= 32 { 1160 } else { 328 };
    Trial::new(HALVES[index % 2], m, k, n)
}

fn every_shape(device: &Device) {
    let heights = [48, 64, 80, 96, 112, 128].map(|rows| [rows, 128]);
    let others = [[16, 16], [16, 32], [32, 32], [64, 32], [64, 64], [128, 256]];
    std::thread::scope(|scope| {
        for (index, block) in heights.into_iter().chain(others).enumerate() {
            let trial = block_trial(device, index, block);
            let both_flipped = trial.with(|it| (it.a, it.b) = (flipped(it.a), flipped(it.b)));
            let [k_by_n, n_by_k] = trial.in_both_layouts_of_b();
            for trial in [k_by_n, n_by_k.linear(GELU_ERF).scaled(), both_flipped] {
                scope.spawn(move || trial.check(device));
            }
        }
    });
}

/// Few rows and many, each layout of each operand, and odd sizes.
fn a_few_shapes(device: &Device) {
    let [few, many] =
        [(0, [16, 32]), (1, [128, 128])].map(|(i, block)| block_trial(device, i, block));
    few.linear(GELU_ERF).scaled().check(device);
    many.with(|it| it.b = flipped(it.b)).check(device);
    let odd = Trial::new(DType::F16, 37, 75, 67);
    odd.with(|it| (it.a, it.b) = (flipped(it.a), flipped(it.b)))
        .check(device);
    let long = Trial::new(DType::BF16, 24, 8200, 24);
    long.with(|it| it.widening = true)
        .linear(GELU_ERF)
        .check(device);
}

/// Each product has one term, so any element that meets the wrong one shows.
fn identity_times_distinct_numbers(dtype: DType, identity_first: bool) -> Trial {
    fn fill(identity: &mut [f64], numbers: &mut [f64]) {
        for at in 0..256 {
            (identity[at], numbers[at]) = (f64::from(at % 17 == 0), at as f64);
        }
    }
    Trial::new(dtype, 16, 16, 16).with(|trial| {
        trial.widening = true;
        trial.edit = Some(if identity_first {
            fill
        } else {
            |a, b| fill(b, a)
        });
    })
}

fn matrix_lanes_differ_by_generation(device: &Device) {
    let numbers: Vec<f32> = (0..=255_u8).map(f32::from).collect();
    for identity_first in [true, false] {
        let trial = identity_times_distinct_numbers(DType::F16, identity_first);
        assert_eq!(trial.result(device).unwrap(), numbers);
    }
}

fn matrix_units_flush_subnormals(device: &Device) {
    let trial = Trial::new(DType::F16, 16, 64, 16).with(|trial| {
        trial.widening = true;
        trial.edit = Some(|a, b| {
            a.fill((-20.0_f64).exp2());
            b.fill(1024.0);
        });
    });
    assert_eq!(trial.result(device).unwrap(), [0.0625; 256]);
}

fn on_own_kernels(card: &str) -> Simulator {
    Simulator::new().devices(card).without_rocblas()
}

macro_rules! generations {
    ($($card:ident: $right:literal => $wrong:literal,)*) => {$(
        mod $card {
            use super::*;

            #[test]
            fn multiplies_on_the_tile_layer() {
                on_own_kernels(stringify!($card)).run(|| {
                    a_few_shapes(&crate::simulated());
                    matrix_lanes_differ_by_generation(&crate::simulated());
                    matrix_units_flush_subnormals(&crate::simulated());
                });
            }

            #[test]
            #[ignore = "slow"]
            fn in_every_shape() {
                on_own_kernels(stringify!($card)).run(|| every_shape(&crate::simulated()));
            }

            #[test]
            fn shows_a_planted_wrong_layout() {
                let rewrite = concat!($right, "=>", $wrong);
                on_own_kernels(stringify!($card)).env("HIP_SIM_REWRITE", rewrite).run(|| {
                    let trial = identity_times_distinct_numbers(DType::BF16, true);
                    assert!(trial.verdict(&crate::simulated()).is_err());
                });
            }
        }
    )*};
}

// Each takes its sums for other columns than they are: RDNA 3 and 4 for those of each other.
generations! {
    gfx90a: "? 2 * i : i;" => "? 2 * i : 3 - i;",
    gfx942: "? 2 * i : i;" => "? 2 * i : 3 - i;",
    gfx1030: "i % lane_lines<RIGHT> * ROW_LANES" => "(i ^ 1) % lane_lines<RIGHT> * ROW_LANES",
    gfx1100: "UNIT == WMMA_UNIT ? 1 : LANE_SUMS) + sum_step(i)" => "8) + i",
    gfx1201: "UNIT == WMMA_UNIT ? 1 : LANE_SUMS) + sum_step(i)" => "1) + 2 * i",
}

#[test]
#[ignore = "needs the GPU that COMPUTE_DEVICE names"]
fn on_a_card() {
    let device = crate::card();
    every_shape(&device);
    a_few_shapes(&device);
    matrix_lanes_differ_by_generation(&device);
    matrix_units_flush_subnormals(&device);
}
