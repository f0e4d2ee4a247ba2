//! `embed` obeys each setting that changes its result, or refuses it by name.

use serde_json::{Value, json};

use crate::model::{Model, WIDTH, embed, random};
use crate::outcome::{assert_close, assert_refused, succeed, vectors};

const POOLING: &str = "1_Pooling/config.json";
const DENSE: &str = "2_Dense/config.json";
const ENCODER: &str = "sentence_bert_config.json";
const MODEL: &str = "config_sentence_transformers.json";

/// Two texts, of which a batch pads the second, and their tokens.
const TEXTS: [&str; 2] = ["a b c", "d"];
const TOKENS: [&[usize]; 2] = [&[1, 3, 4, 5, 2], &[1, 6, 2]];

/// A BERT as sentence-transformers saves it, with `more` modules after its pooling.
fn sentence_model(layers: usize, pooling: Value, more: &[&str]) -> Model {
    let kinds = ["Transformer", "Pooling"].iter().chain(more);
    let module = |(index, kind)| {
        let path = if index == 0 {
            String::new()
        } else {
            format!("{index}_{kind}")
        };
        json!({"idx": index, "path": path, "type": format!("sentence_transformers.models.{kind}")})
    };
    let model = Model::bert(layers).with("modules.json", kinds.enumerate().map(module).collect());
    model.with(POOLING, pooling)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn unit(vector: &[f32]) -> Vec<f32> {
    let length = dot(vector, vector).sqrt();
    vector.iter().map(|value| value / length).collect()
}

/// What a BERT of no layers gives for `tokens`, with `pool` applied to each column.
fn pooled(model: &Model, tokens: &[usize], pool: impl Fn(&[f32]) -> f32) -> Vec<f32> {
    let get = |name: &str, row: usize, column: usize| {
        model.tensors[&format!("embeddings.{name}")].1[row * WIDTH + column]
    };
    let normed = |(position, &token): (usize, &usize)| -> Vec<f32> {
        let rows = [("word", token), ("position", position), ("token_type", 0)];
        let sum = |column| {
            rows.map(|(name, row)| get(&format!("{name}_embeddings.weight"), row, column))
                .iter()
                .sum()
        };
        let x: Vec<f32> = (0..WIDTH).map(sum).collect();
        let x = unit(&x.iter().map(|value| value - mean(&x)).collect::<Vec<_>>());
        let scale = |at: usize| x[at] * (WIDTH as f32).sqrt() * get("LayerNorm.weight", 0, at);
        (0..WIDTH)
            .map(|at| scale(at) + get("LayerNorm.bias", 0, at))
            .collect()
    };
    let rows: Vec<_> = tokens.iter().enumerate().map(normed).collect();
    let column = |at: usize| pool(&rows.iter().map(|row| row[at]).collect::<Vec<_>>());
    (0..WIDTH).map(column).collect()
}

fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

type Pool = fn(&[f32]) -> f32;

/// Each mode, the flag that older versions have for it, and its definition.
const POOLINGS: [(&str, &str, Pool); 6] = [
    ("cls", "cls_token", |x| x[0]),
    ("lasttoken", "lasttoken", |x| x[x.len() - 1]),
    ("max", "max_tokens", |x| {
        x.iter().copied().fold(f32::MIN, f32::max)
    }),
    ("mean", "mean_tokens", mean),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", |x| {
        mean(x) * (x.len() as f32).sqrt()
    }),
    ("weightedmean", "weightedmean_tokens", |x| {
        let weights: Vec<f32> = (1..=x.len()).map(|at| at as f32).collect();
        dot(x, &weights) / weights.iter().sum::<f32>()
    }),
];

#[test]
fn cls_and_every_other_pooling_is_obeyed() {
    for (mode, flag, pool) in POOLINGS {
        for pooling in [
            json!({"pooling_mode": mode}),
            json!({format!("pooling_mode_{flag}"): true}),
        ] {
            let model = sentence_model(0, pooling, &["Normalize"]);
            for (found, tokens) in vectors(&mut embed(&model, &TEXTS)).iter().zip(TOKENS) {
                assert_close(found, &unit(&pooled(&model, tokens, pool)));
            }
        }
    }
}

