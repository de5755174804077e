//! On Kubernetes, which keys a proxy gets depends on what its account may read.

use lateen_compile::{Account, Refusal, Settings};
use lateen_xds::{ResourceType, StreamId};

use crate::support::{
    notation,
    world::{World, gateway, sidecar},
};

const MESH: &str = "
    Secret one/istio stringData: {tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}
    Secret one/kube stringData: {tls.crt: CERTIFICATE_PEM, tls.key: KEY_PEM}
    Gateway one/g {servers: [
      {port: {name: a, number: 443, protocol: HTTPS}, hosts: [a.example.com], tls: {mode: SIMPLE, credentialName: istio}}]}
    KubeGateway one/a {gatewayClassName: istio, listeners: [
      {name: a, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: kube}]}}]}";
const POD: &str = "Pod one/proxy [labels: {gateway.networking.k8s.io/gateway-name: a}] {containers: [{name: proxy}]}";

fn world() -> World {
    World::with(Settings { reviews_accounts: true, ..Settings::default() }, notation::resources(MESH))
}

fn account() -> Account {
    Account { namespace: "one".into(), name: "default".into() }
}

fn keys_after_review(world: &mut World, stream: StreamId, is_allowed: bool) -> Vec<String> {
    world.mesh.set_secret_reader(&account(), Some(is_allowed));
    world.settle();
    world.view(stream).table(ResourceType::Secret).iter().map(|it| it.name().to_string()).collect()
}

#[test]
fn a_gateway_waits_for_its_review_and_then_follows_it() {
    let mut world = world();
    world.put(POD);
    let stream = world.connect(gateway("one"));
    assert_eq!(world.views[&stream].clone().err(), Some(Refusal::Unreviewed(account())));
    assert_eq!(keys_after_review(&mut world, stream, true), ["kubernetes-gateway://one/kube", "kubernetes://istio"]);
    assert_eq!(keys_after_review(&mut world, stream, false), ["kubernetes-gateway://one/kube"]);
}

#[test]
fn labels_that_are_only_claimed_open_no_gateways_keys() {
    let mut world = world();
    let stream = world.connect(gateway("one"));
    assert_eq!(keys_after_review(&mut world, stream, false), [""; 0]);
}

#[test]
fn a_sidecar_is_reviewed_only_where_a_rule_could_give_it_a_key() {
    let mut world = world();
    let stream = world.connect(sidecar("one"));
    assert!(world.views[&stream].is_ok());
    world.put(
        "DestinationRule one/r {host: a, workloadSelector: {matchLabels: {app: a}},
           trafficPolicy: {tls: {mode: MUTUAL, credentialName: istio}}}",
    );
    assert_eq!(world.views[&stream].clone().err(), Some(Refusal::Unreviewed(account())));
}
