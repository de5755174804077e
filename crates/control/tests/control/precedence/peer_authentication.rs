//! Whether a workload's port takes mutual TLS, plaintext or both, and whether its callers agree.

use lateen_xds::{ResourceType, View};
use serde_json::Value;

use super::world;
use crate::support::{
    notation,
    outline::find,
    world::{World, items, sidecar},
};

const LEVELS: [Option<&str>; 5] = [None, Some("UNSET"), Some("DISABLE"), Some("PERMISSIVE"), Some("STRICT")];
const POD: &str = r#"Pod one/proxy [labels: {app: a, security.istio.io/tlsMode: istio}]
    spec: {containers: [{name: app}]}, status: {podIP: 10.1.0.1, conditions: [{type: Ready, status: "True"}]}"#;

/// What the chains that Envoy would choose from for this port amount to.
fn mode(view: &View, port: u16) -> &'static str {
    let listener = find(view, ResourceType::Listener, "virtualInbound");
    let on = |port: Value| -> Vec<_> {
        items(&listener["filter_chains"])
            .iter()
            .filter(|it| it["filter_chain_match"]["destination_port"] == port)
            .collect()
    };
    let chains = Some(on(port.into())).filter(|own| !own.is_empty()).unwrap_or_else(|| on(Value::Null));
    let is_mutual = |chain: &&Value| chain["transport_socket"]["typed_config"]["require_client_certificate"] == true;
    match (chains.iter().any(is_mutual), chains.iter().all(is_mutual)) {
        (true, true) => "STRICT",
        (true, false) => "PERMISSIVE",
        (false, _) => "DISABLE",
    }
}

fn is_called_with_mutual_tls(view: &View) -> bool {
    let endpoints = find(view, ResourceType::Endpoints, "outbound|80||a.one.svc.cluster.local");
    endpoints["endpoints"][0]["lb_endpoints"][0]["metadata"].is_object()
}

#[test]
fn the_narrowest_level_that_sets_a_mode_decides_in_every_combination() {
    let mut world = world(POD);
    let proxy = world.connect(sidecar("one"));
    for combination in 0..LEVELS.len().pow(4) {
        let levels = [1, 5, 25, 125].map(|place| LEVELS[combination / place % 5]);
        let [port, workload, namespace, mesh] = levels;
        let general = |mode: Option<&str>| mode.map(|mode| format!("mtls: {{mode: {mode}}},")).unwrap_or_default();
        let ports = port.map(|mode| format!("portLevelMtls: {{80: {{mode: {mode}}}, 81: {{mode: {mode}}}}}"));
        let selecting =
            format!("selector: {{matchLabels: {{app: a}}}}, {} {}", general(workload), ports.unwrap_or_default());
        let policies = [
            ("istio-system/mesh", mesh, general(mesh)),
            ("one/namespace", namespace, general(namespace)),
            ("one/workload", workload.or(port), selecting),
        ];
        let changes = policies.map(|(name, level, spec)| {
            let id = format!("PeerAuthentication {name}");
            (notation::id(&id), level.and_then(|_| notation::resources(&format!("{id} {{{spec}}}")).pop()))
        });
        world.apply(changes.into());

        let expected =
            |from| levels[from..].iter().flatten().find(|mode| **mode != "UNSET").map_or("PERMISSIVE", |it| it);
        let view = world.view(proxy);
        // A service has port 80, only the policy names 81, and nothing names 82.
        assert_eq!([80, 81, 82].map(|port| mode(&view, port)), [expected(0), expected(0), expected(1)], "{levels:?}");
        assert_eq!(is_called_with_mutual_tls(&view), expected(0) != "DISABLE", "{levels:?}");
    }
}

#[test]
fn a_port_is_the_workloads_not_the_services() {
    let view = World::of(
        "Service one/a {ports: [{name: http, port: 80, targetPort: 8080}], selector: {app: a}}
         PeerAuthentication one/p {selector: {matchLabels: {app: a}}, mtls: {mode: STRICT}, portLevelMtls: {80: {mode: DISABLE}}}",
    )
    .view_of(sidecar("one"));
    assert_eq!(mode(&view, 8080), "STRICT");
}

#[test]
fn the_oldest_of_one_level_counts() {
    let mut world = world(
        r#"PeerAuthentication one/a [creationTimestamp: "2022-01-01T00:00:00Z"] {mtls: {mode: DISABLE}}
           PeerAuthentication one/b [creationTimestamp: "2021-01-01T00:00:00Z"] {mtls: {mode: STRICT}}"#,
    );
    assert_eq!(mode(&world.view_of(sidecar("one")), 80), "STRICT");
}

#[test]
fn a_selector_in_the_root_namespace_selects_nothing() {
    let mut world = world(
        "PeerAuthentication istio-system/mesh {mtls: {mode: STRICT}}
         PeerAuthentication istio-system/p {selector: {matchLabels: {app: a}}, mtls: {mode: DISABLE}}",
    );
    assert_eq!(["one", "istio-system"].map(|namespace| mode(&world.view_of(sidecar(namespace)), 80)), ["STRICT"; 2]);
}

#[test]
fn an_unreadable_mode_is_strict() {
    let mut world = World::new(notation::unchecked("PeerAuthentication one/p {mtls: {mode: STRIKT}}"));
    assert_eq!(mode(&world.view_of(sidecar("one")), 80), "STRICT");
}
