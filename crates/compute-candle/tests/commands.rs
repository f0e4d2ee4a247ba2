//! The program on projects as people keep them. cargo fetches candle, and nothing is compiled.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const PLAIN: &str = "# Mine.\n[package]\nname   = 'mine' # aligned\n[lib]\npath = 'lib.rs'\n\n[dependencies]\ncandle-core = { version = '0.11', features = ['rocm'] }\n";

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = project.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        project
    }

    /// The status, and what it printed.
    fn run(&self, arguments: &[&str]) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_compute-candle"));
        let output = command
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    #[track_caller]
    fn succeed(&self, arguments: &[&str]) {
        let (status, text) = self.run(arguments);
        assert_eq!(status, 0, "{text}");
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The manifest, and how many files and folders are beside it.
    fn state(&self) -> (String, usize) {
        (
            self.read("Cargo.toml"),
            fs::read_dir(&self.0).unwrap().count(),
        )
    }
}

#[test]
fn add_can_be_repeated_and_remove_undoes_it() {
    let patched = format!(
        "{PLAIN}\n[patch.crates-io]\nother = {{ path = 'other' }} # kept\n\n[profile.dev]\ndebug = 1\n"
    );
    for manifest in [
        PLAIN.into(),
        patched,
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")),
    ] {
        let project = Project::new(&[("Cargo.toml", &manifest)]);
        project.succeed(&["add"]);
        let added = project.state();
        let is_old = |line: &&str| manifest.split_inclusive('\n').any(|old| old == *line);
        let new: Vec<_> = added
            .0
            .split_inclusive('\n')
            .filter(|line| !is_old(line))
            .collect();
        assert!(
            new.len() <= 3
                && new[new.len() - 1]
                    .starts_with(r#"candle-nn = { path = "compute-candle/candle-nn" }"#),
            "{new:?}"
        );
        assert!(
            project
                .read("compute-candle/candle-core/src/compute/device.rs")
                .contains("new_rocm")
        );
        assert!(
            project
                .read("compute-candle/candle-nn/Cargo.toml")
                .contains(r#"rocm = ["#)
        );
        project.succeed(&["add", "Cargo.toml"]);
        assert_eq!(project.state(), added);
        for _ in 0..2 {
            project.succeed(&["remove"]);
            assert_eq!(project.state(), (manifest.clone(), 1));
        }
    }
}

#[test]
fn a_workspace_is_patched_at_its_root() {
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['member']\n"),
        ("member/Cargo.toml", PLAIN),
    ]);
    project.succeed(&["add", "member"]);
    assert!(project.read("Cargo.toml").contains("[patch.crates-io]"));
    assert_eq!(project.read("member/Cargo.toml"), PLAIN);
}

#[test]
fn what_cannot_be_patched_is_refused_and_left_alone() {
    let lock = "version = 4\n[[package]]\nname = 'candle-core'\nversion = '0.11.0'\n";
    for (manifest, other, cause) in [
        (
            PLAIN.replace("0.11", "0.9"),
            None,
            "needs candle-core ^0.9, but only 0.11.1 is known",
        ),
        (
            PLAIN.into(),
            Some(("Cargo.lock", lock)),
            "Cargo.lock has candle-core 0.11.0",
        ),
        (
            PLAIN.replace("version = '0.11'", "path = '../candle'"),
            None,
            "does not come from crates.io",
        ),
        (
            PLAIN.replace("candle-core", "other"),
            None,
            "does not use candle",
        ),
        (
            format!("{PLAIN}[patch.crates-io]\ncandle-nn.path = 'fork'\n"),
            None,
            "a patch of its own for candle-nn",
        ),
        (
            PLAIN.into(),
            Some(("compute-candle/notes", "")),
            "was not written by this program",
        ),
        (PLAIN.replace("[lib]", "[lib"), None, "unclosed table"),
    ] {
        let project = Project::new(&Vec::from_iter(
            [("Cargo.toml", &*manifest)].into_iter().chain(other),
        ));
        let before = project.state();
        let (status, text) = project.run(&["add"]);
        assert!(status == 2 && text.contains(cause), "{cause}: {text}");
        assert_eq!(project.state(), before);
    }
    let (status, text) = Project::new(&[]).run(&["add", "absent"]);
    assert!(status == 2 && text.contains("cannot open absent"), "{text}");
}
