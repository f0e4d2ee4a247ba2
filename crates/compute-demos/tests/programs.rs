//! The programs' files and errors, on a model of three words that the test writes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, json};
use tempfile::TempDir;

/// A GPT-2 with no blocks, whose positions make it say `b` after one word and `a` after two.
fn model() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let config = json!({
        "model_type": "gpt2", "vocab_size": 3, "n_positions": 3, "n_embd": 2, "n_layer": 0,
        "n_head": 1, "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5,
        "eos_token_id": 2,
    });
    write("config.json", config.to_string().as_bytes());
    let tokenizer = json!({
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {"a": 0, "b": 1, "end": 2}, "unk_token": "end"},
    });
    write("tokenizer.json", tokenizer.to_string().as_bytes());

    let tensors: [(&str, &[usize], &[f32]); 4] = [
        ("wte.weight", &[3, 2], &[1.0, 0.0, 0.0, 1.0, 0.0, 0.0]),
        ("wpe.weight", &[3, 2], &[0.0, 9.0, 9.0, 0.0, 0.0, 0.0]),
        ("ln_f.weight", &[2], &[1.0, 1.0]),
        ("ln_f.bias", &[2], &[0.0, 0.0]),
    ];
    let (mut header, mut payload) = (Map::new(), Vec::new());
    for (name, shape, values) in tensors {
        let offsets = [payload.len(), payload.len() + size_of_val(values)];
        let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": offsets});
        header.insert(name.into(), entry);
        payload.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let mut header = json!(header).to_string();
    if header.len().is_multiple_of(2) {
        header.push(' ');
    }
    let length = (header.len() as u64).to_le_bytes();
    write(
        "model.safetensors",
        &[&length, header.as_bytes(), &payload].concat(),
    );
    folder
}

fn generate(model: impl AsRef<Path>, tokens: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
    command.arg("--model").arg(model.as_ref());
    command.args(["--device", "cpu", "--tokens", tokens, "a"]);
    command
}

#[track_caller]
fn assert_generates(command: &mut Command) -> String {
    let output = command.arg("--json").output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(out, "{\"new_tokens\":[1,0],\"text\":\"b a\"}\n", "{errors}");
    errors
}

#[track_caller]
fn assert_refused(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn weights_that_start_at_an_odd_byte_load() {
    assert_generates(&mut generate(model().path(), "2"));
}

#[test]
fn the_check_flag_compares_every_op() {
    let report = assert_generates(generate(model().path(), "2").arg("--check"));
    assert!(report.contains("agree with the reference"), "{report}");
}

#[test]
fn a_text_past_the_context_is_refused() {
    assert_refused(
        &mut generate(model().path(), "3"),
        "past the model's context of 3",
    );
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = model();
        let path = folder.path().join(file);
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
        ("gpt2", "llama", "its model_type is \"llama\""),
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
        let folder = model();
        let path = folder.path().join("config.json");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
        assert_refused(&mut generate(&folder, "2"), expected);
    }
}

/// Serves `folder` as the model `test/whole`, and one byte short as `test/cut`.
fn hub(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let (id, file) = path.split_once("/resolve/main/").unwrap();
            let (status, body) = match (id, fs::read(folder.join(file))) {
                ("/test/whole" | "/test/cut", Ok(body)) => ("200 OK", body),
                _ => ("404 Not Found", Vec::new()),
            };
            let length = body.len() + usize::from(id == "/test/cut");
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n");
            stream
                .write_all(&[head.as_bytes(), &body].concat())
                .unwrap();
        }
    });
    endpoint
}

#[test]
fn a_model_is_downloaded_whole_and_only_once() {
    let (folder, home) = (model(), tempfile::tempdir().unwrap());
    let endpoint = hub(folder.path().into());
    let from_hub = |id| {
        let mut command = generate(id, "2");
        command
            .env("HF_ENDPOINT", &endpoint)
            .env("HF_HOME", home.path());
        command.env("NO_PROXY", "127.0.0.1").env_remove("HF_TOKEN");
        command
    };
    assert_refused(&mut from_hub("test/absent"), "status 404");
    // The second try would find a damaged file, had the first kept one.
    for _ in 0..2 {
        assert_refused(&mut from_hub("test/cut"), "cannot download");
    }
    assert_generates(&mut from_hub("test/whole"));
    drop(folder);
    assert_generates(&mut from_hub("test/whole"));
}
