//! What `lateen analyze`, `check-inject` and `completion` print, and how they exit.
#![cfg(test)]

use std::fmt::Write;
use std::process::Command;

use insta::assert_snapshot;

/// A transcript of commands, whose words are split at spaces; `_` stands for a space within a word. `$TMP` is a folder
/// with `files` in it.
fn session(files: &[(&str, &str)], commands: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut transcript = String::new();
    for words in commands {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/manifests")).env_clear().env("HOME", path);
        let output =
            command.args(words.split(' ').map(|it| it.replace('_', " ").replace("$TMP", path))).output().unwrap();
        writeln!(transcript, "$ lateen {words}\n{}", String::from_utf8(output.stdout).unwrap().trim_end()).unwrap();
        String::from_utf8(output.stderr).unwrap().lines().for_each(|line| writeln!(transcript, "2> {line}").unwrap());
        writeln!(transcript, "{}\n", output.status).unwrap();
    }
    transcript.replace(path, "$TMP").replace("\n\n2>", "\n2>")
}

#[test]
fn formats() {
    assert_snapshot!(session(
        &[],
        &["analyze shop.yaml", "analyze shop.yaml -o json", "analyze shop.yaml -o yaml -n shop"]
    ));
}

#[test]
fn filters_and_thresholds() {
    let settings = ("mesh.yaml", "defaultProviders: {accessLogging: [envoy]}");
    let commands = [
        "analyze --use-kube=false shop.yaml -S IST0101=VirtualService_*.shop",
        "analyze shop.yaml -S IST0101=* --failure-threshold warning --output-threshold Error",
        "analyze shop.yaml -n other",
        "analyze shop.yaml -n other --meshConfigFile $TMP/mesh.yaml",
        "analyze shop.yaml -A --analyzer service.PortNameAnalyzer -S IST9999=* -R",
    ];
    assert_snapshot!(session(&[settings], &commands));
}

#[test]
fn bad_input() {
    let commands = [
        "analyze absent.yaml",
        "analyze --use-kube=false",
        "analyze --kubeconfig $TMP/absent",
        "analyze unusable/indentation.yaml",
        "analyze unusable/indentation.yaml --ignore-unknown",
        "analyze shop.yaml --meshConfigFile absent.yaml",
        "analyze shop.yaml --analyzer service.PortNamesAnalyzer",
        "analyze shop.yaml -S IST0101",
    ];
    assert_snapshot!(session(&[], &commands));
}

#[test]
fn check_inject() {
    let rendered = |revision| {
        let arguments = ["manifest", "generate", "--set", "profile=minimal", "--revision", revision];
        String::from_utf8(Command::new(env!("CARGO_BIN_EXE_lateen")).args(arguments).output().unwrap().stdout).unwrap()
    };
    let webhooks = rendered("default") + "\n---\n" + &rendered("canary");
    let webhooks: Vec<_> = webhooks.split("\n---\n").filter(|it| it.contains("\nkind: MutatingWebhook")).collect();
    let commands = [
        "check-inject -f shop.yaml -f $TMP deployment/api.shop",
        "check-inject -f shop.yaml -f $TMP -n shop -l sidecar.istio.io/inject=false",
        "check-inject -f shop.yaml -f $TMP -n other -l istio.io/rev=canary",
        "check-inject -f shop.yaml -f $TMP -n shop deploy/apu",
        "check-inject -f shop.yaml -n shop deploy/api",
    ];
    assert_snapshot!(session(&[("webhooks.yaml", &webhooks.join("\n---\n"))], &commands));
}

#[test]
fn completion() {
    let script = session(&[], &["completion fish"]);
    let lines = script.lines().filter(|line| line.contains("check-inject\" -s l") || line.starts_with("exit"));
    assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
}
