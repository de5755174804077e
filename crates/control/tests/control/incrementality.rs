//! The work for a change, and what is sent for it, are in proportion to the change.

use lateen_compile::Claims;
use lateen_control::Outcome;
use lateen_xds::{ResourceType, StreamId};

use crate::support::world::{World, differences, gateway, sidecar};

/// In `n0`, with no Sidecar resource.
const WIDE: StreamId = StreamId(0);
/// In `n1`, which sees only itself.
const NARROW: StreamId = StreamId(1);
const LARGE: usize = 300;

pub(crate) fn pod(number: usize, ready: &str, labels: &str) -> String {
    format!(
        r#"Pod n{}/p{number} [labels: {{app: s{number}, {labels}}}] spec: {{containers: [{{name: app}}]}},
             status: {{podIP: 10.1.{}.{}, conditions: [{{type: Ready, status: "{ready}"}}]}}
        "#,
        number % 10,
        number / 200,
        number % 200 + 2,
    )
}

pub(crate) fn service(number: usize, metadata: &str) -> String {
    let spec = format!("clusterIP: 10.0.{}.{}, selector: {{app: s{number}}}", number / 200, number % 200 + 1);
    format!("Service n{}/s{number} [{metadata}] {{{spec}, ports: [{{name: http, port: 80}}]}}\n", number % 10)
}

pub(crate) fn route(number: usize, metadata: &str, timeout: &str) -> String {
    let rule = format!("{{timeout: {timeout}, route: [{{destination: {{host: s{number}}}}}]}}");
    format!("VirtualService n{}/r{number} [{metadata}] {{hosts: [s{number}], http: [{rule}]}}\n", number % 10)
}

/// Services in ten namespaces, each with a pod and a route.
pub(crate) fn services(count: usize) -> String {
    (0..count).flat_map(|it| [service(it, ""), pod(it, "True", ""), route(it, "", "1s")]).collect()
}

fn world(size: usize) -> World {
    let mut world = World::of(&(services(size) + "Sidecar n1/s {egress: [{hosts: [./*]}]}"));
    for claims in [sidecar("n0"), sidecar("n1"), sidecar("n2"), gateway("n0")] {
        world.connect(claims);
    }
    world
}

/// Also what differs for the wide proxy.
fn edit(world: &mut World, fixture: &str) -> (Outcome, Vec<String>) {
    let before = world.view(WIDE);
    let outcome = world.put(fixture);
    (outcome, differences(&before, &world.view(WIDE)))
}

pub(crate) fn runs(outcome: &Outcome, part_of_path: &str) -> u64 {
    outcome.runs.iter().filter(|(path, _)| path.contains(part_of_path)).map(|(_, count)| count).sum()
}

#[test]
fn readiness_changes_one_endpoint_set_at_a_cost_that_does_not_grow_with_the_mesh() {
    let [small, large] = [30, LARGE].map(|size| edit(&mut world(size), &pod(5, "False", "")));
    assert_eq!(large.1, ["eds outbound|80||s5.n5.svc.cluster.local"]);
    assert_eq!(small.0.runs, large.0.runs);
    for unrelated in ["slot_cluster", "virtual_host", "route_table", "encode_listener", "imports", "findings"] {
        assert_eq!(runs(&large.0, unrelated), 0, "{:?}", large.0.runs);
    }
}

#[test]
fn an_irrelevant_label_sends_nothing() {
    let (outcome, _) = edit(&mut world(LARGE), &pod(5, "True", "build: nightly"));
    assert!(outcome.views.is_empty());
    assert_eq!(runs(&outcome, "lateen_backend"), runs(&outcome, "slot_endpoints"), "{:?}", outcome.runs);
    assert!(runs(&outcome, "") < 20, "{:?}", outcome.runs);
}

