//! The commands about a running mesh, as they are typed: what goes to which stream, and how they exit.
#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use insta::assert_snapshot;
use tempfile::TempDir;

const MESH: &str = "\
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}, spec: {selector: {app: api}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: api, namespace: shop, labels: {app: api, sidecar.istio.io/inject: 'false'}},
 spec: {containers: [{name: app, image: api}]}}
";
/// With the mark that Windows puts first.
const DUMP: &str = "\u{feff}{\"configs\": [{\"static_clusters\": [{\"cluster\": {\"name\": \"agent\"}}]}]}";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("mesh.yaml", MESH), ("dump.json", DUMP)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn lateen(folder: &TempDir, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    command.current_dir(folder).env_clear().args(line.split(' '));
    command
}

/// Messages are marked with `!`.
fn transcript(folder: &TempDir, lines: &[impl AsRef<str>]) -> String {
    let one = |line: &str| {
        let output = lateen(folder, line).output().unwrap();
        let [data, messages] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let messages: String = messages.lines().map(|line| format!("! {line}").trim_end().to_owned() + "\n").collect();
        format!("$ lateen {line}\n{data}{messages}[{}]\n\n", output.status)
    };
    lines.iter().map(|line| one(line.as_ref())).collect()
}

#[test]
fn files() {
    let lines = [
        "pc clusters -f dump.json",
        "-i mesh proxy-config -o yaml c --file=dump.json",
        "-n shop x authz check -f dump.json",
        "-n shop x describe pod api -f mesh.yaml --proxy-admin-port 1",
        "des svc api.shop -f mesh.yaml --ignoreUnmeshed",
    ];
    assert_snapshot!(transcript(&folder(), &lines));
}

#[test]
fn mistakes() {
    let lines = [
        "proxy-stats",
        "pc routes api --nmae 80",
        "pc routes api -o xml",
        "pc routes",
        "pc routes -f absent.json",
        "pc routes -f mesh.yaml",
        "describe service apj -f mesh.yaml",
        "ps --xds-address localhost --plaintext",
        "ps --xds-address localhost:1 --cert-dir absent",
    ];
    assert_snapshot!(transcript(&folder(), &lines));
}

#[test]
fn nothing_answers() {
    // It keeps the port from others, and refuses every connection.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (folder, address) = (folder(), deaf.local_addr().unwrap().to_string());
    let kubeconfig = serde_json::json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{address}")}}],
    });
    fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let commands = ["ps", "pc routes api", "authz check svc/api", "describe pod api", "admin log", "bug-report"];
    let mut lines = commands.map(|command| format!("-c kubeconfig {command}")).to_vec();
    lines.extend([
        "ps -c absent".into(),
        format!("ps --control {address}"),
        format!("ps --xds-address {address} --plaintext"),
    ]);
    assert_snapshot!(transcript(&folder, &lines).replace(&address, "ADDRESS"));
    assert!(!folder.path().join("bug-report.tar.gz").exists());
}

#[test]
fn a_control_plane_on_this_machine() {
    let folder = folder();
    let ports = ["secure", "plaintext", "monitoring"].map(|port| format!("--{port}-addr=127.0.0.1:0"));
    let mut control = lateen(&folder, "control --config mesh.yaml").args(ports).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(control.stderr.take().unwrap()).lines().map(Result::unwrap);
    let serving = log.find(|line| line.contains("monitoring=")).unwrap();
    let address = |name| serving.split(' ').find_map(|word| word.strip_prefix(name)).unwrap();
    let (monitoring, xds) = (address("monitoring="), address("plaintext="));
    let lines = [
        format!("ps --control {monitoring}"),
        format!("ps --xds-address {xds} --plaintext --insecure -o json"),
        format!("ps api.shop --file dump.json --xds-address {xds} --plaintext"),
        format!("x internal-debug --list --xds-address {xds} --plaintext"),
        format!("x internal-debug synz --control {monitoring}"),
        format!("admin log --control {monitoring} --level ca:error"),
        format!("admin log --control {monitoring} --level adz:debug"),
        format!("-n shop admin log --control {monitoring}"),
    ];
    let text = transcript(&folder, &lines);
    control.kill().unwrap();
    control.wait().unwrap();
    // The longer first, since one may start with the other.
    let mut names = [(monitoring, "MONITORING"), (xds, "XDS")];
    names.sort_by_key(|(address, _)| std::cmp::Reverse(address.len()));
    assert_snapshot!(names.iter().fold(text, |text, (address, name)| text.replace(address, name)));
}
