//! Which routes a host has. Each route answers with a status that tells whose it is.

use super::world;
use crate::support::{
    notation,
    outline::routes,
    world::{World, gateway, sidecar},
};

const A: &str = "a.one.svc.cluster.local";
const OLD: &str = r#"creationTimestamp: "2021-01-01T00:00:00Z""#;
const NEW: &str = r#"creationTimestamp: "2022-01-01T00:00:00Z""#;
const GATEWAY: &str = r#"Gateway one/g {servers: [{port: {name: http, number: 80, protocol: HTTP}, hosts: ["*"]}]}"#;

fn answers(path: &str, status: u16) -> String {
    format!("{{match: [{{uri: {{prefix: {path}}}}}], directResponse: {{status: {status}}}}}")
}

/// For sidecars in `one`, `two` and `three`.
fn routes_of_a(fixture: &str) -> [String; 3] {
    let mut world = world(fixture);
    ["one", "two", "three"].map(|namespace| routes(&world.view_of(sidecar(namespace)), "80", A))
}

#[test]
fn a_short_name_is_in_the_namespace_of_its_resource() {
    let fixture = "VirtualService two/r {hosts: [a], http: [{directResponse: {status: 201}}]}
                   VirtualService two/s {hosts: [a.one.svc.cluster.local], http: [{route: [{destination: {host: b}}]}]}";
    assert_eq!(routes_of_a(fixture), ["/ b.two:80"; 3]);
}

#[test]
fn only_its_own_namespace_calls_a_service_by_its_bare_name() {
    let mut world = world("");
    let (one, two) = (world.view_of(sidecar("one")), world.view_of(sidecar("two")));
    assert_eq!([routes(&one, "80", "a"), routes(&two, "80", "a")], ["/ a.one:80", "none"]);
    for name in ["a.one", "a.one.svc", "a.one.svc.cluster.local.", "10.0.0.1"] {
        assert_eq!(routes(&two, "80", name), "/ a.one:80", "{name}");
    }
}

#[test]
fn the_oldest_has_the_host_and_ties_go_to_the_name() {
    let rivals = |first, second| {
        let (x, y) = (answers("/x", 201), answers("/y", 202));
        routes_of_a(&format!(
            "VirtualService two/a [{first}] {{hosts: [{A}], http: [{x}]}}
             VirtualService one/b [{second}] {{hosts: [{A}], http: [{y}]}}"
        ))
    };
    assert_eq!(rivals(NEW, OLD), ["/y 202"; 3]);
    assert_eq!(rivals(OLD, OLD), ["/x 201"; 3]);
}

#[test]
fn a_narrower_export_beats_age() {
    let fixture = format!(
        "VirtualService one/public [{OLD}] {{hosts: [{A}], http: [{}]}}
         VirtualService one/shared [{OLD}] {{hosts: [{A}], exportTo: [two, three], http: [{}]}}
         VirtualService two/private [{NEW}] {{hosts: [{A}], exportTo: [.], http: [{}]}}",
        answers("/", 201),
        answers("/", 202),
        answers("/", 203),
    );
    assert_eq!(routes_of_a(&fixture), ["/ 201", "/ 203", "/ 202"]);
}

#[test]
fn the_closest_host_beats_age() {
    let mut world = world(&format!(
        r#"VirtualService one/wide [{OLD}] {{hosts: ["*.local"], http: [{}]}}
           VirtualService one/close [{NEW}] {{hosts: ["*.one.svc.cluster.local"], http: [{}]}}"#,
        answers("/", 201),
        answers("/", 202),
    ));
    let proxy = world.connect(sidecar("one"));
    assert_eq!(["a", "b.two"].map(|host| routes(&world.view(proxy), "80", host)), ["/ 202", "/ 201"]);
    world.put(&format!("VirtualService one/exact [{NEW}] {{hosts: [a], http: [{}]}}", answers("/", 203)));
    assert_eq!(routes(&world.view(proxy), "80", "a"), "/ 203");
}

#[test]
fn those_that_ask_to_merge_do_with_catch_alls_last() {
    let merge = r#"annotations: {lateen.mesh/merge: "true"}"#;
    let fixture = format!(
        "VirtualService one/a [{merge}] {{hosts: [a], http: [{}]}}
         VirtualService one/b {{hosts: [a], http: [{}]}}
         VirtualService one/c [{merge}] {{hosts: [a], http: [{}]}}",
        answers("/", 201),
        answers("/b", 202),
        answers("/c", 203),
    );
    assert_eq!(routes_of_a(&fixture)[0], "/c 203, / 201");
}

