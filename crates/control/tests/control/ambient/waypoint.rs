//! Waypoints, and the sidecars and gateways that call into an ambient namespace.

use std::collections::BTreeMap;

use lateen_compile::Claims;
use lateen_model::{Action, Binding, Endpoint, Hbone, Listener, UpstreamTls, native::Piece};

use super::{BOUND, MESH, waypoint};
use crate::{
    native::{native, pieces, pod},
    support::world::{World, differences, gateway, sidecar},
};

type Pieces = BTreeMap<String, Piece>;

const A: &str = "outbound|80||a.one.svc.cluster.local";
const RULES: &str = "
    VirtualService one/a {hosts: [a], http: [{directResponse: {status: 418}}]}
    DestinationRule one/a {host: a, trafficPolicy: {tls: {mode: SIMPLE}}}";

fn sent(more: &[&str], claims: Claims) -> Pieces {
    pieces(&World::of(&[MESH, &pod("two"), &more.join("\n")].concat()).view_of(claims))
}

fn listener<'a>(pieces: &'a Pieces, name: &str) -> &'a Listener {
    let Piece::Listener(listener) = &pieces[&format!("listener/{name}")] else { panic!("{name} is no listener") };
    listener
}

fn only_endpoint(pieces: &Pieces, upstream: &str) -> Endpoint {
    let Piece::Endpoints(all) = &pieces[&format!("endpoints/{upstream}")] else { panic!("{upstream} has none") };
    assert_eq!((all.groups.len(), all.groups[0].endpoints.len()), (1, 1));
    all.groups[0].endpoints[0].clone()
}

fn tunnel(account: &str, destination: Option<&str>) -> Option<Hbone> {
    let identity = format!("spiffe://cluster.local/ns/one/sa/{account}").into();
    Some(Hbone { identity, destination: destination.map(|it| it.parse().unwrap()) })
}

fn applies_the_route(pieces: &Pieces) -> bool {
    pieces.values().any(|piece| match piece {
        Piece::Host(host) => host.routes.iter().any(|it| matches!(it.action, Action::Respond { status: 418, .. })),
        _ => false,
    })
}

#[test]
fn a_waypoint_listens_for_what_is_bound_to_it_and_tunnels_to_the_pods() {
    let idle = sent(&[], waypoint());
    assert_eq!(listener(&idle, "connect_terminate").binding, Binding::Tunnel);
    assert_eq!(idle.keys().filter(|name| name.starts_with("listener/")).count(), 1);
    assert!(matches!(&idle["local"], Piece::Local(local) if local.mesh_tls.is_some()));

    let bound = sent(&[BOUND], waypoint());
    for (name, upstream) in [("10.0.0.1_80", A), ("10.1.0.2_8080", "outbound|8080|inbound-pod|10.1.0.2")] {
        assert_eq!(listener(&bound, name).binding, Binding::Virtual);
        let endpoint = only_endpoint(&bound, upstream);
        assert_eq!((endpoint.port, endpoint.hbone), (8080, tunnel("web", None)));
    }
}

#[test]
fn a_waypoint_enforces_only_the_policies_that_target_it_or_the_service() {
    let denying = |id, to| format!("AuthorizationPolicy {id} {{action: DENY, rules: [{{}}], {to}}}");
    let targeting =
        |kind, name| format!("targetRefs: [{{group: gateway.networking.k8s.io, kind: {kind}, name: {name}}}]");
    let policies = [
        denying("istio-system/class", targeting("GatewayClass", "istio-waypoint")),
        denying("one/gateway", targeting("Gateway", "w")),
        denying("one/other", targeting("Gateway", "other")),
        denying("one/service", "targetRefs: [{kind: Service, name: a}]".into()),
        denying("one/workloads", String::new()),
    ];
    let pieces = sent(&[BOUND, &policies.join("\n")], waypoint());
    let enforced = |name| {
        let access = listener(&pieces, name).chains[0].access.clone().unwrap();
        Vec::from_iter(access.enforced.deny.iter().map(|rule| rule.origin.name().clone()))
    };
    assert_eq!(enforced("10.0.0.1_80"), ["class", "gateway", "service"]);
    assert_eq!(enforced("10.1.0.2_8080"), ["class", "gateway"]);
}

#[test]
fn a_sidecar_leaves_routes_and_rules_to_the_waypoint() {
    assert_eq!(only_endpoint(&sent(&[], native(sidecar("two"))), A).hbone, tunnel("web", None));
    assert!(applies_the_route(&sent(&[RULES], native(sidecar("two")))));

    let caller = sent(&[BOUND, RULES], native(sidecar("two")));
    let endpoint = only_endpoint(&caller, A);
    assert_eq!(endpoint.address.to_string(), "10.1.0.9");
    assert_eq!(endpoint.hbone, tunnel("default", Some("10.0.0.1:80")));
    assert!(matches!(&caller[&format!("upstream/{A}")], Piece::Upstream(it) if matches!(it.tls, UpstreamTls::Mesh(_))));
    assert!(!applies_the_route(&caller));
    assert!(applies_the_route(&sent(&[BOUND, RULES], waypoint())));
}

#[test]
fn a_gateway_goes_through_the_waypoint_only_if_asked_to() {
    let edge = r#"
        Gateway two/edge {selector: {app: a}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]}
        VirtualService two/edge {hosts: ["*"], gateways: [edge], http: [{route: [{destination: {host: a.one.svc.cluster.local}}]}]}"#;
    let asked = r#"Namespace one [labels: {istio.io/use-waypoint: w, istio.io/ingress-use-waypoint: "true"}]"#;
    for (namespace, expected) in [(BOUND, tunnel("web", None)), (asked, tunnel("default", Some("10.0.0.1:80")))] {
        assert_eq!(only_endpoint(&sent(&[namespace, edge], native(gateway("two"))), A).hbone, expected);
    }
}

#[test]
fn a_proxy_that_sends_no_hbone_is_told_of_no_waypoint() {
    let claims = Claims { switches: [("DISABLE_HBONE_SEND".into(), "true".into())].into(), ..sidecar("two") };
    let [plain, bound] = ["", BOUND].map(|more| World::of(&[MESH, more, RULES].concat()).view_of(claims.clone()));
    assert_eq!(differences(&plain, &bound), [""; 0]);
}