/// A dense layer also shows the length of what was pooled.
#[test]
fn a_dense_module_is_obeyed() {
    let dense = random(vec![
        ("linear.weight".into(), vec![3, WIDTH]),
        ("linear.bias".into(), vec![3]),
    ]);
    let (weight, bias) = (&dense["linear.weight"].1, &dense["linear.bias"].1);
    for (index, (mode, _, pool)) in POOLINGS.into_iter().enumerate() {
        let (is_plain, is_normalized) = (index == 0, index == 1);
        let modules = if is_normalized {
            &["Normalize", "Dense"][..]
        } else {
            &["Dense"]
        };
        let class = if is_plain {
            "linear.Identity"
        } else {
            "activation.Tanh"
        };
        let settings = json!({
            "in_features": WIDTH, "out_features": 3, "bias": !is_plain,
            "activation_function": format!("torch.nn.modules.{class}"),
        });
        let folder = format!("{}_Dense", modules.len() + 1);
        let model = sentence_model(0, json!({"pooling_mode": mode}), modules)
            .with(&format!("{folder}/config.json"), settings);
        model.save(&format!("{folder}/model.safetensors"), &dense);

        for (found, tokens) in vectors(&mut embed(&model, &TEXTS)).iter().zip(TOKENS) {
            let x = pooled(&model, tokens, pool);
            let x = if is_normalized { unit(&x) } else { x };
            let output = |(row, bias): (&[f32], &f32)| match is_plain {
                true => dot(row, &x),
                false => (dot(row, &x) + bias).tanh(),
            };
            assert_close(
                found,
                &unit(
                    &weight
                        .chunks(WIDTH)
                        .zip(bias)
                        .map(output)
                        .collect::<Vec<_>>(),
                ),
            );
        }
    }
}

#[test]
fn is_decoder_is_obeyed() {
    let run = |mode, is_decoder, texts: &[&str]| {
        let model = sentence_model(1, json!({"pooling_mode": mode}), &[]);
        vectors(&mut embed(
            &model.with("config.json", json!({"is_decoder": is_decoder})),
            texts,
        ))
    };
    // The first token sees only itself. In a single layer, the last sees what it always does.
    let (causal, plain) = (run("cls", true, &TEXTS), run("cls", false, &TEXTS));
    assert_close(&causal[0], &causal[1]);
    assert!(dot(&plain[0], &plain[1]) < 0.9999);
    assert_close(
        &run("lasttoken", true, &TEXTS).concat(),
        &run("lasttoken", false, &TEXTS).concat(),
    );
}

#[test]
fn prompts_case_and_truncate_dim_are_obeyed() {
    let plain = |text| vectors(&mut embed(&Model::bert(1), &[text])).remove(0);
    let with = |file, settings| sentence_model(1, json!({}), &[]).with(file, settings);
    let prompts = json!({"other": "b ", "query": "c ", "document": "", "passage": "d "});
    let model = with(
        MODEL,
        json!({"prompts": prompts, "default_prompt_name": "other"}),
    );
    assert_close(&vectors(&mut embed(&model, &["a"]))[0], &plain("b a"));
    let (hits, _) = succeed(embed(&model, &["a", "--search"]).arg(model.write("lines", "b")));
    let score = hits[0][0]["score"].as_f64().unwrap() as f32;
    assert_close(&[score], &[dot(&plain("c a"), &plain("d b"))]);

    let model = with(MODEL, json!({"truncate_dim": 3}));
    assert_close(
        &vectors(&mut embed(&model, &["a"]))[0],
        &unit(&plain("a")[..3]),
    );

    let cased = json!({"normalizer": {
        "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
        "strip_accents": null, "lowercase": false,
    }});
    assert_ne!(plain("A"), plain("a"));
    for (file, setting, text) in [
        (ENCODER, "do_lower_case", "A"),
        ("tokenizer_config.json", "do_lower_case", "A"),
        ("tokenizer_config.json", "strip_accents", "\u{e0}"),
    ] {
        let model = with(file, json!({setting: true})).with("tokenizer.json", cased.clone());
        assert_close(&vectors(&mut embed(&model, &[text]))[0], &plain("a"));
    }
}