#[test]
fn a_scope_takes_only_the_routes_of_namespaces_that_it_lists() {
    let fixture = format!(
        "Sidecar one/s {{egress: [{{hosts: [./*]}}]}}
         VirtualService two/r {{hosts: [{A}], http: [{}]}}",
        answers("/", 201)
    );
    assert_eq!(routes_of_a(&fixture), ["/ a.one:80", "/ 201", "/ 201"]);
}

#[test]
fn a_delegate_stays_within_its_root_and_must_be_exported_to_it() {
    let with_export = |export| {
        let fixture = format!(
            "VirtualService one/root {{hosts: [a], http: [
               {{match: [{{uri: {{prefix: /b}}}}], delegate: {{name: leaf, namespace: two}}}}, {}]}}
             VirtualService two/leaf {{exportTo: [{export}], http: [{}, {}, {{route: [{{destination: {{host: b}}}}]}}]}}",
            answers("/", 201),
            answers("/b/inner", 202),
            answers("/outer", 203),
        );
        routes_of_a(&fixture)[2].clone()
    };
    assert_eq!(with_export("one"), "/b/inner 202, /b b.two:80, / 201");
    assert_eq!(with_export("."), "/ 201");
}

#[test]
fn a_consumers_http_route_overrides_the_producers_in_its_namespace() {
    let route = |id, path| {
        format!(
            r#"HttpRoute {id} {{parentRefs: [{{group: "", kind: Service, namespace: one, name: a}}],
                 rules: [{{matches: [{{path: {{value: {path}}}}}], backendRefs: [{{name: a, namespace: one, port: 80}}]}}]}}
            "#
        )
    };
    let fixture = route("one/r", "/producer") + &route("two/r", "/consumer");
    assert_eq!(routes_of_a(&fixture), ["/producer a.one:80", "/consumer a.one:80", "/producer a.one:80"]);
}

#[test]
fn a_gateway_merges_routes_the_narrowest_export_first_and_catch_alls_last() {
    let on_gateway = "hosts: [x.example.com], gateways: [one/g]";
    let mut world = world(&format!(
        "{GATEWAY}
         VirtualService two/public [{OLD}] {{{on_gateway}, http: [{}, {}]}}
         VirtualService two/shared [{NEW}] {{{on_gateway}, exportTo: [one], http: [{}]}}
         VirtualService one/z [{NEW}] {{{on_gateway}, exportTo: [.], http: [{}]}}
         VirtualService two/hidden {{{on_gateway}, exportTo: [.], http: [{}]}}
         VirtualService two/younger [{NEW}] {{{on_gateway}, http: [{}]}}",
        answers("/public", 201),
        answers("/", 202),
        answers("/shared", 203),
        answers("/private", 204),
        answers("/hidden", 205),
        answers("/younger", 206),
    ));
    let expected = "/private 204, /shared 203, /public 201, /younger 206, / 202";
    assert_eq!(routes(&world.view_of(gateway("one")), "http.80", "x.example.com"), expected);
}

#[test]
fn a_server_admits_only_the_namespaces_that_it_names() {
    let route = |id, path| {
        format!("VirtualService {id} {{hosts: [x.example.com], gateways: [one/g], http: [{}]}}\n", answers(path, 201))
    };
    let fixture =
        GATEWAY.replace(r#""*""#, r#""two/*.example.com""#) + "\n" + &route("one/r", "/1") + &route("two/r", "/2");
    assert_eq!(routes(&world(&fixture).view_of(gateway("one")), "http.80", "x.example.com"), "/2 201");
}

#[test]
fn a_broken_action_answers_500_and_a_broken_match_is_dropped() {
    let mut world = World::new(notation::unchecked(
        r#"Service one/a {ports: [{name: http, port: 80}]}
           VirtualService one/r {hosts: [a], http: [
             {match: [{uri: {regex: "("}}], directResponse: {status: 201}},
             {match: [{uri: {prefix: /broken}}], timeout: soon, route: [{destination: {host: a}}]},
             {route: [{destination: {host: a}}]}]}"#,
    ));
    assert_eq!(routes(&world.view_of(sidecar("one")), "80", "a"), "/broken 500, / a.one:80");
}
