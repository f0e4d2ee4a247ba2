//! Files as people save them, damaged models, too little memory, and streams that cannot be written.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::model::{Model, embed, generate};
use crate::outcome::{assert_refused, succeed, vectors};

#[test]
fn a_line_of_50_mb_is_refused_at_once() {
    let model = Model::bert(0);
    let lines = model.write("lines", format!("a\n{}", "a ".repeat(25_000_000)));
    // There is no model at this path, so the line is refused before one is loaded.
    let mut command = embed(&model.path("none"), &["a", "--search"]);
    assert_refused(command.arg(lines), "line 2: it has 50000000 bytes");
}

#[test]
fn a_byte_order_mark_and_any_line_ending_give_the_same_lines() {
    let model = Model::bert(0);
    let search =
        |text| succeed(embed(&model, &["a", "--search"]).arg(model.write("lines", text))).0;
    let expected = search("a b\n\nc\nd\n");
    assert_eq!(expected[0].as_array().unwrap().len(), 3);
    for text in [
        "\u{feff}a b\n\nc\nd\n",
        "a b\r\rc\rd\r",
        "a b\r\n\r\nc\r\nd",
        "a b\r\n\nc\rd",
    ] {
        assert_eq!(search(text), expected, "{text:?}");
    }
}

#[test]
fn a_byte_order_mark_in_a_models_files_is_skipped() {
    let model = Model::bert(0);
    let expected = vectors(&mut embed(&model, &["a"]));
    for file in ["config.json", "tokenizer.json"] {
        let text = fs::read_to_string(model.path(file)).unwrap();
        model.write(file, format!("\u{feff}{text}"));
    }
    assert_eq!(vectors(&mut embed(&model, &["a"])), expected);
}

fn with_value(model: Model, name: &str, value: f32) -> Model {
    model.with_tensors(|tensors| tensors.get_mut(name).unwrap().1[1] = value)
}

#[test]
fn nan_in_the_weights_is_refused_by_name() {
    for value in [f32::NAN, f32::NEG_INFINITY] {
        let name = "encoder.layer.0.output.dense.weight";
        assert_refused(
            &mut embed(&with_value(Model::bert(1), name, value), &["a"]),
            name,
        );
        let name = "h.1.mlp.c_fc.bias";
        assert_refused(
            &mut generate(&with_value(Model::gpt2(), name, value), "2"),
            name,
        );
    }
}

#[test]
fn a_value_that_overflows_the_dtype_is_refused() {
    const F16: [&str; 3] = ["--dtype", "f16", "--json"];
    let model = with_value(Model::gpt2(), "ln_f.weight", 1e6);
    assert_refused(generate(&model, "2").args(F16), "too large for f16");

    // These weights fit, but their sums do not.
    let large = |model: Model| {
        model.with_tensors(|tensors| {
            tensors
                .values_mut()
                .for_each(|(_, values)| values.fill(6e4))
        })
    };
    assert_refused(
        generate(&large(Model::gpt2()), "2").args(F16),
        "overflows f16",
    );
    let model = large(Model::bert(1));
    assert_refused(embed(&model, &["a"]).args(F16), "overflows f16");
    let lines = model.write("lines", "b");
    assert_refused(
        embed(&model, &["a", "--search"]).arg(lines).args(F16),
        "overflows f16",
    );
}

#[test]
fn a_closed_or_full_stderr_is_no_panic() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(File::create("/dev/full").unwrap());
    let model = Model::three_words();
    for stream in [closed, full] {
        // Three tokens are an error, and the check of two has a report.
        for (tokens, status) in [("3", 2), ("2", 0)] {
            let output = generate(&model, tokens)
                .arg("--check")
                .stderr(stream())
                .output();
            assert_eq!(output.unwrap().status.code(), Some(status));
        }
    }
    assert_refused(generate(&model, "2").stdout(full()), "No space left");
}

#[test]
fn a_tokenizer_with_no_sep_is_refused() {
    let piece = |kind: &str, id| json!({kind: {"id": id, "type_id": 0}});
    let template = |last| {
        json!({
            "type": "TemplateProcessing", "single": [piece("Sequence", "A"), last], "pair": [],
            "special_tokens": {},
        })
    };
    let no_sep = template(piece("SpecialToken", "[SEP]"));
    for (processor, expected) in [
        (json!({"type": "Sequence", "processors": [no_sep]}), "[SEP]"),
        (no_sep, "[SEP]"),
        (template(piece("Sequence", "B")), "a second text"),
    ] {
        let model = Model::bert(0).with("tokenizer.json", json!({"post_processor": processor}));
        assert_refused(&mut embed(&model, &["a"]), expected);
    }
}

/// Tokenizing this line takes far more than the 32 MiB that the program may have.
#[test]
fn short_of_memory_the_status_is_2() {
    let model = Model::bert(0);
    let mut program = embed(&model, &["a", "--search"]);
    program.arg(model.write("lines", "a ".repeat(500_000)));
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 32768 && exec "$0" "$@""#]);
    shell.arg(program.get_program()).args(program.get_args());
    // Each thread's stack counts as memory.
    assert_refused(shell.env("RAYON_NUM_THREADS", "1"), "out of memory");
}
