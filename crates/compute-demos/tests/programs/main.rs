//! The programs' settings, files and errors, on tiny models that the tests write.

mod bad_input;
mod embed_settings;
mod generate_settings;
mod gguf;
mod hub;
mod llama_settings;
mod model;
mod outcome;
mod plain_llama;

use std::fs;

use serde_json::json;

use model::{Model, embed, generate};
use outcome::{assert_generates, assert_refused, vectors};

#[test]
fn weights_that_start_at_an_odd_byte_load() {
    assert_generates(&mut generate(&Model::three_words(), "2"));
}

#[test]
fn the_check_flag_compares_every_op() {
    let report = assert_generates(generate(&Model::three_words(), "2").arg("--check"));
    assert!(report.contains("agree with the reference"), "{report}");
}

#[test]
fn a_text_past_the_context_is_refused() {
    assert_refused(
        &mut generate(&Model::three_words(), "3"),
        "past the model's context of 3",
    );
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = Model::three_words();
        let path = folder.path(file);
        let bytes = fs::read(&path).unwrap();
        for kept in [bytes.len() - 1, 0] {
            fs::write(&path, &bytes[..kept]).unwrap();
            assert_refused(&mut generate(&folder, "2"), path.to_str().unwrap());
        }
        fs::remove_file(&path).unwrap();
        assert_refused(&mut generate(&folder, "2"), &format!("has no {file}"));
    }
    assert_refused(
        &mut generate("./no/such/folder", "2"),
        "neither a folder nor a model id",
    );
}

#[test]
fn a_config_that_does_not_fit_is_explained() {
    for (from, to, expected) in [
        ("gpt2", "mamba", "its model_type is \"mamba\""),
        (
            "\"n_embd\":2",
            "\"n_embd\":4",
            "its shape is [3, 2], but config.json calls for [3, 4]",
        ),
        (
            "\"n_head\":1",
            "\"n_head\":0",
            "cannot be split among 0 heads",
        ),
        (
            "\"n_layer\":0",
            "\"n_layer\":1",
            "cannot load `h.0.ln_1.weight`",
        ),
    ] {
        let folder = Model::three_words();
        let path = folder.path("config.json");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
        assert_refused(&mut generate(&folder, "2"), expected);
    }
}

#[test]
fn norms_named_gamma_and_beta_load() {
    let renamed = Model::bert(1).with_tensors(|tensors| {
        let rename = |(name, tensor): (String, _)| {
            let name = name
                .replace("Norm.weight", "Norm.gamma")
                .replace("Norm.bias", "Norm.beta");
            (format!("bert.{name}"), tensor)
        };
        *tensors = std::mem::take(tensors).into_iter().map(rename).collect();
    });
    assert_eq!(
        vectors(&mut embed(&renamed, &["a b"])),
        vectors(&mut embed(&Model::bert(1), &["a b"]))
    );
}

#[test]
fn a_sharded_model_loads() {
    let model = Model::three_words().sharded();
    assert_generates(&mut generate(&model, "2"));

    let shard = "model-00002-of-00002.safetensors";
    fs::remove_file(model.path(shard)).unwrap();
    assert_refused(&mut generate(&model, "2"), &format!("has no {shard}"));
    let index = json!({"weight_map": {"wte.weight": "../model.safetensors"}});
    let model = model.with("model.safetensors.index.json", index);
    assert_refused(&mut generate(&model, "2"), "outside its folder");
}
