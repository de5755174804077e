//! What `lateen validate` prints, and how it exits.
#![cfg(test)]

use std::fs::File;
use std::process::Command;

const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/manifests");

/// Standard input is `valid.yaml`.
fn validate(paths: &[&str]) -> String {
    let stdin = File::open(format!("{MANIFESTS}/valid.yaml")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    let output = command.current_dir(MANIFESTS).arg("validate").args(paths).stdin(stdin).output().unwrap();
    format!("{}{}", String::from_utf8(output.stderr).unwrap(), output.status)
}

#[test]
fn valid_resources() {
    insta::assert_snapshot!(validate(&["-"]));
}

#[test]
fn duplicates() {
    insta::assert_snapshot!(validate(&["valid.yaml", "-"]));
}

#[test]
fn mistakes() {
    insta::assert_snapshot!(validate(&["mistakes.yaml"]));
}

#[test]
fn unusable_files() {
    insta::assert_snapshot!(validate(&["unusable", "absent.yaml"]));
}

#[test]
fn istioctls_flags() {
    assert_eq!(validate(&["-f", "valid.yaml,mistakes.yaml"]), validate(&["valid.yaml", "mistakes.yaml"]));
    let said = validate(&["-n", "other", "-x", "--filename", "mistakes.yaml"]);
    assert!(said.starts_with("warning: --referential has no effect"), "{said}");
    assert!(said.contains("PeerAuthentication other/default") && said.contains("VirtualService shop/api"), "{said}");
}