#[test]
fn metadata_alone_reaches_no_back_end() {
    let mut world = world(LARGE);
    let noted = "annotations: {note: edited}, labels: {team: blue}";
    for fixture in [service(5, noted), route(5, noted, "1s"), format!("Namespace n5 [{noted}]")] {
        let (outcome, _) = edit(&mut world, &fixture);
        assert!(outcome.views.is_empty() && outcome.findings.is_empty(), "{fixture}");
        assert_eq!(runs(&outcome, "lateen_backend") + runs(&outcome, "imports"), 0, "{fixture}: {:?}", outcome.runs);
    }
    let (outcome, _) = edit(&mut world, &service(5, &format!(r#"{noted}, resourceVersion: "2", generation: 2"#)));
    assert_eq!(runs(&outcome, ""), 0, "{:?}", outcome.runs);
}

#[test]
fn a_route_edit_encodes_one_virtual_host() {
    let mut world = world(LARGE);
    let before = world.view(WIDE);
    let (outcome, changed) = edit(&mut world, &route(5, "", "2s"));
    assert_eq!(changed, ["rds 80"]);
    assert_eq!([runs(&outcome, "virtual_host"), runs(&outcome, "imports")], [1, 0], "{:?}", outcome.runs);

    let [old, new] = [before, world.view(WIDE)].map(|view| view.table(ResourceType::Route).get("80").unwrap().clone());
    let copied =
        old.chunks().iter().zip(new.chunks()).filter(|(old, new)| old.bytes().as_ptr() != new.bytes().as_ptr());
    assert!(new.chunks().len() > 10 && copied.count() <= 2, "only the table's head and one page are new");
}

#[test]
fn a_new_service_encodes_only_itself() {
    let (outcome, changed) = edit(&mut world(LARGE), &service(LARGE + 5, ""));
    let name = "outbound|80||s305.n5.svc.cluster.local";
    assert_eq!(changed, [format!("cds {name}"), format!("eds {name}"), "rds 80".into()]);
    for encoder in ["slot_cluster", "slot_endpoints", "virtual_host"] {
        assert_eq!(runs(&outcome, encoder), 1, "{:?}", outcome.runs);
    }
}

#[test]
fn a_change_outside_a_scope_is_nothing_to_its_proxy() {
    let mut world = world(30);
    let reaches = |outcome: Outcome| [WIDE, NARROW].map(|proxy| outcome.views.iter().any(|(it, _)| *it == proxy));
    let rule = |at| format!("DestinationRule n{at}/r {{host: s{at}, subsets: [{{name: v1}}]}}");
    for (namespace, expected) in [(5, [true, false]), (1, [true, true])] {
        for fixture in
            [pod(namespace, "False", ""), route(namespace, "", "2s"), service(namespace + 100, ""), rule(namespace)]
        {
            assert_eq!(reaches(world.put(&fixture)), expected, "{fixture}");
        }
    }
}

#[test]
fn equal_proxies_share_their_allocations() {
    let mut world = world(LARGE);
    let twin = Claims { name: "twin".into(), addresses: vec!["10.2.0.1".parse().unwrap()], ..sidecar("n0") };
    world.mesh.connect(StreamId(9), twin);
    let outcome = world.settle();
    assert_eq!(runs(&outcome, "lateen_backend"), 0, "{:?}", outcome.runs);
    let places = |stream, kind| -> Vec<_> {
        world.view(stream).table(kind).pages().iter().map(|page| page.resources().as_ptr()).collect()
    };
    for kind in ResourceType::ALL {
        assert_eq!(places(WIDE, kind), places(StreamId(9), kind), "{kind:?}");
    }
    // Another namespace has route tables of its own, and nothing else.
    for kind in [ResourceType::Cluster, ResourceType::Endpoints, ResourceType::Listener] {
        assert_eq!(places(WIDE, kind), places(StreamId(2), kind), "{kind:?}");
    }
}

#[test]
fn a_policy_reaches_only_the_proxies_that_it_selects() {
    let mut world = world(30);
    let selected =
        world.connect(Claims { name: "p10".into(), addresses: vec!["10.1.0.12".parse().unwrap()], ..sidecar("n0") });
    let before = world.view(selected);
    let outcome = world.put("AuthorizationPolicy n0/p {selector: {matchLabels: {app: s10}}, rules: [{}]}");
    assert_eq!(Vec::from_iter(outcome.views.iter().map(|(stream, _)| *stream)), [selected]);
    assert_eq!(differences(&before, &world.view(selected)), ["lds virtualInbound"]);
}
