//! What is reported as dangling, shadowed, ignored or without effect.

use insta::assert_snapshot;

use crate::support::{notation, world::World};

const SERVICE: &str = "Service one/a {ports: [{name: http, port: 80}]}";

fn findings(fixture: &str) -> String {
    let world = World::new(notation::unchecked(&format!("{SERVICE}\n{fixture}")));
    let all = world.findings.iter().flat_map(|(id, found)| found.iter().map(move |it| (id, it)));
    all.map(|(id, finding)| format!("{:?} {id}, {finding}\n", finding.code)).collect()
}

#[test]
fn dangling_destinations() {
    assert_snapshot!(findings(
        "VirtualService one/r {hosts: [a], http: [
           {match: [{port: 1}], route: [{destination: {host: b}}]},
           {match: [{port: 2}], route: [{destination: {host: a, port: {number: 81}}}]},
           {match: [{port: 3}], route: [{destination: {host: a, subset: v1}}]},
           {delegate: {name: gone}}]}
         DestinationRule one/r {host: b}"
    ), @"
    Unresolved VirtualService one/r, spec.http[0]: there is no service `b.one.svc.cluster.local`
    Unresolved VirtualService one/r, spec.http[1]: `a.one.svc.cluster.local` has no port 81
    Unresolved VirtualService one/r, spec.http[2]: no DestinationRule gives `a.one.svc.cluster.local` a subset `v1`
    Unresolved VirtualService one/r, spec.http[3]: the route is dropped: there is no VirtualService one/gone
    Unresolved DestinationRule one/r, spec.host: there is no service `b.one.svc.cluster.local`
    ");
}

#[test]
fn dangling_gateways_and_secrets() {
    assert_snapshot!(findings(
        "Gateway one/g {servers: [{port: {name: s, number: 443, protocol: HTTPS}, hosts: [x.example.com],
           tls: {mode: SIMPLE, credentialName: gone}}]}
         VirtualService one/r {hosts: [y.example.com], gateways: [g, gone], http: [{route: [{destination: {host: a}}]}]}
         DestinationRule one/r {host: a, workloadSelector: {matchLabels: {app: a}},
           trafficPolicy: {tls: {mode: SIMPLE, credentialName: bad}}}
         Secret one/bad stringData: {ca.crt: text}"
    ), @"
    Unresolved VirtualService one/r, spec.gateways: there is no Gateway one/gone
    Unresolved VirtualService one/r, spec.hosts: no server of Gateway one/g has any of these hosts
    Unresolved DestinationRule one/r, spec: calls fail, because one/bad cannot be used: it holds no certificate
    Unresolved Gateway one/g, spec.servers[0]: on proxies in `one`, connections are closed, because there is no Secret one/gone
    ");
}

#[test]
fn gateway_api_references_that_are_not_allowed() {
    assert_snapshot!(findings(
        "KubeGateway two/g {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP},
           {name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: s, namespace: one}]}}]}
         HttpRoute one/outsider {parentRefs: [{name: g, namespace: two}, {name: gone}]}
         HttpRoute two/ungranted {parentRefs: [{name: g}], rules: [{backendRefs: [{name: a, namespace: one, port: 80}]}]}"
    ), @"
    Unresolved Gateway two/g, spec.listeners[1]: connections are closed: the TLS settings have an error, or need a ReferenceGrant
    Unresolved HTTPRoute one/outsider, spec.parentRefs[0]: the route is not attached: Gateway two/g has no listener whose `allowedRoutes` admit this route
    Unresolved HTTPRoute one/outsider, spec.parentRefs[1]: the route is not attached: there is no Gateway one/gone
    Unresolved HTTPRoute two/ungranted, spec.rules[0]: no ReferenceGrant allows a gateway to send to `a.one.svc.cluster.local`
    ");
}

