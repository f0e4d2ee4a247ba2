//! The names of a Llama's tensors: first as transformers has them, and then as GGUF does.

const OUTER: [(&str, &str); 3] = [
    ("embed_tokens", "token_embd"),
    ("norm", "output_norm"),
    ("lm_head", "output"),
];

const NORMS: [(&str, &str); 2] = [
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
];

/// Only these may have a bias.
const LINEAR: [(&str, &str); 7] = [
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// GGUF's name for what transformers calls `name`.
pub fn own_name(name: &str) -> String {
    let translate = || {
        let (stem, kind) = name.rsplit_once('.')?;
        let (prefix, stem) = match stem.strip_prefix("layers.") {
            Some(rest) => rest
                .split_once('.')
                .map(|(layer, stem)| (format!("blk.{layer}."), stem))?,
            None => (String::new(), stem),
        };
        let mut all = OUTER.iter().chain(&NORMS).chain(&LINEAR);
        let (_, own) = all.find(|(theirs, _)| *theirs == stem)?;
        Some(format!("{prefix}{own}.{kind}"))
    };
    translate().unwrap_or_else(|| name.into())
}

/// Whether a Llama of so many layers may have a tensor with this name of GGUF's.
pub fn is_known(name: &str, layers: usize) -> bool {
    let has = |table: &[(&str, &str)], stem| table.iter().any(|(_, own)| *own == stem);
    match name.split('.').collect::<Vec<_>>()[..] {
        [stem, "weight"] => stem == "rope_freqs" || has(&OUTER, stem),
        ["blk", layer, stem, kind @ ("weight" | "bias")] => {
            let is_part = has(&LINEAR, stem) || (kind == "weight" && has(&NORMS, stem));
            is_part && layer.parse().is_ok_and(|layer: usize| layer < layers)
        }
        _ => false,
    }
}
