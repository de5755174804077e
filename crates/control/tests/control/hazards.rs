//! Resources that come close to what Envoy rejects, by roads that random meshes seldom take.

use std::{
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use lateen_xds::{ResourceType, Variant};
use rcgen::{CertificateParams, CustomExtension, KeyUsagePurpose};
use serde_json::json;

use crate::{
    acceptance::assert_accepted,
    support::{
        PATIENCE,
        envoy::Envoy,
        isolation::isolated,
        notation,
        outline::{find, names},
        pki::self_signed,
        world::{World, dual_stack, gateway, sidecar},
    },
};

const SERVICE: &str = "Service one/a {clusterIP: 10.0.0.1, ports: [{name: http, port: 80}, {name: tcp, port: 81}]}\n";
const ADDRESSES: [&str; 8] =
    ["0.0.0.0", "::", "127.0.0.1", "10.1.0.1", "::ffff:10.0.0.1", "::ffff:0.0.0.0", "fe80::1", "ff02::1"];

fn listening_on(address: &str) -> [String; 3] {
    let port = "port: {name: p, number: 80, protocol: HTTP}";
    let entry =
        format!("hosts: [x.example.com], addresses: [{address:?}], ports: [{{name: p, number: 81, protocol: TCP}}]");
    let socket = format!("{{{port}, bind: {address:?}, captureMode: NONE, hosts: [\"*/*\"]}}");
    [
        format!(
            "Sidecar one/s {{ingress: [{{{port}, bind: {address:?}, captureMode: NONE}}, {{port: {{number: 81}}, captureMode: NONE}}]}}
             ServiceEntry one/e {{{entry}}}"
        ),
        format!("Sidecar one/s {{egress: [{socket}, {{hosts: [\"*/*\"]}}]}}"),
        format!("Gateway one/g {{servers: [{{{port}, bind: {address:?}, hosts: [\"*\"]}}]}}"),
    ]
}

fn with_certificate(adjust: fn(&mut CertificateParams)) -> String {
    let pair = self_signed(adjust);
    format!(
        "Secret one/s stringData: {{tls.crt: {}, tls.key: {}}}
         Gateway one/g {{servers: [{{port: {{name: p, number: 443, protocol: HTTPS}}, hosts: [\"*\"],
           tls: {{mode: SIMPLE, credentialName: s}}}}]}}",
        json!(pair.certificate),
        json!(pair.key),
    )
}

/// A route with one destination has the headers of both in one list.
fn adding_headers(count: usize) -> String {
    let pairs: Vec<_> = (0..count).map(|number| format!("x-{number}: a")).collect();
    let headers = format!("headers: {{request: {{set: {{{}}}}}}}", pairs.join(", "));
    format!(
        "VirtualService one/r {{hosts: [a], http: [{{{headers}, route: [{{destination: {{host: a}}, {headers}}}]}}]}}"
    )
}

/// The two expressions become one.
fn matching_method(regex: &str) -> String {
    format!(
        "GrpcRoute one/r {{parentRefs: [{{group: \"\", kind: Service, name: a}}], rules: [{{backendRefs: [{{name: a, port: 80}}],
           matches: [{{method: {{type: RegularExpression, service: {regex:?}, method: {regex:?}}}}}]}}]}}"
    )
}

#[test]
fn envoy_accepts_them_all() {
    isolated(|| {
        let certificates = [
            with_certificate(|it| it.key_usages = vec![KeyUsagePurpose::KeyCertSign]),
            with_certificate(|it| {
                let must_staple = vec![0x30, 3, 2, 1, 5];
                it.custom_extensions =
                    vec![CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 24], must_staple)];
            }),
        ];
        let fixtures: Vec<_> = (ADDRESSES.into_iter().flat_map(listening_on))
            .chain(certificates)
            .chain([500, 501].map(adding_headers))
            .chain(
                [r"\Qa", "(?P<name>a)", r"\pL{10}", r"\pL{18}", r"\pL{25}", ".{1000}.{1000}.{500}"]
                    .map(matching_method),
            )
            .collect();
        for claims in [dual_stack(sidecar("one")), gateway("one")] {
            let view =
                |fixture| World::new(notation::unchecked(&format!("{SERVICE}{fixture}"))).view_of(claims.clone());
            assert_accepted(Variant::Delta, fixtures.iter().map(|it| (format!("{it:.300}"), view(it))));
        }
    });
}

#[test]
fn an_ingress_socket_displaces_the_outbound_listener_at_its_address() {
    let view = World::of(&format!("{SERVICE}{}", listening_on("0.0.0.0")[0])).view_of(sidecar("one"));
    assert_eq!(names(&view, ResourceType::Listener).iter().filter(|name| **name == "0.0.0.0_80").count(), 1);
    assert_eq!(find(&view, ResourceType::Listener, "0.0.0.0_80")["traffic_direction"], "INBOUND");
}

#[test]
fn a_listener_can_start_and_stop_having_a_socket() {
    isolated(|| {
        let with_mode = |address: &str, mode: &str| {
            let egress = format!("port: {{name: p, number: 80, protocol: HTTP}}, bind: {address}, captureMode: {mode}");
            let fixture = format!("{SERVICE}Sidecar one/s {{egress: [{{{egress}, hosts: [./*]}}]}}");
            World::of(&fixture).view_of(sidecar("one"))
        };
        let mut envoy = Envoy::start(Variant::Delta);
        for address in ["0.0.0.0", "127.0.0.1"] {
            for mode in ["IPTABLES", "NONE", "IPTABLES", "NONE"] {
                envoy.follow(&with_mode(address, mode)).unwrap();
                let started = Instant::now();
                while TcpStream::connect("127.0.0.1:80").is_ok() != (mode == "NONE") {
                    assert!(started.elapsed() < PATIENCE, "{address} with {mode}");
                    thread::sleep(Duration::from_millis(10));
                }
            }
        }
    });
}