#[test]
fn add_prefix_space_and_split_special_tokens_are_obeyed() {
    let tokenizer = json!({
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
        // That letter is how a space is spelled.
        "model": {"type": "WordLevel", "vocab": {"x": 0, "a": 3, "\u{120}a": 4, "x1": 5}, "unk_token": "x"},
        "added_tokens": [{
            "id": 5, "content": "x1", "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }],
    });
    let run = |settings, text| {
        let model = Model::bert(0).with("tokenizer.json", tokenizer.clone());
        vectors(&mut embed(
            &model.with("tokenizer_config.json", settings),
            &[text],
        ))
    };
    for (setting, text, same) in [
        ("add_prefix_space", "a", " a"),
        ("split_special_tokens", "x1", "y2"),
    ] {
        let expected = run(json!({}), same);
        assert_ne!(run(json!({}), text), expected);
        assert_eq!(run(json!({setting: true}), text), expected);
    }
}

#[test]
fn a_text_past_max_seq_length_is_reported_or_cut_on_request() {
    let plain = vectors(&mut embed(&Model::bert(1), &["a b c", "a b", "b c"]));
    let model = sentence_model(1, json!({}), &[]).with(ENCODER, json!({"max_seq_length": 4}));
    let (whole, warning) = succeed(&mut embed(&model, &["a b c"]));
    assert!(warning.contains("`max_seq_length` of 4"), "{warning}");
    assert_close(
        &serde_json::from_value::<Vec<f32>>(whole[0].clone()).unwrap(),
        &plain[0],
    );
    assert_eq!(succeed(&mut embed(&model, &["a b"])).1, "");

    let cut = |model: &Model| vectors(&mut embed(model, &["a b c", "--truncate"])).remove(0);
    assert_close(&cut(&model), &plain[1]);
    let model = model.with("tokenizer_config.json", json!({"truncation_side": "left"}));
    assert_close(&cut(&model), &plain[2]);
}

#[test]
fn relative_positions_and_other_settings_are_refused_by_name() {
    for (file, key, value) in [
        (
            "config.json",
            "position_embedding_type",
            json!("relative_key"),
        ),
        ("config.json", "hidden_act", json!("mish")),
        ("config.json", "hidden_size", json!("8")),
        ("config.json", "is_causal", json!(true)),
        ("config.json", "pruned_heads", json!({"0": [1]})),
        ("config.json", "quantization_config", json!({"bits": 4})),
        ("config.json", "auto_map", json!({"AutoModel": "own.Model"})),
        (
            "tokenizer_config.json",
            "added_tokens_decoder",
            json!({"8": {"content": "new"}}),
        ),
        (ENCODER, "transformer_task", json!("fill-mask")),
        (ENCODER, "config_args", json!({"num_hidden_layers": 0})),
        (MODEL, "model_type", json!("SparseEncoder")),
        (MODEL, "similarity_fn_name", json!("dot")),
        (MODEL, "default_prompt_name", json!("missing")),
        (MODEL, "truncate_dim", json!(0)),
        (POOLING, "pooling_mode", json!(["cls", "mean"])),
        (POOLING, "pooling_mode_max_tokens", json!(true)),
        (POOLING, "include_prompt", json!(false)),
        (DENSE, "use_residual", json!(true)),
        (DENSE, "module_input_name", json!("token_embeddings")),
        (DENSE, "activation_function", json!("torch.nn.Mish")),
    ] {
        let model = sentence_model(1, json!({"pooling_mode_mean_tokens": true}), &["Dense"])
            .with(MODEL, json!({"prompts": {"query": "a "}}))
            .with(DENSE, json!({"out_features": 2, "bias": false}))
            .with(file, json!({key: value}));
        let dense = random(vec![("linear.weight".into(), vec![2, WIDTH])]);
        model.save("2_Dense/model.safetensors", &dense);
        assert_refused(&mut embed(&model, &["a"]), &format!("`{key}`"));
    }
    for (model, name) in [
        (sentence_model(1, json!({}), &["LayerNorm"]), "LayerNorm"),
        (Model::bert(1).with(POOLING, json!({})), "no modules.json"),
        (
            Model::bert(1).with("adapter_config.json", json!({})),
            "adapter_config.json",
        ),
    ] {
        assert_refused(&mut embed(&model, &["a"]), name);
    }
}
