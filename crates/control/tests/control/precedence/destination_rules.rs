//! Which DestinationRule a caller applies to `b` in `two`. Each sets a timeout that tells whose it is.

use lateen_xds::{ResourceType, View};

use super::world;
use crate::support::{
    outline::{find, upstreams},
    world::sidecar,
};

const B: &str = "b.two.svc.cluster.local";

fn timeout(seconds: u8) -> String {
    format!("connectionPool: {{tcp: {{connectTimeout: {seconds}s}}}}")
}

fn rule(id: &str, host: &str, seconds: u8, more: &str) -> String {
    format!("DestinationRule {id} {{host: {host:?}, trafficPolicy: {{{}}}, {more}}}\n", timeout(seconds))
}

/// The timeout and the balancer.
fn policy(view: &View, subset: &str) -> String {
    let cluster = find(view, ResourceType::Cluster, &format!("outbound|80|{subset}|{B}"));
    format!("{} {}", cluster["connect_timeout"], cluster["lb_policy"]).replace('"', "").replace(" LEAST_REQUEST", "")
}

/// For callers in `one`, `two`, `three` and the root namespace.
fn timeouts(rules: &[String]) -> [String; 4] {
    let mut world = world(&rules.concat());
    ["one", "two", "three", "istio-system"].map(|namespace| policy(&world.view_of(sidecar(namespace)), ""))
}

#[test]
fn the_callers_namespace_comes_first_then_the_services_then_the_root() {
    let mut rules = vec![rule("one/r", "*.local", 1, ""), rule("istio-system/r", B, 3, "")];
    assert_eq!(timeouts(&rules), ["1s", "3s", "3s", "3s"]);
    rules.push(rule("two/r", "*.local", 2, ""));
    assert_eq!(timeouts(&rules), ["1s", "2s", "2s", "2s"]);
}

#[test]
fn a_rule_in_a_third_namespace_reaches_nobody_else() {
    assert_eq!(timeouts(&[rule("three/r", B, 1, "exportTo: [., one]")]), ["10s", "10s", "1s", "10s"]);
}

#[test]
fn a_private_rule_stays_in_its_namespace_even_the_root() {
    let rules = [rule("two/r", "b", 2, "exportTo: [., one]"), rule("istio-system/r", "*.local", 3, "exportTo: [.]")];
    assert_eq!(timeouts(&rules), ["2s", "2s", "10s", "3s"]);
}

#[test]
fn the_closest_host_wins_within_a_namespace() {
    let mut rules = vec![rule("two/a", "*.local", 1, ""), rule("two/b", "*.two.svc.cluster.local", 2, "")];
    assert_eq!(timeouts(&rules), ["2s"; 4]);
    rules.push(rule("two/c", "b", 3, ""));
    assert_eq!(timeouts(&rules), ["3s"; 4]);
}

#[test]
fn a_selector_wins_for_the_workloads_of_its_own_namespace() {
    let selecting = |app| format!("workloadSelector: {{matchLabels: {{app: {app}}}}}");
    let rules = [rule("two/a", B, 1, ""), rule("two/b", B, 2, &selecting("a")), rule("one/c", B, 3, &selecting("z"))];
    assert_eq!(timeouts(&rules), ["1s", "2s", "1s", "1s"]);
}

#[test]
fn rules_for_one_host_pool_their_subsets_and_the_oldest_policy_counts() {
    let fixture = |metadata| {
        format!(
            "DestinationRule two/a [{metadata}] {{host: b, subsets: [{{name: v1}}]}}
             DestinationRule two/b [{metadata}] {{host: b, trafficPolicy: {{{}}}, subsets: [{{name: v2}}]}}
             DestinationRule two/c [{metadata}] {{host: b, trafficPolicy: {{{}, loadBalancer: {{simple: RANDOM}}}}}}",
            timeout(2),
            timeout(3),
        )
    };
    let view = world(&fixture("")).view_of(sidecar("one"));
    assert_eq!([upstreams(&view), policy(&view, "v1")], ["a.one:80 b.two:80 b.two:80/v1 b.two:80/v2", "2s"]);
    let merged = world(&fixture(r#"annotations: {lateen.mesh/merge: "true"}"#)).view_of(sidecar("one"));
    assert_eq!(policy(&merged, "v1"), "2s RANDOM");
}

#[test]
fn a_subset_inherits_whole_blocks_and_a_port_inherits_none() {
    let view = world(&format!(
        "DestinationRule two/r {{host: b, trafficPolicy: {{{}, loadBalancer: {{simple: RANDOM}}}}, subsets: [
           {{name: plain}},
           {{name: own, trafficPolicy: {{{}}}}},
           {{name: port, trafficPolicy: {{portLevelSettings: [{{port: {{number: 80}}, {}}}]}}}}]}}",
        timeout(1),
        timeout(2),
        timeout(3),
    ))
    .view_of(sidecar("one"));
    assert_eq!(["plain", "own", "port"].map(|subset| policy(&view, subset)), ["1s RANDOM", "2s RANDOM", "3s"]);
}
