//! What each compute capability can do.

use compute_gpu::abilities::{Abilities, TileUnit};

/// `capability` is ten times the major number, plus the minor.
pub(crate) fn of(capability: i32) -> Abilities {
    let unit = if capability >= 80 {
        TileUnit::Mma
    } else {
        TileUnit::Fma
    };
    let shared_kib = match capability {
        90 | 100 | 103 => 227,
        80 | 87 => 163,
        86.. => 99,
        70 | 72 => 96,
        75 => 64,
        _ => 48,
    };
    Abilities {
        f16_tiles: unit,
        bf16_tiles: unit,
        shared_memory: shared_kib << 10,
        thread_registers: 64,
        prefetches: capability >= 90,
        starts_early: capability >= 90,
        ..Abilities::least(32)
    }
}
