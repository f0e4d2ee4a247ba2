//! Runs `compute` on one case file.

use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::outside::{Tensor, file};

/// A folder that holds the file `case`.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new(metadata: &[(&str, &str)], tensors: &[Tensor<'_>]) -> Self {
        let folder = tempdir().unwrap();
        std::fs::write(folder.path().join("case"), file(metadata, tensors)).unwrap();
        Self(folder)
    }

    /// The exit status, if there was one, and all that was printed, with `kib` of memory to write.
    pub fn limited(&self, kib: &str, arguments: &str) -> (Option<i32>, String) {
        let script = format!(r#"ulimit -d {kib} && exec timeout 600 "$0" {arguments} 2>&1"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_compute")]);
        // Each thread's stack counts as memory.
        shell.envs([("COMPUTE_DEVICE", "cpu"), ("RAYON_NUM_THREADS", "2")]);
        // A backtrace takes memory too.
        shell.env("RUST_BACKTRACE", "1");
        let output = shell.current_dir(&self.0).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    }

    #[track_caller]
    pub fn expect(&self, arguments: &str, status: i32, parts: &[&str]) -> String {
        let (found, text) = self.limited("$(ulimit -d)", arguments);
        assert_eq!(found, Some(status), "{text}");
        assert!(
            parts.iter().all(|part| text.contains(part)),
            "no {parts:?} in {text}"
        );
        text
    }
}
