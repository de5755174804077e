//! Which services a proxy is told about.

use lateen_xds::ResourceType;

use super::world;
use crate::support::{
    notation,
    outline::{find, routes, upstreams},
    world::{World, gateway, sidecar},
};

const ENTRY: &str = "hosts: [x.example.com], resolution: DNS, ports: [{name: http, number: 80, protocol: HTTP}]";

/// By sidecars in `one`, `two` and `three`.
fn seen(fixture: &str) -> [String; 3] {
    let mut world = world(fixture);
    ["one", "two", "three"].map(|namespace| upstreams(&world.view_of(sidecar(namespace))))
}

#[test]
fn export_to_limits_a_service() {
    let fixture = format!(
        r#"Service two/b [annotations: {{networking.istio.io/exportTo: "., three"}}] {{ports: [{{port: 80}}]}}
           ServiceEntry one/x {{{ENTRY}, exportTo: [.]}}"#
    );
    assert_eq!(seen(&fixture), ["a.one:80 x.example.com:80", "a.one:80 b.two:80", "a.one:80 b.two:80"]);
}

#[test]
fn the_mesh_default_applies_without_export_to() {
    let fixture = format!(
        r#"MeshConfig istio-system/istio {{defaultServiceExportTo: [.]}}
           ServiceEntry one/x {{{ENTRY}, exportTo: ["*"]}}"#
    );
    assert_eq!(seen(&fixture), ["a.one:80 x.example.com:80", "b.two:80 x.example.com:80", "x.example.com:80"]);
}

#[test]
fn discovery_selectors_hide_namespaces_with_their_rules() {
    let mut world = world(
        "MeshConfig istio-system/istio {discoverySelectors: [{matchLabels: {mesh: member}}]}
         Namespace one [labels: {mesh: member}]
         VirtualService two/r {hosts: [a.one.svc.cluster.local], http: [{directResponse: {status: 201}}]}",
    );
    let proxy = world.connect(sidecar("one"));
    let outline = |view| [upstreams(&view), routes(&view, "80", "a")];
    assert_eq!(outline(world.view(proxy)), ["a.one:80", "/ a.one:80"]);
    world.put("Namespace two [labels: {mesh: member}]");
    assert_eq!(outline(world.view(proxy)), ["a.one:80 b.two:80", "/ 201"]);
}

#[test]
fn the_root_sidecar_is_every_namespaces_default_and_its_dot_is_theirs() {
    let fixture = r#"Sidecar istio-system/s {egress: [{hosts: [./*]}]}
                     Sidecar three/s {egress: [{hosts: ["*/*", ~one/*]}]}"#;
    assert_eq!(seen(fixture), ["a.one:80", "b.two:80", "b.two:80"]);
}

#[test]
fn a_sidecar_that_selects_the_proxy_wins_and_the_oldest_of_those() {
    let fixture = r#"
        Sidecar one/all {egress: [{hosts: [one/*]}]}
        Sidecar one/a [creationTimestamp: "2022-01-01T00:00:00Z"] {workloadSelector: {labels: {app: a}}, egress: [{hosts: ["*/*"]}]}
        Sidecar one/z [creationTimestamp: "2021-01-01T00:00:00Z"] {workloadSelector: {labels: {app: a}}, egress: [{hosts: [two/*]}]}
        Sidecar two/other {workloadSelector: {labels: {app: other}}, egress: [{hosts: [./*]}]}
        Sidecar istio-system/s {workloadSelector: {labels: {app: a}}, egress: [{hosts: [./*]}]}"#;
    assert_eq!(seen(fixture), ["b.two:80", "a.one:80 b.two:80", "a.one:80 b.two:80"]);
}

#[test]
fn a_scope_includes_where_its_routes_send_but_not_what_is_private() {
    let fixture = format!(
        "Sidecar one/s {{egress: [{{hosts: [./*]}}]}}
         ServiceEntry two/x {{{ENTRY}, exportTo: [.]}}
         VirtualService one/r {{hosts: [a], http: [{{route: [{{destination: {{host: b.two.svc.cluster.local}}}}],
           mirror: {{host: x.example.com}}}}]}}"
    );
    assert_eq!(seen(&fixture)[0], "a.one:80 b.two:80");
}

#[test]
fn a_final_dot_does_not_let_an_entry_have_every_host() {
    let entry = r#"ServiceEntry one/x {hosts: ["*."], ports: [{name: http, number: 80, protocol: HTTP}]}"#;
    assert_eq!(upstreams(&World::new(notation::unchecked(entry)).view_of(sidecar("one"))), "");
}

#[test]
fn a_sidecar_resource_does_not_narrow_a_gateway() {
    let view = world("Sidecar one/s {egress: [{hosts: [./*]}]}").view_of(gateway("one"));
    assert_eq!(upstreams(&view), "a.one:80 b.two:80");
}

#[test]
fn of_rivals_for_a_host_the_own_namespace_wins_then_the_oldest() {
    let mut world = world(&format!(
        r#"ServiceEntry one/x [creationTimestamp: "2022-01-01T00:00:00Z"] {{{ENTRY}}}
           ServiceEntry two/x [creationTimestamp: "2021-01-01T00:00:00Z"] {{{ENTRY}}}"#
    ));
    for (proxy, owner) in [("one", "one"), ("two", "two"), ("three", "two")] {
        let cluster = find(&world.view_of(sidecar(proxy)), ResourceType::Cluster, "outbound|80||x.example.com");
        assert_eq!(cluster["metadata"]["filter_metadata"]["istio"]["services"][0]["namespace"], owner);
    }
}
