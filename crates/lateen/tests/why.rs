//! What `lateen explain`, `lateen diff` and `lateen test` print, and how they exit.
#![cfg(test)]

use std::{fs, process::Command};

use insta::assert_snapshot;
use serde_json::{Value, json};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/why");

/// `line` is split at spaces, and `more` is not.
fn lateen(line: &str, more: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    let output = command.current_dir(FOLDER).env_clear().args(line.split(' ')).args(more).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let err = if err.is_empty() { err } else { format!("--- standard error\n{err}") };
    format!("{out}{err}{}", if output.status.success() { String::new() } else { output.status.to_string() })
}

fn explain(line: &str) -> String {
    lateen(&format!("explain -f shop --from {line}"), &[])
}

/// The text stands in a file, whose name replaces `FILE` and is left out of the result.
fn with_file(line: &str, text: impl AsRef<[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file.yaml");
    fs::write(&path, text).unwrap();
    lateen(&line.replace("FILE", path.to_str().unwrap()), &[]).replace(&format!("{}/", folder.path().display()), "")
}

#[test]
fn explains_a_split_and_a_deny_rule() {
    assert_snapshot!(explain("shop/web http://api/admin -X POST"));
}

#[test]
fn explains_a_rewrite_and_the_nearest_rule() {
    assert_snapshot!(explain("jobs/batch http://api.shop/v2/orders -X POST"));
}

#[test]
fn explains_a_gateway() {
    assert_snapshot!(explain("outside http://shop.example.com/"));
}

#[test]
fn explains_connections_and_egress() {
    let calls = ["legacy/old tcp://db.shop:5432", "shop/web https://bank.example.org", "jobs/batch http://web.shop"];
    assert_snapshot!(calls.map(explain).join("\n"));
}

#[test]
fn explains_what_is_uncertain() {
    assert_snapshot!(explain("shop/web http://api/v2/ -X POST -f changes/extensions.yaml"));
}

#[test]
fn a_secret_that_the_files_lack_is_presumed() {
    let gateway =
        "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: door, namespace: shop}, spec:
  {gatewayClassName: istio, listeners: [{name: a, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: key}]}}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web, namespace: shop}, spec:
  {parentRefs: [{name: door}], rules: [{backendRefs: [{name: web, port: 80}]}]}}";
    let output = with_file("explain -f shop/workloads.yaml -f FILE --from outside https://shop.example.com", gateway);
    assert!(output.ends_with("reaches shop/web on port 8080, over mutual TLS, if the certificates pass\n"), "{output}");
}

#[test]
fn explains_ambient_hops() {
    let read = |name| fs::read_to_string(format!("{FOLDER}/{name}.yaml")).unwrap();
    let workloads = read("shop/workloads");
    let (_, without_namespace) = workloads.split_once("---").unwrap();
    let mesh = format!("{}---{without_namespace}", read("changes/ambient"));
    let explain = |call| with_file(&format!("explain -f FILE -f shop/routing.yaml --from {call}"), &mesh);
    assert_snapshot!(["shop/web http://api/v2/orders", "legacy/old tcp://db.shop:5432"].map(explain).join("\n"));
}

#[test]
fn diffs_a_move_to_ambient_mode() {
    assert_snapshot!(lateen("diff -f shop changes/ambient.yaml", &[]));
}

#[test]
fn explains_as_json_and_yaml() {
    let [json, yaml] = ["json", "yaml"].map(|format| explain(&format!("legacy/old tcp://db.shop:5432 -o {format}")));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), serde_saphyr::from_str::<Value>(&yaml).unwrap());
    assert_snapshot!(json);
}

#[test]
fn claims_stand_for_a_token() {
    let outcome = |role: &str| {
        let claims = json!({"iss": "https://login.example.com", "role": role}).to_string();
        let output = lateen("explain -f shop -n shop --from web http://api/admin -o json --claims", &[&claims]);
        serde_json::from_str::<Value>(&output).unwrap()["outcomes"][0]["result"].clone()
    };
    assert_eq!([outcome("admin"), outcome("guest")], ["delivered", "answered"]);
}

#[test]
fn says_what_is_wrong_with_a_question() {
    let calls = [
        "shop/wbe http://api",
        "web http://api",
        "shop/web http://apo",
        "jobs/batch http://api",
        "shop/web ftp://api",
        "shop/web tcp://db",
        "shop/web http://api:0",
        "shop/web tcp://db:5432 -X GET",
        "shop/web http://api --sni api",
        "shop/web http://api --claims {}",
        "outside http://other.example.com --via shop/dor",
        "shop/web http://api -f absent.yaml",
    ];
    assert_snapshot!(calls.map(|call| format!("{call}\n{}\n", explain(call))).join("\n"));
}

