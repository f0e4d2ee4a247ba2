//! Every trap on every backend.
//!
//! On a GPU: `COMPUTE_DEVICE=rocm:0 cargo test -p trap-tests -- --ignored hardware::`.

use compute_core::{Device, Result};

type Trap = fn(&Device) -> Result<()>;

fn on(device: &str, trap: Trap) {
    trap(&compute_dispatch::device(device).unwrap()).unwrap();
}

fn simulated(card: &str, wave_size: u32, trap: Trap) {
    let simulator = hip_sim::Simulator::new().devices(card).memory_mib(20 << 10);
    simulator.run(|| {
        let device = compute_dispatch::device("rocm:0").unwrap();
        assert_eq!(device.info().gpu.as_ref().unwrap().wave_size, wave_size);
        trap(&device).unwrap();
    });
}

fn named_hardware(trap: Trap) {
    on(
        &std::env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names a device"),
        trap,
    );
}

macro_rules! tests {
    ($run:expr, $(#[$attribute:meta])* $group:ident: $name:ident $($rest:ident)*) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            $run(trap_tests::$group::$name);
        }
        tests!($run, $(#[$attribute])* $group: $($rest)*);
    };
    ($run:expr, $(#[$attribute:meta])* $group:ident:) => {};
}

/// The attributes go on the small traps, on the large ones, and on the one that needs 16 GiB.
macro_rules! backend {
    ($backend:ident, $run:expr, small $(#[$small:meta])?, large $(#[$large:meta])?, largest $(#[$largest:meta])?) => {
        mod $backend {
            use super::*;

            tests!($run, $(#[$small])? numerical:
                tanh_built_from_exp_overflows
                the_two_gelus_mixed_up
                infinity_turns_to_nan
                one_pass_variance_cancels
                f16_sum_of_squares_overflows
                eps_rounded_to_the_dtype
                fully_masked_row
                wave_size_assumed
                beta_zero_reads_the_output
                tf32_unasked
            );
            tests!($run, $(#[$small])? attention:
                kv_heads_tiled_not_grouped
                causal_mask_at_the_wrong_corner
                window_off_by_one
                unused_slots_leak
                finite_stand_in_for_negative_infinity
                masked_tile_poisons_the_merge
                running_sum_overflows_f16
                query_that_sees_no_key
                length_past_the_cache
            );
            tests!($run, $(#[$small])? positions:
                rope_angle_in_the_tensors_dtype
                rope_pairs_the_wrong_elements
                rope_position_past_the_tables
                padding_slot_wraps
            );
            tests!($run, $(#[$small])? quantized:
                a_format_differs_from_the_gguf_package
                block_unpacked_wrongly
                read_past_the_last_row
                activations_pass_through_f16
                rounded_activations_lose_a_nan_or_divide_by_zero
            );
            tests!($run, $(#[$small])? ranking:
                sort_wider_than_a_block
                infinities_tie_with_padding
                nan_and_negative_zero_have_no_order
                candidates_overflow_on_a_sorted_row
                top_k_of_a_whole_vocabulary
                top_p_cut_is_off_by_one
                token_of_probability_0_is_drawn
            );
            tests!($run, $(#[$small])? windows:
                weight_that_is_a_view
                groups_off_the_simd_width
                tiles_straddle_images
                window_of_pure_padding
                average_counts_the_overhang
            );
            tests!($run, $(#[$small])? arithmetic:
                scatter_add_stalls
                scatter_add_changes_from_run_to_run
                running_sum_stalls
                integer_division_traps
                large_angle_is_reduced_in_f32
            );
            tests!($run, $(#[$small])? layout:
                misaligned_vector_loads
                broadcast_batch
                row_stride_wider_than_the_row
                empty_inner_dimension
                grid_limits_the_batch
            );
            tests!($run, $(#[$small])? device:
                concurrent_updates_are_lost
                supports_disagrees_with_run
                f16_uniform_piles_up_at_the_largest_value
            );
            tests!($run, $(#[$small])? huge: vendor_gemm_wrong_on_tall_narrow_matrices);
            tests!($run, $(#[$large])? huge:
                grid_limits_the_rows
                offsets_wrap_between_distant_rows
                vendor_gemm_wrong_on_tall_matrices
            );
            tests!($run, $(#[$largest])? huge: offsets_wrap_at_2_to_the_31_or_32);
        }
    };
}

backend!(cpu, |trap| on("cpu", trap), small, large, largest #[ignore = "needs 16 GiB"]);
backend!(reference, |trap| on("reference", trap), small,
    large #[ignore = "slow"], largest #[ignore = "needs 48 GiB"]);
backend!(simulated_wave64, |trap| simulated("gfx90a", 64, trap), small,
    large #[ignore = "slow"], largest #[ignore = "needs 16 GiB and hours"]);
// This is the card whose rocBLAS gets tall matrices wrong.
backend!(simulated_wave32, |trap| simulated("gfx1201", 32, trap), small,
    large #[ignore = "slow"], largest #[ignore = "needs 16 GiB and hours"]);
backend!(hardware, named_hardware, small #[ignore = "needs a GPU"],
    large #[ignore = "needs a GPU"], largest #[ignore = "needs a GPU"]);
