//! Faults that only heavy use shows: in memory, in long sums, and after `fork`.
//!
//! On a GPU: `COMPUTE_DEVICE=rocm:0 cargo test -p trap-tests --test heavy_use -- --ignored hardware::`.
#![cfg(target_os = "linux")]

mod fork;
mod heap;
mod memory;
mod sums;

use std::sync::{Mutex, PoisonError};

use compute_dispatch::{Device, Result};

/// One at a time, since a device's cap and the heap's counts belong to the whole process.
fn alone(name: &str, trap: fn(&Device) -> Result<()>) {
    static RUNNING: Mutex<()> = Mutex::new(());
    let _running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    let device = compute_dispatch::device(name).unwrap();
    _ = device.set_memory_cap(None);
    device.trim().unwrap();
    trap(&device).unwrap();
}

fn card(architecture: &str, trap: fn(&Device) -> Result<()>) {
    let simulator = hip_sim::Simulator::new().devices(architecture);
    simulator.memory_mib(512).run(|| alone("rocm:0", trap));
}

macro_rules! traps {
    ($run:expr; $($(#[$attribute:meta])* $group:ident::$name:ident),* $(,)?) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            $run(crate::$group::$name);
        }
    )*};
}

/// The traps of every backend that keeps a pool. The second attribute goes on the largest ones.
macro_rules! pooled {
    ($run:expr; [$(#[$usual:meta])?], [$(#[$large:meta])?]) => {
        traps!($run;
            $(#[$usual])? memory::a_long_half_row_outgrows_the_cap,
            $(#[$usual])? memory::a_cap_below_what_is_in_use_is_accepted,
            $(#[$usual])? memory::a_growing_kv_cache_fills_the_cache,
            $(#[$usual])? memory::threads_that_tile_starve_each_other,
            $(#[$usual])? sums::a_long_reduction_drifts,
            $(#[$usual])? sums::a_long_product_of_one_row_drifts,
            $(#[$large])? sums::a_long_product_of_ones_stalls,
            $(#[$large])? sums::a_long_reduction_of_many_rows_drifts,
            $(#[$usual])? fork::a_forked_child_hangs,
        );
    };
}

mod cpu {
    pooled!(|trap| crate::alone("cpu", trap); [], []);
    traps!(|trap| crate::alone("cpu", trap);
        memory::scratch_grows_with_a_row,
        memory::a_busy_pool_leaks,
        #[ignore = "slow"] memory::a_busy_pool_leaks_over_a_million_ops,
        sums::few_rows_are_less_accurate_than_many,
        sums::long_sums_of_f64_drift,
    );
}

mod reference {
    traps!(|trap| crate::alone("reference", trap);
        sums::a_long_reduction_drifts,
        #[ignore = "slow"] sums::a_long_product_of_one_row_drifts,
    );
}

mod simulated_wave64 {
    pooled!(|trap| crate::card("gfx90a", trap); [], [#[ignore = "slow"]]);
}

mod simulated_wave32 {
    pooled!(|trap| crate::card("gfx1201", trap); [], [#[ignore = "slow"]]);
}

mod hardware {
    fn named() -> String {
        std::env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names a device")
    }
    pooled!(|trap| crate::alone(&named(), trap); [#[ignore = "needs a GPU"]], [#[ignore = "needs a GPU"]]);
}
