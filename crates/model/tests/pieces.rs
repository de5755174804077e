//! The format of pieces, and what a proxy makes of those from a later version.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::sync::Arc;

use lateen_model::{
    Action, Chain, Credential, Discovery, Handler, PathMatch, Private, Routes, UpstreamId, VirtualHost,
    access::{Attempt, Verdict},
    native::Piece,
};
use serde_json::{Value, json};

/// One piece a line. Deployed proxies read this format, so lines are only ever added.
const GOLDEN: &str = include_str!("pieces.jsonl");

fn decode(json: &Value) -> Piece {
    Piece::decode(json.to_string().as_bytes()).unwrap()
}

/// With a field that is not known, or with a value that is not, at `pointer`.
fn later(mut json: Value, (pointer, is_field): (&str, bool)) -> Value {
    let place = json.pointer_mut(pointer).unwrap();
    *(if is_field { &mut place["novelty"] } else { place }) = json!("Novel");
    json
}

fn host() -> Value {
    let route = |path: &str| {
        let leg = json!({"target": {"upstream": "Passthrough"}, "weight": 1});
        json!({"name": path, "matches": {"path": {"Segments": path}},
            "action": {"Forward": {"legs": [leg], "missing_status": 503}}})
    };
    json!({"name": "h", "domains": ["*"], "routes": [route("/a"), route("/b")],
        "redirect_to_https": false, "attempt_count": false})
}

fn server_tls() -> Value {
    let verification =
        json!({"roots": "Mesh", "names": [], "trust_domains": [], "key_pins": [], "certificate_pins": []});
    json!({"key_pairs": ["Mesh"], "parameters": {"cipher_suites": [], "curves": []},
        "client_auth": {"required": true, "accept_untrusted": false, "verification": verification}})
}

fn chain() -> Value {
    let origin = json!({"kind": "AuthorizationPolicy", "namespace": "n", "name": "p", "field": "spec"});
    let rule = json!({"name": "r", "caller": {"Is": {"Peer": {"Account": {"namespace": "n", "name": "a"}}}},
        "operation": {"Constant": true}, "origin": origin});
    let token = lateen_model::access::TokenRule { keys: Some("shared secret".into()), ..Default::default() };
    let access = json!({"delegations": [], "tokens": [token], "audit": [],
        "enforced": {"deny": [rule], "allowing": []}, "trial": {"deny": [], "allowing": []}});
    let server = json!({"routes": {"Fixed": {"name": "t", "host": host()}},
        "settings": lateen_model::HttpSettings::default(), "grpc_web": false, "forward_proxy": false});
    json!({"name": "c", "matches": {"port": 80, "addresses": [], "server_names": []},
        "tls": server_tls(), "access": access, "handler": {"Http": server}})
}

fn listener(first: Value) -> Value {
    json!({"Listener": {"name": "l", "direction": "Inbound", "address": {"Ip": "0.0.0.0"}, "alternates": [], "port": 1,
        "binding": "Socket", "chains": [first, chain()], "fallback": first, "proxy_protocol": false}})
}

/// A chain as it is read with the novelty, and without.
fn chains(novelty: (&str, bool)) -> [Chain; 2] {
    let Piece::Listener(read) = decode(&listener(later(chain(), novelty))) else { panic!("not a listener") };
    assert_eq!(read.fallback.as_ref(), read.chains.first());
    assert_eq!(read.chains[1], serde_json::from_value(chain()).unwrap(), "its neighbour is unharmed");
    read.chains.clone().try_into().unwrap()
}

fn host_with(novelty: (&str, bool)) -> Arc<VirtualHost> {
    let Piece::Host(read) = decode(&json!({"Host": later(host(), novelty)})) else { panic!("not a host") };
    read
}

#[test]
fn the_format_is_pinned() {
    for line in GOLDEN.lines() {
        assert_eq!(String::from_utf8(Piece::decode(line.as_bytes()).unwrap().encode().unwrap()).unwrap(), line);
    }
}

#[test]
fn unknown_fields_are_ignored_outside_security_rules() {
    for pointer in ["", "/matches", "/handler/Http", "/handler/Http/routes/Fixed/host/routes/0/action/Forward"] {
        let [read, plain] = chains((pointer, true));
        assert_eq!(read, plain, "{pointer}");
    }
}

