//! Downloads, from a mock of the hub on this machine.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::TempDir;

use crate::model::{Model, generate};
use crate::outcome::{assert_generates, assert_generates_quietly, assert_refused};

const TOKEN: &str = "hf_test";

/// A server, and whether each request that it got had the token.
struct Server {
    address: String,
    requests: Arc<Mutex<Vec<bool>>>,
}

impl Server {
    /// `answer` takes the path and whether the token came, and gives the response from its status on.
    fn new(answer: impl Fn(&str, bool) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<bool>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let bearer = format!(": Bearer {TOKEN}");
                let has_token = request.iter().any(|line| line.ends_with(&bearer));
                log.lock().unwrap().push(has_token);
                let response = answer(request[0].split(' ').nth(1).unwrap(), has_token);
                stream
                    .write_all(&[b"HTTP/1.1 ", &response[..]].concat())
                    .unwrap();
            }
        });
        Self { address, requests }
    }

    fn take_requests(&self) -> Vec<bool> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn response(head: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head = format!("{head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), body].concat()
}

/// A hub, the server that stores its large files, and a user's empty `HF_HOME`.
struct Mock {
    hub: Server,
    storage: Server,
    home: TempDir,
}

impl Mock {
    /// Serves `model` as `test/whole`; one byte short as `test/cut`; with a failure for its
    /// settings as `test/flaky`; and for a token as `test/gated`, which was called `test/renamed`.
    fn new(model: Model) -> Self {
        let model = Arc::new(model);
        let stored = model.clone();
        let storage = Server::new(move |path, _| {
            let body = fs::read(stored.path(&path[1..])).unwrap();
            response("200 OK", body.len(), &body)
        });
        let elsewhere = storage.address.clone();
        let hub = Server::new(move |path, has_token| {
            let (id, file) = path.split_once("/resolve/main/").unwrap();
            let empty = |head: &str| response(head, 0, &[]);
            let redirect = |to: String| empty(&format!("307 Temporary Redirect\r\nLocation: {to}"));
            match (id, fs::read(model.path(file))) {
                ("/test/renamed", _) => redirect(path.replace("renamed", "gated")),
                ("/test/gated", _) if !has_token => empty("401 Unauthorized"),
                ("/test/flaky", _) if file == "generation_config.json" => empty("503 Unavailable"),
                ("/test/absent", _) | (_, Err(_)) => empty("404 Not Found"),
                _ if file.ends_with(".safetensors") => redirect(format!("{elsewhere}/{file}")),
                (_, Ok(body)) => {
                    response("200 OK", body.len() + usize::from(id == "/test/cut"), &body)
                }
            }
        });
        let home = tempfile::tempdir().unwrap();
        Self { hub, storage, home }
    }

    /// With no other variable, no real token, cache or proxy takes part.
    fn generate(&self, id: &str) -> Command {
        let mut command = generate(id, "2");
        command.env_clear().env("HF_HOME", self.home.path());
        command.env("HF_ENDPOINT", &self.hub.address);
        command
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        let path = self.home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_model_is_downloaded_whole_and_only_once() {
    for model in [Model::three_words(), Model::three_words().sharded()] {
        let mock = Mock::new(model);
        assert_refused(&mut mock.generate("test/absent"), "status 404");
        // The second try would find a damaged file, had the first kept one.
        for _ in 0..2 {
            assert_refused(&mut mock.generate("test/cut"), "cannot download");
        }
        assert_generates(&mut mock.generate("test/whole"));
        mock.hub.take_requests();
        assert_generates_quietly(&mut mock.generate("test/whole"));
        assert_eq!(mock.hub.take_requests(), [false; 0]);
    }
}

#[test]
fn settings_on_the_hub_are_fetched_or_missed_aloud() {
    let mock =
        Mock::new(Model::three_words().with("generation_config.json", json!({"num_beams": 2})));
    assert_refused(&mut mock.generate("test/whole"), "`num_beams`");
    // What a failed download leaves in the cache must not pass for the whole model.
    for _ in 0..2 {
        assert_refused(&mut mock.generate("test/flaky"), "503");
    }
}

#[test]
fn the_token_follows_a_renamed_gated_model_but_never_leaves_the_hub() {
    let mock = Mock::new(Model::three_words());
    assert_refused(&mut mock.generate("test/renamed"), "status 401");
    assert_generates(mock.generate("test/renamed").env("HF_TOKEN", TOKEN));
    assert_eq!(mock.storage.take_requests(), [false]);
}

#[test]
fn the_stored_login_token_is_used() {
    let mock = Mock::new(Model::three_words());
    mock.write("token", format!("{TOKEN}\n"));
    for (variable, value) in [
        ("HF_TOKEN", "hf_other"),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
    ] {
        assert_refused(
            mock.generate("test/gated").env(variable, value),
            "status 401",
        );
    }
    assert_generates(&mut mock.generate("test/gated"));

    let other = Mock::new(Model::three_words());
    assert_generates(
        other
            .generate("test/gated")
            .env("HF_TOKEN_PATH", mock.home.path().join("token")),
    );
}

#[test]
fn hf_hub_offline_makes_no_request() {
    let (mock, model) = (Mock::new(Model::three_words()), Model::three_words());
    let offline = || {
        let mut command = mock.generate("test/whole");
        command.env("HF_HUB_OFFLINE", "1");
        command
    };
    assert_refused(&mut offline(), "HF_HUB_OFFLINE");

    // The cache of the hub's own client, which may not know what else the model has.
    let entry = "hub/models--test--whole";
    mock.write(&format!("{entry}/refs/main"), "abc");
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        mock.write(
            &format!("{entry}/snapshots/abc/{file}"),
            fs::read(model.path(file)).unwrap(),
        );
    }
    assert!(assert_generates(&mut offline()).contains("are not obeyed"));
    for file in ["adapter", "generation", "tokenizer"] {
        mock.write(&format!("{entry}/.no_exist/abc/{file}_config.json"), "");
    }
    assert_generates_quietly(&mut offline());
    assert_eq!(mock.hub.take_requests(), [false; 0]);
}
