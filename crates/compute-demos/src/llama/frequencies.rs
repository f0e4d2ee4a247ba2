//! How far RoPE turns each pair of a head from one position to the next, in radians.

use std::f64::consts::TAU;

use anyhow::Result;
use serde_json::json;

use crate::settings::Settings;

/// The base of a model that names none.
pub const DEFAULT_BASE: f64 = 10_000.0;

/// The frequencies of a head of `size` elements, with no scaling.
pub fn unscaled(base: f64, size: usize) -> impl Iterator<Item = f64> {
    (0..size / 2).map(move |pair| base.powf(-2.0 * pair as f64 / size as f64))
}

/// The frequencies that a `config.json` asks for.
pub fn read(config: &Settings, size: usize) -> Result<Vec<f64>> {
    // transformers 5 has renamed the section, and moved the base into it.
    let rope = config.section("rope_scaling")?;
    let rope = rope
        .or(config.section("rope_parameters")?)
        .unwrap_or_default();
    for settings in [config, &rope] {
        settings.refuse_changes(&json!({"partial_rotary_factor": 1, "rope_interleaved": false}))?;
    }
    let base = rope.positive_or(
        "rope_theta",
        config.positive_or("rope_theta", DEFAULT_BASE)?,
    )?;
    let plain = unscaled(base, size);
    let key = match rope.get::<String>("rope_type")? {
        Some(_) => "rope_type",
        None => "type",
    };
    match rope.get::<String>(key)?.as_deref() {
        None => {
            rope.refuse_others(&["rope_theta", "partial_rotary_factor"])?;
            Ok(plain.collect())
        }
        Some("default") => Ok(plain.collect()),
        Some("linear") => {
            let factor = rope.positive("factor")?;
            Ok(plain.map(|frequency| frequency / factor).collect())
        }
        Some("llama3") => slow_down_long_waves(&rope, plain),
        Some(_) => rope.refuse(key),
    }
}

/// Llama 3's scaling. A pair that turns few times in the original context is slowed by `factor`,
/// one that turns often is kept, and those between are blended.
fn slow_down_long_waves(rope: &Settings, plain: impl Iterator<Item = f64>) -> Result<Vec<f64>> {
    let factor = rope.positive("factor")?;
    let context = rope.positive("original_max_position_embeddings")?;
    let (few, often) = (
        rope.positive("low_freq_factor")?,
        rope.positive("high_freq_factor")?,
    );
    if often < few {
        return rope.refuse("high_freq_factor");
    }
    let scale = |frequency: f64| {
        let turns = frequency * context / TAU;
        let kept = ((turns - few) / (often - few)).clamp(0.0, 1.0);
        frequency * (kept + (1.0 - kept) / factor)
    };
    Ok(plain.map(scale).collect())
}