#[test]
fn unreadable_access_allows_nothing() {
    let (ip, peer) = ([10, 0, 0, 1].into(), Some("spiffe://d/ns/n/sa/other"));
    let attempt =
        Attempt { peer, source: ip, remote: ip, destination: (ip, 80).into(), server_name: "", request: None };
    let verdict = |chain: &Chain| chain.access.as_ref().unwrap().verdict(&attempt) == Verdict::NotAllowed;
    let account = "/access/enforced/deny/0/caller/Is/Peer/Account";
    let fields = ["/access", "/access/enforced", "/access/tokens/0", "/access/enforced/deny/0", account];
    for novelty in fields.map(|it| (it, true)).into_iter().chain([("/access/enforced/deny/0/caller/Is", false)]) {
        let [read, plain] = chains(novelty);
        assert_eq!([verdict(&read), verdict(&plain)], [true, false], "{novelty:?}");
        assert_eq!(Chain { access: plain.access.clone(), ..read }, plain);
    }
}

#[test]
fn unreadable_tls_or_an_unknown_handler_closes_its_chain() {
    let fields = ["/tls", "/tls/parameters", "/tls/client_auth", "/tls/client_auth/verification"];
    for novelty in fields.map(|it| (it, true)).into_iter().chain([("/tls/key_pairs/0", false), ("/handler", false)]) {
        let [read, plain] = chains(novelty);
        assert_eq!((read.handler, read.matches), (Handler::close(), plain.matches), "{novelty:?}");
    }
    let local = json!({"mesh_tls": later(server_tls(), ("", true)), "locality": lateen_model::Locality::default()});
    assert_eq!(decode(&json!({"Local": local})), Piece::Local(Arc::default()));
}

#[test]
fn an_unreadable_route_answers_500() {
    let plain = host_with(("", true));
    for (pointer, path) in
        [("/routes/0/action", PathMatch::Segments("/a".into())), ("/routes/0/matches/path", PathMatch::default())]
    {
        let routes = &host_with((pointer, false)).routes;
        assert_eq!((&*routes[0].name, &routes[0].matches.path, &routes[0].action), ("/a", &path, &Action::status(500)));
        assert_eq!(routes[1], plain.routes[1]);
    }
    let [Chain { handler, .. }, _] = chains(("/handler/Http/routes/Fixed/host/routes/0/action", false));
    let Handler::Http(server) = handler else { panic!("the chain is closed") };
    assert!(matches!(server.routes, Routes::Fixed { host, .. } if host == host_with(("/routes/0/action", false))));
}

#[test]
fn an_unreadable_upstream_leads_nowhere() {
    let upstream = lateen_model::Upstream::new(UpstreamId::Passthrough, Discovery::Dialled { port: None });
    let read = decode(&later(json!({"Upstream": upstream}), ("/Upstream/tls", false)));
    assert!(matches!(read, Piece::Upstream(it) if it.id == upstream.id && it.discovery == Discovery::Nowhere));
}

#[test]
fn what_cannot_be_mended_is_an_error() {
    let unmatched = listener(later(chain(), ("/matches/port", false))).to_string();
    for text in ["", "[]", "{}", r#"{"Novel": {}}"#, r#"{"Host": 1}"#, r#"{"Upstream": {}}"#, &unmatched] {
        assert!(Piece::decode(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn a_host_that_is_read_has_no_room_to_spare() {
    let routes = &host_with(("", true)).routes;
    let Action::Forward(forward) = &routes[0].action else { panic!("not forwarded") };
    assert_eq!([routes.capacity(), forward.legs.capacity()], [2, 1]);
}

#[test]
fn a_redacted_piece_has_no_keys() {
    let pair = |key: &[u8]| Piece::Credential(Credential::KeyPair { chain: [1].into(), key: Private(key.into()) });
    assert_eq!(pair(b"key").redacted(), pair(b""));
    let guarded = decode(&listener(chain()));
    let shows_keys = |piece: &Piece| json!(piece).to_string().contains("shared secret");
    assert_eq!([shows_keys(&guarded), shows_keys(&guarded.redacted())], [true, false]);
}

fn local_with_telemetry() -> Value {
    serde_json::from_str(GOLDEN.lines().find(|line| line.contains(r#""telemetry""#)).unwrap()).unwrap()
}

#[test]
fn a_log_or_tracer_that_cannot_be_read_is_off_alone() {
    for (pointer, expected) in [("logs/0/sink", (1, true)), ("tracing/exporter", (2, false))] {
        let json = later(local_with_telemetry(), (&format!("/Local/telemetry/client/{pointer}"), false));
        let Piece::Local(local) = decode(&json) else { panic!("not the local piece") };
        let client = &local.telemetry.client;
        assert_eq!((client.logs.len(), client.tracing.is_some()), expected);
        assert!(client.metrics.is_some());
    }
}

#[test]
fn a_dump_has_no_header_of_a_collector() {
    let dump = String::from_utf8(decode(&local_with_telemetry()).redacted().encode().unwrap()).unwrap();
    assert!(dump.contains(r#"["key","[redacted]"]"#), "{dump}");
}
