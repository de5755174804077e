//! Text to resources.
#![cfg(test)]

use std::time::Duration;

use lateen_api::kube::IntOrString;
use lateen_api::{FieldPath, Resource, locate, parse};

const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\nspec:\n  ports:\n  - port: 80\n";

fn resources(text: &str) -> Vec<Resource> {
    let manifests = parse(text.as_bytes()).unwrap();
    assert_eq!(manifests.unidentified, []);
    manifests.resources.into_iter().map(|located| located.resource).collect()
}

fn refusal(text: &str) -> String {
    parse(text.as_bytes()).unwrap_err().remove(0).message
}

#[test]
fn every_spelling_of_a_manifest_reads_the_same() {
    let json = r#"{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"},"spec":{"ports":[{"port":80}]}}"#;
    for text in [
        format!("\u{feff}{}", SERVICE.replace('\n', "\r\n")),
        format!("# a\n---\n---\n{SERVICE}...\n---\n# b\n"),
        json.into(),
        json.replace(',', ",\n\t").replace('{', "{\n\t"),
        format!("[{json}]"),
        format!("apiVersion: v1\nkind: List\nitems: [{json}]"),
        "{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: a}, spec: {ports: [{port: 80}]}}]}".into(),
        format!("x: &x {{port: 1, protocol: TCP}}\n{}", SERVICE.replace("- port: 80", "- {<<: *x, port: 80}")),
        SERVICE.replace("name: a", "name: a\n  namespace: default\n  uid: u\n  creationTimestamp: null") + "status: {}",
    ] {
        assert_eq!(resources(&text), resources(SERVICE), "{text}");
    }
}

#[test]
fn the_api_servers_defaults_apply() {
    let Resource::Service(service) = &resources(SERVICE)[0] else { panic!() };
    assert_eq!(service.spec.ports[0].target_port, IntOrString::Int(80));

    let text = "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: a},
        spec: {parentRefs: [{name: g}], rules: [{matches: [], backendRefs: [{name: s, port: 80}]}]}}";
    let Resource::HttpRoute(route) = &resources(text)[0] else { panic!() };
    let rule = &route.spec.rules[0];
    assert_eq!((rule.matches[0].path.value.as_str(), rule.backend_refs[0].weight), ("/", 1));
    assert_eq!(route.spec.parent_refs[0].kind, "Gateway");
}

#[test]
fn a_pods_status_is_folded_in() {
    let text = "{apiVersion: v1, kind: Pod, metadata: {name: a},
        spec: {serviceAccount: old, initContainers: [{ports: [{containerPort: 0}, {containerPort: 81}]}]},
        status: {podIP: 10.0.0.1, podIPs: [{ip: 10.0.0.1}, {ip: 'fd00::1'}],
            conditions: [{type: Ready, status: 'True'}]}}";
    let Resource::Pod(pod) = &resources(text)[0] else { panic!() };
    assert_eq!((pod.spec.service_account.as_str(), pod.spec.ips.len(), pod.spec.ports.len()), ("old", 2, 1));
    assert!(pod.spec.is_ready());
}

#[test]
fn secrets_are_merged_and_never_printed() {
    let text = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: YQ==, b: YQ==}, stringData: {b: key}}";
    let Resource::Secret(secret) = &resources(text)[0] else { panic!() };
    assert_eq!((&*secret.spec.data["a"], &*secret.spec.data["b"]), (&b"a"[..], &b"key"[..]));
    assert_eq!(format!("{:?}", secret.spec.data["b"]), "<redacted>");
}

#[test]
fn mesh_settings_are_whole_or_refused() {
    let config = |mesh| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: istio, namespace: istio-system}},
                data: {{mesh: '{mesh}'}}}}"
        )
    };
    let Resource::MeshConfig(mesh) = &resources(&config("{connect_timeout: 1s, retired: 1}"))[0] else { panic!() };
    assert_eq!((mesh.spec.connect_timeout, mesh.spec.trust_domain.as_str()), (Duration::from_secs(1), "cluster.local"));
    assert_eq!((mesh.problems.len(), mesh.errors().count()), (1, 0));
    assert!(refusal(&config("connectTimeout: soon")).starts_with("data.mesh.connectTimeout"));
    assert!(refusal(&config("a: [")).contains("invalid YAML"));
}

#[test]
fn json_escapes_are_read_and_nul_does_not_end_a_file() {
    let text = r#"{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","annotations":{"a":"\ud83d\udc69\/"}}}"#;
    assert_eq!(resources(text)[0].meta().annotations["a"], "\u{1f469}/");
    for text in ["\0\0\0".into(), format!("{SERVICE}\0\n---\n{SERVICE}"), format!("{SERVICE}# \0\n---\n{SERVICE}")] {
        assert!(refusal(&text).contains("invalid YAML"), "{text:?}");
    }
}

#[test]
fn many_documents_are_ordinary() {
    assert_eq!(resources(&format!("{SERVICE}---\n").repeat(10_000)).len(), 10_000);
}

#[test]
fn depth_and_aliases_have_limits() {
    assert!(refusal(&("[".repeat(200) + &"]".repeat(200))).contains("nested"));
    let levels = |count, body: fn(usize) -> String| {
        (0..count).fold("l0: &l0 x\n".to_string(), |text, n| format!("{text}l{0}: &l{0} [{1}]\n", n + 1, body(n)))
    };
    assert!(refusal(&levels(200, |n| format!("*l{n}"))).contains("nested"));
    assert!(refusal(&levels(20, |n| format!("*l{n},").repeat(9))).contains("aliases expand"));
    assert!(refusal("a: &a [*a]").contains("invalid YAML"));
}

#[test]
fn a_field_can_be_found_again() {
    let path = FieldPath::spec().field("ports").index(0).field("port");
    let span = locate(SERVICE.as_bytes(), &resources(SERVICE)[0].id(), &path).unwrap();
    assert_eq!(&SERVICE[span.range()], "port: 80");
}

#[test]
fn damaged_text_yields_spans_within_it() {
    let original = include_str!("faults.yaml").split("\n---\n").collect::<Vec<_>>();
    let pieces =
        ["", "é", "\n", "[", "{", "*", "&a ", "'", "%", "\\", "-", "0", "null", "\0", ": ", "99999999999999999999"];
    let mut state = 1u64;
    let mut random = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    for _ in 0..1500 {
        let mut text = original[random(original.len())].to_string();
        let start = random(text.len());
        text.replace_range(start..text.len().min(start + random(4)), pieces[random(pieces.len())]);
        let spans: Vec<_> = match parse(text.as_bytes()) {
            Ok(manifests) => manifests.resources.into_iter().flat_map(|located| located.problem_spans).collect(),
            Err(notes) => notes.iter().map(|note| note.span).collect(),
        };
        assert!(spans.iter().all(|span| text.get(span.range()).is_some()), "{text}");
    }
}
