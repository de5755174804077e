//! The conditions that resources are given.

use insta::assert_snapshot;
use lateen_api::status::{Condition, Status};

use crate::support::{notation, world::World};

const SERVICE: &str = "Service one/a {ports: [{name: http, port: 80}]}";
const GATEWAY: &str =
    "KubeGateway one/g {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}";

/// Conditions that are as usual are left out.
fn unusual(conditions: &[Condition]) -> String {
    let is_usual = |it: &&Condition| it.why.reason == it.name && it.holds != (it.name == "Shadowed");
    let notable = conditions.iter().filter(|it| !is_usual(it) && !it.why.message.is_empty());
    notable.map(|it| format!(" {}={} {}", it.name, it.holds, it.why.reason)).collect()
}

fn statuses(fixture: &str) -> String {
    let resources = notation::unchecked(&format!("{SERVICE}\n{fixture}"));
    let mut world = World::new(resources.clone());
    resources.iter().filter(|it| it.kind().has_status()).for_each(|it| world.mesh.follow_status(&it.id(), true));
    let mut statuses = world.settle().statuses;
    statuses.sort_by_key(|(id, _)| id.to_string());
    let line = |status: &Status| match status {
        Status::Plain(conditions) => unusual(conditions),
        Status::Gateway { conditions, listeners } => listeners.iter().fold(unusual(conditions), |line, it| {
            format!("{line}\n  {} with {} routes:{}", it.name, it.attached_routes, unusual(&it.conditions))
        }),
        Status::Route(parents) => {
            parents.iter().map(|(parent, conditions)| format!("\n  {}:{}", parent.name, unusual(conditions))).collect()
        }
    };
    statuses
        .iter()
        .map(|(id, status)| format!("{id}:{}\n", status.as_deref().map_or(" not ours".into(), line)))
        .collect()
}

#[test]
fn istios_kinds() {
    assert_snapshot!(statuses(
        "VirtualService one/a {hosts: [a], http: [{route: [{destination: {host: a}}]}]}
         VirtualService one/b {hosts: [a], http: [{route: [{destination: {host: gone}}]}]}
         VirtualService one/c {hosts: [a_b]}
         DestinationRule one/r {host: a, trafficPolicy: {outlierDetection: {consecutiveErrors: 3}}}
         EnvoyFilter one/f {}"
    ), @"
    DestinationRule one/r: Accepted=true AcceptedWithWarnings
    EnvoyFilter one/f: Accepted=false Unsupported
    VirtualService one/a:
    VirtualService one/b: ResolvedRefs=false Unresolved Shadowed=true Shadowed
    VirtualService one/c: Accepted=false Invalid
    ");
}

#[test]
fn gateways_and_their_listeners() {
    assert_snapshot!(statuses(
        "Service one/g-istio {ports: [{name: http, port: 80}]}
         KubeGateway one/g {gatewayClassName: istio, listeners: [
           {name: plain, port: 80, protocol: HTTP},
           {name: keyless, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: gone}]}},
           {name: ungranted, port: 444, protocol: HTTPS, tls: {certificateRefs: [{name: s, namespace: two}]}},
           {name: picky, port: 81, protocol: HTTP, allowedRoutes: {kinds: [{kind: UDPRoute}]}},
           {name: datagrams, port: 53, protocol: UDP}]}
         KubeGateway one/undeployed {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
         KubeGateway one/foreign {gatewayClassName: other, listeners: [{name: http, port: 80, protocol: HTTP}]}
         GatewayClass other {controllerName: example.com/other}
         HttpRoute one/r {parentRefs: [{name: g, sectionName: plain}]}"
    ), @"
    Gateway one/foreign: not ours
    Gateway one/g: Accepted=true ListenersNotValid
      plain with 1 routes:
      keyless with 0 routes: Programmed=false Invalid ResolvedRefs=false InvalidCertificateRef
      ungranted with 0 routes: Programmed=false Invalid ResolvedRefs=false RefNotPermitted
      picky with 0 routes: ResolvedRefs=false InvalidRouteKinds
      datagrams with 0 routes: Accepted=false UnsupportedProtocol Programmed=false Invalid
    Gateway one/undeployed: Programmed=false AddressNotUsable
      http with 0 routes:
    GatewayClass other: not ours
    HTTPRoute one/r:
      g:
    ");
}

#[test]
fn routes_and_their_parents() {
    assert_snapshot!(statuses(&format!(
        "{GATEWAY}
         HttpRoute one/dangling {{parentRefs: [{{name: g}}, {{name: unknown}}], rules: [{{backendRefs: [{{name: b, port: 80}}]}}]}}
         HttpRoute one/misplaced {{parentRefs: [{{name: g, sectionName: https}}]}}
         HttpRoute one/ungranted {{parentRefs: [{{name: g}}], rules: [{{backendRefs: [{{name: b, namespace: two, port: 80}}]}}]}}
         HttpRoute two/outsider {{parentRefs: [{{name: g, namespace: one}}]}}"
    )), @"
    Gateway one/g: Programmed=false AddressNotUsable
      http with 2 routes:
    HTTPRoute one/dangling:
      g: ResolvedRefs=false BackendNotFound
    HTTPRoute one/misplaced:
      g: Accepted=false NoMatchingParent
    HTTPRoute one/ungranted:
      g: ResolvedRefs=false RefNotPermitted
    HTTPRoute two/outsider:
      g: Accepted=false NotAllowedByListeners
    ");
}
