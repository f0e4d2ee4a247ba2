//! The programs on the real weights, which are downloaded, against the results of `transformers`.

use std::process::Command;

use serde_json::Value;

const EMBED: &str = env!("CARGO_BIN_EXE_embed");

fn cases(program: &str) -> Vec<Value> {
    let expected: Value = serde_json::from_str(include_str!("data/expected.json")).unwrap();
    expected[program]["cases"].as_array().unwrap().clone()
}

fn output(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Embeds the cases as one padded batch, and gives each element with the one expected.
fn embed(command: &mut Command, cases: &[Value]) -> Vec<Vec<(f64, f64)>> {
    let texts = cases.iter().map(|case| case["text"].as_str().unwrap());
    let vectors: Vec<Vec<f64>> = serde_json::from_value(output(command.args(texts))).unwrap();
    assert_eq!(vectors.len(), cases.len());
    let pair = |(found, case): (Vec<f64>, &Value)| {
        let expected: Vec<f64> = serde_json::from_value(case["vector"].clone()).unwrap();
        assert_eq!(found.len(), expected.len());
        found.into_iter().zip(expected).collect()
    };
    vectors.into_iter().zip(cases).map(pair).collect()
}

fn assert_vectors(command: &mut Command, cases: &[Value]) {
    let pairs = embed(command, cases).concat();
    let error = pairs.iter().map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    println!("largest error: {error:.1e}");
    assert!(error <= 1e-4);
}

fn on_the_cpu(program: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["--device", "cpu"]);
    command
}

#[test]
#[ignore = "downloads MiniLM"]
fn embed_gives_the_expected_vectors() {
    assert_vectors(&mut on_the_cpu(EMBED), &cases("embed"));
}

#[test]
#[ignore = "downloads MiniLM"]
fn embed_gives_them_on_a_simulated_amd_card() {
    let mut command = hip_sim::Simulator::new().command(EMBED);
    assert_vectors(command.args(["--device", "rocm:0"]), &cases("embed")[2..]);
}

#[test]
#[ignore = "downloads MiniLM"]
fn embed_keeps_their_direction_in_half_precision() {
    for dtype in ["f16", "bf16"] {
        for pairs in embed(on_the_cpu(EMBED).args(["--dtype", dtype]), &cases("embed")) {
            let cosine: f64 = pairs.iter().map(|(a, b)| a * b).sum();
            assert!((0.999..1.001).contains(&cosine), "{dtype}: {cosine}");
        }
    }
}

#[test]
#[ignore = "downloads MiniLM"]
fn search_ranks_lines_by_meaning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "Stocks fell.\n\nA kitten naps on a warm rug.\nIt will rain.\n",
    )
    .unwrap();
    let mut command = on_the_cpu(EMBED);
    command.arg("--search").arg(file.path());
    let hits = output(command.args(["--top", "2", "a sleeping cat", "the weather"]));
    assert_eq!([&hits[0][0]["line"], &hits[1][0]["line"]], [3, 4]);
    assert_eq!(hits[0].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "downloads GPT-2"]
fn generate_gives_the_expected_tokens() {
    for case in cases("generate") {
        let count = case["new_tokens"].as_array().unwrap().len().to_string();
        let mut command = on_the_cpu(env!("CARGO_BIN_EXE_generate"));
        let found = output(command.args(["--tokens", &count, case["prompt"].as_str().unwrap()]));
        assert_eq!(found["new_tokens"], case["new_tokens"]);
        assert_eq!(found["text"], case["text"]);
    }
}

#[test]
#[ignore = "downloads SmolLM2"]
fn smollm2_gives_the_expected_tokens() {
    let expected: Value = serde_json::from_str(include_str!("data/smollm2.json")).unwrap();
    for case in expected["cases"].as_array().unwrap() {
        let found = continuation(expected["model"].as_str().unwrap(), case);
        assert_eq!(found["new_tokens"], case["new_tokens"]);
    }
}

#[test]
#[ignore = "needs the folder that tools/make_gguf.py writes, in SMOLLM2_GGUF"]
fn gguf_files_give_the_tokens_of_their_dequantised_weights() {
    let folder = std::env::var("SMOLLM2_GGUF").unwrap();
    let expected: Value = serde_json::from_str(include_str!("data/smollm2.json")).unwrap();
    for format in ["q8_0", "q4_0"] {
        for case in expected["cases"].as_array().unwrap() {
            let found = continuation(&format!("{folder}/{format}.gguf"), case);
            println!("{format}: {}", found["text"]);
            assert_eq!(found, continuation(&format!("{folder}/{format}"), case));
        }
    }
}

/// What `model` makes of a case's prompt, in as many tokens as the case has.
fn continuation(model: &str, case: &Value) -> Value {
    let count = case["new_tokens"].as_array().unwrap().len().to_string();
    let mut command = on_the_cpu(env!("CARGO_BIN_EXE_generate"));
    command.args(["--model", model, "--tokens", &count]);
    output(command.arg(case["prompt"].as_str().unwrap()))
}
