//! Every way in which a GPU runs a matmul: on the simulator, and on a card when asked.
//!
//! `COMPUTE_DEVICE=cuda:0 cargo test -p trap-tests --test matmul_paths -- --ignored` runs them on
//! a card; with `COMPUTE_BLAS=own` too, on our kernels alone.

mod paths;
mod tiles;
mod trial;

use compute_core::{DType, Device};
use hip_sim::Simulator;
use trial::{Trial, dense};

fn simulated() -> Device {
    compute_rocm::device(0).unwrap()
}

fn card() -> Device {
    let name = std::env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names the card");
    match name
        .split_once(':')
        .map(|(vendor, ordinal)| (vendor, ordinal.parse()))
    {
        Some(("cuda", Ok(ordinal))) => compute_cuda::device(ordinal).unwrap(),
        Some(("rocm", Ok(ordinal))) => compute_rocm::device(ordinal).unwrap(),
        _ => panic!("COMPUTE_DEVICE is {name}, not cuda:N or rocm:N"),
    }
}

macro_rules! on_every_gpu {
    ($($path:ident),*) => {$(
        mod $path {
            use super::*;

            #[test]
            fn with_rocblas_at_wave_64() {
                Simulator::new().devices("gfx90a").run(|| paths::$path(&simulated()));
            }

            #[test]
            fn without_rocblas_at_wave_32() {
                Simulator::new().devices("gfx1100").without_rocblas().run(|| paths::$path(&simulated()));
            }

            #[test]
            #[ignore = "needs the GPU that COMPUTE_DEVICE names"]
            fn on_a_card() {
                paths::$path(&card());
            }
        }
    )*};
}

on_every_gpu!(
    few_rows,
    long_sums,
    every_tile,
    epilogues,
    odd_layouts,
    batches,
    attention,
    chains,
    split_precision,
    split_extremes,
    reduced_precision_only_on_request
);

/// The GEMMs and the launches in one run of a trial.
fn cost_of(trial: &Trial) -> (u64, u64) {
    let count = || {
        let gemms = hip_sim::calls("rocblas_gemm_strided_batched_ex");
        (gemms, hip_sim::calls("hipModuleLaunchKernel"))
    };
    let before = count();
    trial.check(&simulated());
    let after = count();
    ((after.0 - before.0) / 2, (after.1 - before.1) / 2)
}

#[test]
fn operands_reach_rocblas_as_they_are() {
    Simulator::new().devices("gfx90a").run(|| {
        let of = |a: &[usize], b: &[usize]| Trial::of(DType::BF16, dense(a), dense(b));
        for trial in of(&[40, 32], &[3, 32, 48]).in_both_layouts_of_b() {
            assert_eq!(cost_of(&trial), (1, 0));
            assert_eq!(cost_of(&trial.linear(paths::GELU_TANH)), (0, 1));
        }
        let large = of(&[400, 160], &[160, 400]).linear(paths::GELU_TANH);
        assert_eq!(cost_of(&large), (1, 1));
        assert_eq!(cost_of(&large.with(|trial| trial.widening = true)), (1, 1));
        assert_eq!(cost_of(&of(&[2, 3, 40, 32], &[32, 48])), (1, 0));
        assert_eq!(
            cost_of(&of(&[8, 1, 32], &[32, 48]).linear(paths::GELU_ERF)),
            (0, 1)
        );
        assert_eq!(cost_of(&of(&[1, 64], &[64, 1025])), (1, 0));
        assert_eq!(cost_of(&paths::split_trial(&simulated())), (7, 8));
    });
}

#[test]
fn long_sides_are_cut_only_where_rocblas_gets_them_wrong() {
    let long = (1 << 19) + 5;
    for (architecture, gemms) in [("gfx1201", 2), ("gfx1100", 1)] {
        Simulator::new().devices(architecture).run(|| {
            assert_eq!(cost_of(&Trial::new(DType::F32, long, 1, 9)), (gemms, 0));
        });
    }
}

#[test]
fn unrounded_results_take_bounded_memory() {
    Simulator::new().devices("gfx1100").run(|| {
        let tall = Trial::new(DType::BF16, 1100, 2, 720);
        let batched = Trial::of(DType::F16, dense(&[3, 520, 2]), dense(&[3, 2, 520]));
        assert_eq!(cost_of(&tall.linear(None).scaled()), (2, 2));
        assert_eq!(cost_of(&batched.linear(None)), (2, 2));
    });
}
