//! `generate` obeys each setting that changes its result, or refuses it by name.

use serde_json::{Value, json};

use crate::model::{Model, WIDTH, generate};
use crate::outcome::{assert_generates, assert_refused, succeed};

const GENERATION: &str = "generation_config.json";

fn tokens(model: &Model, count: &str) -> Value {
    succeed(&mut generate(model, count)).0["new_tokens"].take()
}

#[test]
fn an_untied_lm_head_is_obeyed() {
    let untied = Model::three_words().with("config.json", json!({"tie_word_embeddings": false}));
    assert_refused(&mut generate(&untied, "2"), "lm_head.weight");
    // The rows of `a` and `b` change places.
    let head = (vec![3, 2], vec![0.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
    let untied = untied.with_tensors(|tensors| drop(tensors.insert("lm_head.weight".into(), head)));
    assert_eq!(tokens(&untied, "2"), json!([0, 1]));

    let tied = Model::three_words().with_tensors(|tensors| {
        let table = tensors.remove("wte.weight").unwrap();
        tensors.insert("lm_head.weight".into(), table);
    });
    assert_generates(&mut generate(&tied, "2"));
}

/// Scaling a block's scores is the same as scaling its queries.
#[test]
fn other_attention_scaling_is_obeyed() {
    type Factor = fn(f32) -> f32;
    let cases: [(Value, Factor); 2] = [
        (json!({"scale_attn_weights": false}), |_| {
            (WIDTH as f32 / 2.0).sqrt()
        }),
        (json!({"scale_attn_by_inverse_layer_idx": true}), |block| {
            1.0 / (block + 1.0)
        }),
    ];
    for (setting, factor) in cases {
        let scaled = Model::gpt2().with_tensors(|tensors| {
            for (block, part) in (0..3u8).flat_map(|block| [(block, "weight"), (block, "bias")]) {
                let (_, values) = tensors
                    .get_mut(&format!("h.{block}.attn.c_attn.{part}"))
                    .unwrap();
                let queries = values
                    .chunks_mut(3 * WIDTH)
                    .flat_map(|row| &mut row[..WIDTH]);
                queries.for_each(|value| *value *= factor(block.into()));
            }
        });
        let expected = tokens(&scaled, "15");
        assert_ne!(expected, tokens(&Model::gpt2(), "15"), "{setting}");
        assert_eq!(
            tokens(&Model::gpt2().with("config.json", setting), "15"),
            expected
        );
    }
}

#[test]
fn the_tokens_that_end_a_text_are_obeyed() {
    for file in ["config.json", GENERATION] {
        let model = Model::three_words().with(file, json!({"eos_token_id": [2, 1]}));
        assert_eq!(tokens(&model, "2"), json!([1]));
    }
}

#[test]
fn settings_that_change_a_greedy_choice_are_refused_by_name() {
    for (key, neutral, other) in [
        ("num_beams", json!(1), json!(4)),
        ("repetition_penalty", json!(1.0), json!(0.5)),
        ("no_repeat_ngram_size", json!(0), json!(2)),
        ("min_new_tokens", json!(null), json!(2)),
        ("suppress_tokens", json!([]), json!([1])),
        ("bad_words_ids", json!(null), json!([[1]])),
        ("forced_bos_token_id", json!(null), json!(0)),
    ] {
        for file in ["config.json", GENERATION] {
            let with = |value| Model::three_words().with(file, json!({key: value}));
            assert_generates(&mut generate(&with(&neutral), "2"));
            assert_refused(&mut generate(&with(&other), "2"), &format!("`{key}`"));
        }
    }
    let model = Model::three_words().with("tokenizer_config.json", json!({"add_bos_token": true}));
    assert_refused(&mut generate(&model, "2"), "`add_bos_token`");
}

#[test]
fn a_model_that_would_sample_is_told_that_it_does_not() {
    let model = Model::three_words().with(GENERATION, json!({"do_sample": true, "top_p": 0.9}));
    assert!(assert_generates(&mut generate(&model, "2")).contains("`do_sample`"));
}

fn tokens_with(model: &Model, flags: &str) -> Value {
    succeed(generate(model, "15").args(flags.split(' '))).0["new_tokens"].take()
}

#[test]
fn sampling_follows_its_seed_and_narrows_to_the_likeliest() {
    for model in [Model::gpt2(), Model::llama(WIDTH, 8, &[])] {
        let drawn = |seed| tokens_with(&model, &format!("--temperature 50 --seed {seed}"));
        assert_eq!(drawn(1), drawn(1));
        assert_ne!(drawn(1), drawn(2));
        for flags in ["--temperature 0", "--top-k 1", "--temperature 50 --top-p 0"] {
            assert_eq!(tokens_with(&model, flags), tokens(&model, "15"), "{flags}");
        }
    }
}

#[test]
fn a_sampling_flag_out_of_range_is_refused_by_name() {
    for (flag, value) in [
        ("--temperature", "nan"),
        ("--top-k", "0"),
        ("--top-p", "1.1"),
        ("--repetition-penalty", "0.5"),
    ] {
        assert_refused(
            generate(&Model::three_words(), "2").args([flag, value]),
            flag,
        );
    }
    assert_refused(
        generate(&Model::three_words(), "2").args(["--seed", "1"]),
        "--top-k",
    );
}

#[test]
fn a_repetition_penalty_is_obeyed_unless_a_flag_replaces_it() {
    let plain = tokens(&Model::gpt2(), "15");
    let model = Model::gpt2().with(GENERATION, json!({"repetition_penalty": 100}));
    let penalised = tokens(&model, "15");
    assert_ne!(penalised, plain);
    assert_eq!(
        tokens_with(&Model::gpt2(), "--repetition-penalty 100"),
        penalised
    );
    assert_eq!(tokens_with(&model, "--repetition-penalty 1"), plain);
}
