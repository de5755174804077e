//! The model's verdict is Envoy's, on random policies and calls.
//!
//! A gateway is the one proxy that can be shown every attribute without capture rules.

mod calls;
mod credentials;
mod policies;

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    rc::Rc,
    sync::Arc,
};

use calls::Call;
use credentials::Credentials;
use fastrand::Rng;
use lateen_api::Resource;
use lateen_compile::{Compiler, Settings, gateway_surface, identify};
use lateen_model::{Handler, PathNormalization, access::Access};
use lateen_xds::Variant;
use serde_json::json;

use crate::support::{
    envoy::Envoy,
    generator::seeds,
    isolation::isolated,
    notation,
    world::{World, gateway},
};

const HTTP_PORT: u16 = 8443;
const TCP_PORT: u16 = 9443;
const APPLICATION_PORT: u16 = 9000;
const CALLS: usize = 40;

fn fixture(credentials: &Credentials, random: &mut Rng) -> String {
    let mode = random.choice(["NONE", "BASE", "MERGE_SLASHES", "DECODE_AND_MERGE_SLASHES"]).unwrap();
    let tls = "hosts: ['*'], tls: {mode: OPTIONAL_MUTUAL, credentialName: edge}";
    let rules: Vec<_> =
        policies::ISSUERS.iter().map(|issuer| json!({"issuer": issuer, "jwks": credentials.key_set()})).collect();
    let (secret, rules, policies) = (credentials.secret_data(), json!(rules), policies::random(random));
    format!(
        "MeshConfig istio-system/istio {{pathNormalization: {{normalization: {mode}}}, trustDomainAliases: [old.example],
            defaultConfig: {{gatewayTopology: {{numTrustedProxies: 1}}}}}}
        Secret one/edge stringData: {secret}
        Gateway one/edge {{servers: [{{port: {{number: {HTTP_PORT}, name: https, protocol: HTTPS}}, {tls}}},
            {{port: {{number: {TCP_PORT}, name: tls, protocol: TLS}}, {tls}}}]}}
        ServiceEntry one/app {{hosts: [app.test], resolution: STATIC, endpoints: [{{address: 127.0.0.1}}],
            ports: [{{number: {APPLICATION_PORT}, name: tcp, protocol: TCP}}]}}
        VirtualService one/edge {{hosts: ['*'], gateways: [edge], http: [{{directResponse: {{status: 200}}}}],
            tcp: [{{route: [{{destination: {{host: app.test}}}}]}}]}}
        RequestAuthentication one/tokens {{jwtRules: {rules}}}
        {policies}"
    )
}

/// What the model has on the listener of `port`.
fn guard(resources: &[Resource], port: u16) -> (Arc<Access>, PathNormalization) {
    Compiler::new(Settings::default(), resources.to_vec()).engine().read(|cx| {
        let surface = cx.about(Rc::new(identify(cx, &gateway("one")).unwrap()), |cx| gateway_surface(cx, &()));
        let chain =
            &surface.listeners.iter().flat_map(|page| page.iter()).find(|it| it.port == port).unwrap().chains[0];
        let normalization = match &chain.handler {
            Handler::Http(server) => server.settings.path,
            Handler::Tcp(_) => PathNormalization::None,
        };
        (chain.access.clone().unwrap_or_default(), normalization)
    })
}

#[test]
fn the_model_and_envoy_agree() {
    isolated(|| {
        let application = TcpListener::bind(("127.0.0.1", APPLICATION_PORT)).unwrap();
        // Envoy decides on a client's first bytes, so the application must not speak first.
        let answer =
            |mut socket: TcpStream| drop(socket.read_exact(&mut [0; 2]).and_then(|()| socket.write_all(b"hello")));
        std::thread::spawn(move || application.incoming().flatten().for_each(answer));
        let (credentials, mut envoy) = (Credentials::new(), Envoy::start(Variant::Delta));
        let mut verdicts = [0, 0];
        for seed in seeds(0..30) {
            let random = &mut Rng::with_seed(seed);
            let fixture = fixture(&credentials, random);
            let resources = notation::unchecked(&fixture);
            envoy.follow(&World::new(resources.clone()).view_of(gateway("one"))).unwrap();
            let (http, tcp) = (guard(&resources, HTTP_PORT), guard(&resources, TCP_PORT));
            for call in std::iter::repeat_with(|| Call::random(random)).take(CALLS) {
                let (access, normalization) = if call.destination.port() == HTTP_PORT { &http } else { &tcp };
                let expected = call.evaluate(access, *normalization);
                let policies = &fixture[fixture.find("AuthorizationPolicy").unwrap()..];
                assert_eq!(call.send(&credentials), expected, "seed {seed}, {normalization:?}\n{call:?}\n{policies}");
                verdicts[usize::from(expected)] += 1;
            }
        }
        assert!(verdicts.iter().all(|count| *count * 5 > verdicts[0] + verdicts[1]), "lopsided verdicts: {verdicts:?}");
    });
}
