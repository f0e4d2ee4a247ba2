//! Every edit to candle's own code. With none of our features on, they change nothing.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

/// Puts `before` in front of the one place where `anchor` stands in `file`.
struct Hook {
    file: &'static str,
    anchor: &'static str,
    before: &'static str,
}

/// `compute_fwd!` lets candle-nn follow candle-core, so that a feature of either is enough.
const MODULE: &str = r#"#[cfg(all(feature = "compute", feature = "cuda"))]
compile_error!("the features `rocm` and `nvidia` fill candle's CUDA slot, so they cannot be used with `cuda`");

#[cfg(all(feature = "compute", not(feature = "cuda")))]
pub mod compute;
#[cfg(all(feature = "compute", not(feature = "cuda")))]
pub use compute as cuda;

#[cfg(not(all(feature = "compute", not(feature = "cuda"))))]
#[doc(hidden)]
#[macro_export]
macro_rules! compute_fwd {
    ($($ignored:tt)*) => {};
}

"#;

const HOOKS: &[Hook] = &[
    Hook {
        file: "candle-core/src/lib.rs",
        anchor: "pub use cuda::{",
        before: MODULE,
    },
    Hook {
        file: "candle-core/src/lib.rs",
        anchor: "pub use dummy_cuda_backend as cuda;",
        before: "#[cfg(not(feature = \"compute\"))]\n",
    },
    Hook {
        file: "candle-core/src/quantized/mod.rs",
        anchor: "pub use super::dummy_cuda::*;",
        before: r#"#[cfg(feature = "compute")]
    pub use crate::compute::quantized::*;
    #[cfg(not(feature = "compute"))]
    "#,
    },
    Hook {
        file: "candle-core/src/utils.rs",
        anchor: "cfg!(feature = \"cuda\")",
        before: r#"#[cfg(all(feature = "compute", not(feature = "cuda")))]
    if crate::compute::is_available() {
        return true;
    }
    "#,
    },
];

/// Each custom op's file, the line that opens its `impl`, and what `compute_fwd!` gets.
const FUSED: &[(&str, &str, &str)] = &[
    (
        "candle-core/src/sort.rs",
        "CustomOp1 for ArgSort {",
        "arg_sort(x; asc)",
    ),
    (
        "candle-nn/src/ops.rs",
        "CustomOp1 for Sigmoid {",
        "sigmoid(x)",
    ),
    (
        "candle-nn/src/ops.rs",
        "CustomOp1 for SoftmaxLastDim {",
        "softmax(x)",
    ),
    (
        "candle-nn/src/ops.rs",
        "CustomOp2 for RmsNorm {",
        "rms_norm(x, weight; eps)",
    ),
    (
        "candle-nn/src/ops.rs",
        "CustomOp3 for LayerNorm {",
        "layer_norm(x, weight, bias; eps)",
    ),
    (
        "candle-nn/src/rotary_emb.rs",
        "CustomOp3 for RotaryEmbI {",
        "rope_interleaved(x, cos, sin)",
    ),
    (
        "candle-nn/src/rotary_emb.rs",
        "CustomOp3 for RotaryEmb {",
        "rope(x, cos, sin)",
    ),
    (
        "candle-nn/src/rotary_emb.rs",
        "CustomOp3 for RotaryEmbThd {",
        "rope_tokens_first(x, cos, sin)",
    ),
];

pub fn apply(folder: &Path) -> Result<()> {
    for Hook {
        file,
        anchor,
        before,
    } in HOOKS
    {
        replace(folder, file, anchor, &format!("{before}{anchor}"))?;
    }
    // This turns on candle's own tests of a device.
    let any = r#"any(feature = "cuda", feature = "rocm", feature = "nvidia")"#;
    replace(
        folder,
        "candle-core/src/test_utils.rs",
        r#"feature = "cuda""#,
        any,
    )?;
    for (file, anchor, call) in FUSED {
        let core = if file.starts_with("candle-core") {
            "crate"
        } else {
            "candle"
        };
        replace(
            folder,
            file,
            anchor,
            &format!("{anchor}\n    {core}::compute_fwd! {{ {call} }}\n"),
        )?;
    }
    Ok(())
}

fn replace(folder: &Path, file: &str, anchor: &str, with: &str) -> Result<()> {
    let text = fs::read_to_string(folder.join(file))?;
    ensure!(
        text.matches(anchor).count() == 1,
        "{file} is not as it was released: `{anchor}` must stand in it once"
    );
    Ok(fs::write(folder.join(file), text.replace(anchor, with))?)
}