#[test]
fn shadowed_resources() {
    let twice = |entry: &str| ["one/x", "one/y"].map(|id| entry.replacen("ID", id, 1) + "\n").concat();
    let entries = [
        "VirtualService ID {hosts: [a], http: [{route: [{destination: {host: a}}]}]}",
        "DestinationRule ID {host: a, trafficPolicy: {tls: {mode: DISABLE}}, subsets: [{name: v1}]}",
        "PeerAuthentication ID {mtls: {mode: STRICT}}",
        "Sidecar ID {egress: [{hosts: [./*]}]}",
    ];
    assert_snapshot!(findings(&(entries.map(twice).concat()
        + "ServiceEntry one/x {hosts: [a.one.svc.cluster.local], ports: [{name: p, number: 81}]}
           Gateway one/g {servers: [{port: {name: a, number: 80, protocol: HTTP}, hosts: [x.example.com]},
             {port: {name: b, number: 80, protocol: TCP}, hosts: [y.example.com]}]}")), @r#"
    Shadowed VirtualService one/y, spec: on sidecars, the older VirtualService one/x has the HTTP routes of `a.one.svc.cluster.local`; VirtualServices share a host if each has the annotation `lateen.mesh/merge: "true"`
    Shadowed DestinationRule one/y, spec.subsets: the older DestinationRule one/x has the subset `v1`
    Shadowed DestinationRule one/y, spec.trafficPolicy: the older DestinationRule one/x has the traffic policy of this host
    Shadowed Gateway one/g, spec.servers[1]: Gateway one/g, spec.servers[0] has port 80 for another protocol
    Shadowed ServiceEntry one/x, spec.hosts[0]: Service one/a defines `a.one.svc.cluster.local` in another way, and takes precedence
    Shadowed Sidecar one/y, spec: the older Sidecar one/x applies to the same workloads
    Shadowed PeerAuthentication one/y, spec: the older PeerAuthentication one/x applies to the same workloads
    "#);
}

#[test]
fn fields_without_effect() {
    assert_snapshot!(findings(
        "MeshConfig istio-system/istio {ingressClass: other}
         Service one/sticky {ports: [{port: 80}], sessionAffinity: ClientIP}
         DestinationRule one/r {host: a, trafficPolicy: {outlierDetection: {consecutiveErrors: 3}}}
         PeerAuthentication istio-system/p {selector: {matchLabels: {app: a}}, mtls: {mode: STRICT}}"
    ), @"
    NoEffect ConfigMap istio-system/istio, data.mesh.ingressClass: this has no effect: lateen does not support it
    NoEffect DestinationRule one/r, spec.trafficPolicy.outlierDetection.consecutiveErrors: this has no effect, as in Istio
    NoEffect PeerAuthentication istio-system/p, spec: a policy with a selector has no effect in the root namespace, as in Istio
    NoEffect Service one/sticky, spec.sessionAffinity: this has no effect on calls through a proxy, as in Istio; hash on `useSourceIp` in a DestinationRule
    ");
}

#[test]
fn errors_that_cost_more_than_their_field() {
    assert_snapshot!(findings(
        "DestinationRule one/r {host: a, exportTwo: [.]}
         Sidecar one/s {workloadSelectr: {labels: {app: a}}, egress: [{hosts: [./*]}]}
         VirtualService one/root {hosts: [a], http: [{match: [{uri: {prefix: /a}}], delegate: {name: leaf}}]}
         VirtualService one/leaf {http: [{match: [{uri: {prefix: /b}}], route: [{destination: {host: a}}]}]}"
    ), @"
    Ignored VirtualService one/root, spec.http[0]: the delegate's `http[0]` is dropped: its matches are not within this route's
    Ignored DestinationRule one/r, spec: the whole resource is ignored, since its errors could change what it applies to
    Ignored Sidecar one/s, spec: the whole resource is ignored, since its errors could change what it applies to
    ");
}

#[test]
fn a_finding_is_withdrawn_when_another_resource_mends_it() {
    let mut world = World::of("DestinationRule one/r {host: a}");
    assert_eq!(world.findings.len(), 1);
    assert_eq!(world.put(SERVICE).findings[0], (notation::id("DestinationRule one/r"), [].into()));
    assert!(world.findings.is_empty());
}

#[test]
fn telemetry_that_goes_nowhere() {
    assert_snapshot!(findings(
        "MeshConfig istio-system/istio {defaultProviders: {tracing: [gone]}, extensionProviders: [
           {name: dog, datadog: {service: a, port: 1}},
           {name: far, zipkin: {service: z.test, port: 80}},
           {name: otlp, opentelemetry: {service: a.one.svc.cluster.local, port: 80}}]}
         Telemetry one/a {tracing: [{providers: [{name: far}, {name: otlp}]}], accessLogging: [{providers: [{name: dog}]}],
           metrics: [{overrides: [{match: {customMetric: mine}, tagOverrides: {tier: {value: gold}}}]}]}
         Telemetry one/b {}"
    ), @r#"
    Unresolved ConfigMap istio-system/istio, data.mesh.defaultProviders.tracing[0]: nothing is sent to `gone`, because the mesh's `extensionProviders` do not have it
    NoEffect ConfigMap istio-system/istio, data.mesh.extensionProviders[0].datadog: this has no effect: lateen does not support it
    Unresolved ConfigMap istio-system/istio, data.mesh.extensionProviders[2]: Envoy cannot export by gRPC to this port: declare its protocol as `grpc`
    Unresolved Telemetry one/a, spec.accessLogging[0].providers[0]: nothing is sent to `dog`, because it is neither `envoyFileAccessLog` nor `envoyOtelAls`
    NoEffect Telemetry one/a, spec.metrics[0].overrides[0].match.customMetric: this has no effect: there are only the standard metrics
    Unresolved Telemetry one/a, spec.metrics[0].overrides[0].tagOverrides["tier"].value: there is no attribute `gold`; a string needs quotes
    Unresolved Telemetry one/a, spec.tracing[0].providers[0]: nothing is sent to `far`, because there is no service `z.test` with port 80
    NoEffect Telemetry one/a, spec.tracing[0].providers[1]: this has no effect: only the first provider traces, as in Istio
    Shadowed Telemetry one/b, spec: the older Telemetry one/a applies to the namespace instead
    "#);
}
