//! What a run of a program must give.

use std::process::Command;

use serde_json::Value;

/// The result of a run that must succeed, and what it wrote to standard error.
#[track_caller]
pub fn succeed(command: &mut Command) -> (Value, String) {
    let output = command.arg("--json").output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    (serde_json::from_slice(&output.stdout).unwrap(), errors)
}

/// The run must give what `Model::three_words` says. Returns its standard error.
#[track_caller]
pub fn assert_generates(command: &mut Command) -> String {
    let output = command.arg("--json").output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(out, "{\"new_tokens\":[1,0],\"text\":\"b a\"}\n", "{errors}");
    errors
}

/// The same, with nothing on standard error but the speed.
#[track_caller]
pub fn assert_generates_quietly(command: &mut Command) {
    let report = assert_generates(command);
    let is_speed = |line: &str| line.ends_with("tokens a second");
    assert!(report.lines().all(is_speed), "{report}");
}

#[track_caller]
pub fn assert_refused(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[track_caller]
pub fn vectors(command: &mut Command) -> Vec<Vec<f32>> {
    serde_json::from_value(succeed(command).0).unwrap()
}

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(
        is_close && found.len() == expected.len(),
        "{found:?}\n{expected:?}"
    );
}
