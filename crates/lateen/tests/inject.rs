//! What `lateen kube-inject` prints, and how it exits.
#![cfg(test)]

use std::fs;
use std::process::Command;

use serde_json::Value;

const POD: &str = "{spec: {containers: [{name: app, image: app}]}}";

/// The manifests if it succeeds, and its messages.
fn kube_inject(manifests: impl AsRef<[u8]>, flags: &[&str]) -> (Option<String>, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("app.yaml"), manifests).unwrap();
    fs::write(folder.path().join("values.yaml"), "global: {hub: hub, tag: t}").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    let output = command.current_dir(&folder).args(["kube-inject", "-f", "app.yaml"]).args(flags).output().unwrap();
    assert!(output.status.success() || output.stdout.is_empty());
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.success().then_some(stdout), stderr)
}

fn workload(api_version: &str, kind: &str, spec: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: web}}, spec: {spec}}}")
}

#[test]
fn workloads_are_injected_and_other_documents_keep_their_text() {
    let template = format!("{{template: {POD}}}");
    let items = [
        workload("apps/v1", "StatefulSet", &template),
        workload("batch/v1", "CronJob", &format!("{{jobTemplate: {{spec: {template}}}}}")),
    ];
    let service = "# The front.\nkind:   Service\ndata: |\n  --- not a separator\n";
    let rollout = workload("argoproj.io/v1alpha1", "Rollout", &template);
    let file = format!("{service}--- # All\n{{kind: List, items: [{}]}}\n---\n---\n{rollout}", items.join(", "));
    let (output, messages) = kube_inject(&file, &["--revision", "v2"]);
    let output = output.unwrap();
    assert!(
        output.starts_with(&format!("---\n{service}---\n")) && output.ends_with(&format!("---\n{rollout}\n")),
        "{output}"
    );
    assert_eq!(output.matches("istiod-v2.istio-system.svc").count(), 2);
    assert_eq!(
        messages,
        "note: Rollout web gets no sidecar: its kind is not a known workload; let the webhook inject its pods\n"
    );
    let as_windows_saves_it = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    assert_eq!(kube_inject(as_windows_saves_it, &["--revision", "v2"]).0.unwrap(), output);
}

#[test]
fn values_mean_to_kubectl_what_they_did() {
    let container = r#"{name: app, tty: yes, mode: 0644, a: 1, a: 2, args: ["no", "010", "1e3", " a\n  b \n"]}"#;
    let output = kube_inject(workload("v1", "Pod", &format!("{{containers: [{container}]}}")), &[]).0.unwrap();
    let expected = serde_json::json!({"name": "app", "tty": true, "mode": 420, "a": 2, "args": ["no", "010", "1e3", " a\n  b \n"]});
    let mut injected = serde_saphyr::from_str::<Value>(&output).unwrap()["spec"]["containers"][0].take();
    injected.as_object_mut().unwrap().remove("lifecycle");
    assert_eq!(injected, expected);
}

#[test]
fn a_namespace_and_a_proxy_config_in_the_file_count() {
    let file = [
        &workload("apps/v1", "Deployment", &format!("{{template: {POD}}}")),
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {lateen.mesh/proxy: envoy}}}",
        &workload("networking.istio.io/v1beta1", "ProxyConfig", "{concurrency: 7}"),
    ];
    let output = kube_inject(file.join("\n---\n"), &["-n", "shop", "--valuesFile", "values.yaml"]).0.unwrap();
    assert!(output.contains("image: hub/lateen-envoy:t\n") && output.contains("--concurrency=7"), "{output}");
}

#[test]
fn a_failure_names_its_cause_and_prints_no_manifest() {
    let annotated = "{template: {metadata: {annotations: {sidecar.istio.io/proxyCPU: lots}}, spec: {containers: []}}}";
    let failures = [
        kube_inject(
            format!(
                "kind: Service\n---\n{}\n---\n{}",
                workload("apps/v1", "Deployment", annotated),
                workload("batch/v1", "Job", "{}")
            ),
            &[],
        ),
        kube_inject("a: 1\n---\nb: 2\n\tc: 3\n", &[]),
        kube_inject(b"\xff\xfea\0", &[]),
        kube_inject("", &["--meshConfigFile", "absent.yaml"]),
    ];
    assert!(failures.iter().all(|(output, _)| output.is_none()));
    insta::assert_snapshot!(failures.map(|(_, messages)| messages).concat());
}