#[test]
fn diffs_access() {
    assert_snapshot!(lateen("diff -f shop changes/access.yaml", &[]));
}

#[test]
fn diffs_a_callers_identity() {
    assert_snapshot!(lateen("diff -f shop changes/account.yaml", &[]));
}

#[test]
fn diffs_routes() {
    assert_snapshot!(lateen("diff -f shop changes/routes.yaml --proxy envoy", &[]));
}

#[test]
fn diffs_as_markdown() {
    assert_snapshot!(lateen("diff -f shop changes/plaintext.yaml --proxy envoy -o markdown --exit-code", &[]));
}

#[test]
fn diffs_as_json() {
    assert_snapshot!(lateen("diff -f shop changes/plaintext.yaml --proxy envoy -o json", &[]));
}

#[test]
fn diffs_whole_meshes() {
    assert_snapshot!(lateen("diff shop shop/workloads.yaml", &[]));
}

#[test]
fn a_mesh_does_not_differ_from_itself() {
    assert_snapshot!(lateen("diff shop shop --exit-code", &[]));
}

fn policy(rules: &str) -> String {
    let head = "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: api, namespace: shop}";
    format!("{head}\nspec: {{selector: {{matchLabels: {{app: api}}}}, rules: [{rules}]}}")
}

#[test]
fn rules_that_mean_the_same_change_no_access() {
    let web = "{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}";
    let reads = "{from: [{source: {namespaces: [jobs]}}], to: [{operation: {methods: [GET]";
    let rules = format!("{reads}, paths: [/a*]}}}}]}}, {web}, {reads}, notPaths: [/a/b]}}}}]}}");
    assert!(with_file("diff -f shop FILE --exit-code", policy(&rules)).starts_with("No call is handled differently."));
}

#[test]
fn users_text_cannot_end_a_markdown_block_or_style_a_terminal() {
    let rules = r#"{when: [{key: "request.headers[a]", values: ["\n```\n# \e[31m"]}]}"#;
    let output = with_file("diff -f shop FILE -o markdown", policy(rules));
    assert!(output.contains("a is \u{fffd}```\u{fffd}# \u{fffd}[31m"), "{output}");
}

#[test]
fn expectations_pass() {
    assert_snapshot!(lateen("test -f shop expectations.yaml", &[]));
}

#[test]
fn expectations_fail() {
    let tests = "tests:
- {from: jobs/batch, to: 'http://web.shop', expect: {allowed: true, subset: v1, shares: {502: 50}}}
- {from: shop/wbe, to: 'http://web.shop', expect: {allowed: true}}
- {name: A closed port is no denial, from: legacy/old, to: 'tcp://db.shop:1', expect: {allowed: false}}
- {name: <a> & \"b\", from: shop/web, to: 'http://api', method: POST, expect: {service: api.shop.svc.cluster.local}}";
    let run = |format| with_file(&format!("test -f shop -f changes/extensions.yaml FILE -o {format}"), tests);
    assert_snapshot!("expectations_fail", run("text"));
    assert_snapshot!("expectations_fail_as_junit", run("junit"));
}

#[test]
fn expectations_as_windows_saves_them() {
    let text = fs::read_to_string(format!("{FOLDER}/expectations.yaml")).unwrap();
    let saved = format!("\u{feff}---\r\n{}---\r\n", text.replace('\n', "\r\n"));
    assert_eq!(with_file("test -f shop FILE", saved), lateen("test -f shop expectations.yaml", &[]));
}

#[test]
fn says_what_is_wrong_with_expectations() {
    let files: [&[u8]; 7] = [
        b"",
        b"\xff\xfet\0",
        b"tests:\n- {from: a, to: b, expect: {}}",
        b"tests:\n- {from: a, to: b, expect: {alowed: true}}",
        b"tests:\n- {from: a, expect: {allowed: true}}",
        b"tests:\n- {from: a, to: b, expect: {status: denied}}",
        b"tests:\n- {from: a, to: b, to: c, expect: {status: 200}}",
    ];
    let outputs = files.map(|text| with_file("test -f shop FILE", text));
    assert_snapshot!(format!("{}\n{}", outputs.join("\n"), lateen("test -f shop absent.yaml", &[])));
}
