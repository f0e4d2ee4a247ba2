//! Each setting of the Llama family gives the logits of a plain computation, or is refused by name.

use std::f64::consts::PI;

use anyhow::Result;
use compute_demos::choice::Choice;
use compute_demos::files::ModelFiles;
use compute_demos::llama::{Config, Decoder, Llama, MODEL_TYPES};
use compute_demos::weights::Weights;
use compute_dispatch::{DType, device};
use serde_json::{Value, json};

use crate::model::{Model, WIDTH, generate};
use crate::outcome::{assert_refused, succeed};
use crate::plain_llama::Plain;

/// The size of a head, which is not the width over the number of heads.
const SIZE: usize = 8;
pub const PROMPT: [u32; 6] = [3, 1, 4, 7, 5, 2];
const QKV: [&str; 3] = ["q_proj", "k_proj", "v_proj"];

fn llama(biases: &[&str], settings: Value) -> Model {
    Model::llama(WIDTH, SIZE, biases).with("config.json", settings)
}

/// The first `count` tokens after `prompt`, each with its logits.
pub fn steps(model: &Llama, prompt: &[u32], count: usize) -> Result<Vec<(u32, Vec<f32>)>> {
    let mut decoder = Decoder::start(model, prompt, count, Choice::default())?;
    (0..count)
        .map(|_| Ok((decoder.next_token()?, decoder.logits()?)))
        .collect()
}

fn load(model: &Model) -> Result<Llama> {
    let files = ModelFiles::new(model.as_ref().to_str().unwrap())?;
    let config = Config::read(&files.config(&MODEL_TYPES)?)?;
    Llama::load(
        &config,
        &Weights::open(&files, "", &device("cpu")?, DType::F32)?,
    )
}

#[track_caller]
fn assert_is(model: &Model, plain: &Plain) {
    let steps = steps(&load(model).unwrap(), &PROMPT, 10).unwrap();
    plain.assert_continues(&model.tensors, &PROMPT, &steps);
}

#[test]
fn a_sharded_llama_gives_its_tokens_and_their_speed() {
    let model = llama(&[], json!({})).sharded();
    let steps = steps(&load(&model).unwrap(), &[3], 12).unwrap();
    Plain::new(SIZE).assert_continues(&model.tensors, &[3], &steps);
    let (result, report) = succeed(generate(&model, "12").arg("--check"));
    let tokens: Vec<_> = steps.iter().map(|(token, _)| token).collect();
    assert_eq!(result["new_tokens"], json!(tokens));
    assert!(report.contains("tokens a second"), "{report}");
    assert_refused(
        &mut generate(&model, "16"),
        "past the model's context of 16",
    );
}

#[test]
fn a_tied_head_is_obeyed() {
    let model = llama(&[], json!({})).with_tensors(|all| drop(all.remove("lm_head.weight")));
    assert_refused(&mut generate(&model, "2"), "lm_head.weight");
    let model = model.with("config.json", json!({"tie_word_embeddings": true}));
    assert_is(&model, &Plain::new(SIZE));
}

#[test]
fn biases_are_obeyed() {
    for (biases, settings) in [
        (&QKV[..], json!({"model_type": "qwen2"})),
        (&["self_attn"], json!({"attention_bias": true})),
        (&["mlp"], json!({"mlp_bias": true})),
    ] {
        assert_is(&llama(biases, settings.clone()), &Plain::new(SIZE));
        assert_refused(&mut generate(&llama(&[], settings), "2"), "proj.bias");
    }
}

#[test]
fn windows_are_obeyed() {
    const ALL: usize = usize::MAX;
    let qwen2 = |is_used| {
        json!({
            "model_type": "qwen2", "use_sliding_window": is_used, "sliding_window": 3,
            "max_window_layers": 1,
        })
    };
    for (biases, settings, windows) in [
        (
            &[][..],
            json!({"model_type": "mistral", "sliding_window": 3}),
            [3, 3],
        ),
        (
            &[],
            json!({"model_type": "mistral", "sliding_window": null}),
            [ALL, ALL],
        ),
        (&QKV, qwen2(true), [ALL, 3]),
        (&QKV, qwen2(false), [ALL, ALL]),
    ] {
        assert_is(
            &llama(biases, settings),
            &Plain {
                windows,
                ..Plain::new(SIZE)
            },
        );
    }
}

#[test]
fn rope_scaling_is_obeyed() {
    // The wavelengths are 6.3, 19.9, 62.8 and 198.7. Those under 48 / 4 are kept, those over 48 / 1
    // are stretched, and the second is between.
    let mut plain = Plain::new(SIZE);
    let [first, second, third, fourth] = plain.frequencies[..] else {
        unreachable!()
    };
    let smooth = (48.0 / (2.0 * PI / second) - 1.0) / (4.0 - 1.0);
    let blended = (1.0 - smooth) * second / 8.0 + smooth * second;
    plain.frequencies = vec![first, blended, third / 8.0, fourth / 8.0];
    let mut scaling = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 48,
    });
    assert_is(&llama(&[], json!({"rope_scaling": scaling})), &plain);
    scaling["rope_theta"] = json!(100);
    assert_is(
        &llama(&[], json!({"rope_parameters": scaling, "rope_theta": null})),
        &plain,
    );

    plain.frequencies = [first, second, third, fourth].map(|x| x / 2.0).into();
    assert_is(
        &llama(
            &[],
            json!({"rope_scaling": {"type": "linear", "factor": 2}}),
        ),
        &plain,
    );
}

#[test]
fn other_settings_are_refused_by_name() {
    for (settings, expected) in [
        (
            json!({"rope_scaling": {"rope_type": "yarn", "factor": 4}}),
            "yarn",
        ),
        (
            json!({"rope_parameters": {"type": "dynamic", "factor": 4}}),
            "dynamic",
        ),
        (json!({"rope_scaling": {"factor": 4}}), "`factor`"),
        (
            json!({"rope_scaling": {"type": "linear", "factor": 0}}),
            "`factor`",
        ),
        (
            json!({"partial_rotary_factor": 0.5}),
            "`partial_rotary_factor`",
        ),
        (json!({"sliding_window": 4}), "`sliding_window`"),
        (
            json!({"layer_types": ["full_attention", "sliding_attention"]}),
            "`layer_types`",
        ),
        (json!({"hidden_act": "xielu"}), "`hidden_act`"),
        (json!({"num_attention_heads": 0}), "`num_attention_heads`"),
        (json!({"num_key_value_heads": 3}), "among 3 heads"),
        (json!({"head_dim": 258}), "a size of 258"),
    ] {
        assert_refused(&mut generate(&llama(&[], settings), "2"), expected);
    }
}
