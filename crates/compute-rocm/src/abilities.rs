//! What each generation of AMD's cards can do. HIP has no attribute for any of it.

use compute_gpu::abilities::{Abilities, TileUnit};

/// `processor` is a name such as `gfx90a`. One that is not listed gets what every card has.
pub(crate) fn of(processor: &str) -> Abilities {
    use TileUnit::{Dot, Fma, Mfma, MfmaF32, Wmma, WmmaRdna4};
    // The last character is the model within a generation.
    let generation = &processor[..processor.floor_char_boundary(processor.len().saturating_sub(1))];
    let (f16_tiles, bf16_tiles) = match (generation, processor) {
        (_, "gfx908") => (Mfma, MfmaF32),
        // Its 16-bit MFMA flushes subnormals, and in f16 those are numbers that weights have.
        (_, "gfx90a") => (MfmaF32, Mfma),
        ("gfx94" | "gfx95", _) => (Mfma, Mfma),
        (_, "gfx906") | ("gfx103", _) => (Dot, Fma),
        ("gfx110" | "gfx115", _) => (Wmma, Wmma),
        ("gfx120", _) => (WmmaRdna4, WmmaRdna4),
        _ => (Fma, Fma),
    };
    // hipRTC builds for 64 lanes up to generation 9, which includes CDNA, and for 32 after it.
    let mut abilities = Abilities {
        f16_tiles,
        bf16_tiles,
        shared_memory: 64 << 10,
        ..Abilities::least(if processor.starts_with("gfx1") {
            32
        } else {
            64
        })
    };
    // Four SIMDs of 128 KiB, or more. On RDNA, HIP counts a pair of compute units as one.
    if processor == "gfx90a" || matches!(generation, "gfx94" | "gfx95") || abilities.wave_size == 32
    {
        abilities.unit_registers = 128 << 10;
    }
    if processor.starts_with("gfx12") {
        // rocBLAS is reported to be wrong past that.
        abilities.longest_blas_side = 1 << 19;
    }
    abilities
}
