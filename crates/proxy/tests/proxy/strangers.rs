//! What a caller says is not believed, and what it gets wrong costs only its own request.

use std::sync::Arc;

use lateen_model::{
    Handler, HttpSettings, ProxyProtocol, Transport,
    access::{Access, Condition, Operation, Pattern, Rules, TokenRule},
};
use lateen_proxy::wire::{Parsed, proxy_protocol};

use crate::{
    frames::{self, END_HEADERS, END_STREAM, HEADERS, Outcome, frame},
    peers::{App, GET, eventually, header, status},
    rig::{APP, Rig, http, route, rule},
};

fn get_with(headers: &str) -> String {
    format!("GET / HTTP/1.1\r\nhost: app\r\n{headers}\r\n\r\n")
}

fn edge(app: &App, trusted_hops: u32) -> Rig {
    let settings = HttpSettings { trusted_hops: Some(trusted_hops), request_id: true, ..HttpSettings::default() };
    Rig::with(app.address, |rig| rig.chain().handler = http(route(), settings))
}

#[test]
fn illegal_bytes_in_a_head_are_refused() {
    let app = App::ok();
    let rig = Rig::new(&app);
    for headers in ["x: a\0b", "x: a\rb", "x y: a", "x\0: a", ": a", "host: other"] {
        assert_eq!(status(&rig.ask(get_with(headers))), 400, "{headers:?}");
    }
    for head in
        ["GET / HTTP/1.1", "GET / HTTP/1.1\r\nhost: a@b", "GET /a\tb HTTP/1.1\r\nhost: a", "get / HTTP/1.1\r\nhost: a"]
    {
        assert_eq!(status(&rig.ask(format!("{head}\r\n\r\n"))), 400, "{head:?}");
    }
    for field in [("x", "a\r\ny: b"), ("x", "a\0"), ("X", "a"), ("x y", "a"), (":other", "a")] {
        let mut caller = frames::connect(&rig);
        caller.send(frames::get(1, &[field]));
        assert_ne!(frames::outcome(&mut caller, 1), Outcome::Ok, "{field:?}");
    }
    assert_eq!(app.heard(), [""; 0]);
}

#[test]
fn a_server_name_cannot_start_a_line_of_the_log() {
    let app = App::new(|_, _| {});
    let rig = Rig::with(app.address, |rig| {
        (rig.chain().handler, rig.chain().matches.transport) = (Handler::tcp(APP), Some(Transport::Tls));
    });
    let sized = |width: usize, bytes: &[u8]| [&bytes.len().to_be_bytes()[8 - width..], bytes].concat();
    let names = sized(2, &[&[0][..], &sized(2, b"a\n200 forged")].concat());
    let extensions = sized(2, &[&[0, 0][..], &sized(2, &names)].concat());
    let hello = sized(3, &[&[3; 34][..], &[0, 0, 0, 0], &extensions].concat());
    rig.connect().send([&[22, 3, 1][..], &sized(2, &[&[1][..], &hello].concat())].concat());
    assert_eq!(rig.log(1), [r"0 - - a\n200 forged"]);
}

#[test]
fn internal_headers_from_a_private_address_are_stripped() {
    let app = App::ok();
    let forged = get_with(
        "x-envoy-original-path: /admin\r\nx-envoy-internal: true\r\nx-forwarded-for: 10.0.0.1\r\n\
        x-forwarded-proto: https\r\nx-forwarded-client-cert: URI=spiffe://a\r\nx-request-id: mine",
    );
    for rig in [edge(&app, 0), edge(&app, 1), Rig::new(&app)] {
        assert_eq!(status(&rig.ask(&forged)), 200);
    }
    let heard = app.heard();
    let all = |name| heard.iter().map(|request| header(request, name).unwrap_or("-")).collect::<Vec<_>>();
    for name in ["x-envoy-original-path", "x-envoy-internal", "x-forwarded-client-cert"] {
        assert_eq!(all(name), ["-"; 3]);
    }
    assert_eq!(all("x-envoy-external-address"), ["127.0.0.1", "10.0.0.1", "-"]);
    assert_eq!(all("x-forwarded-proto"), ["http", "https", "https"]);
    assert_eq!(all("x-request-id").iter().map(|id| id.len()).collect::<Vec<_>>(), [36, 36, 4]);
}

#[test]
fn http2_values_are_trimmed_before_policy_sees_them() {
    let app = App::ok();
    let banned = Operation::Header { name: "x-role".into(), value: Pattern::Exact("guest".into()), ignore_case: false };
    let enforced = Rules { deny: vec![rule("guests", Condition::Is(banned))], ..Rules::default() };
    let rig =
        Rig::with(app.address, |rig| rig.chain().access = Some(Arc::new(Access { enforced, ..Access::default() })));
    let mut caller = frames::connect(&rig);
    for (stream, value, expected) in [(1, " guest\t", Outcome::Refused), (3, "staff", Outcome::Ok)] {
        caller.send(frames::get(stream, &[("x-role", "other"), ("x-role", value)]));
        assert_eq!(frames::outcome(&mut caller, stream), expected);
    }
}

#[test]
fn an_odd_request_leaves_its_neighbours_alone() {
    let app = App::ok();
    let rig = edge(&app, 1);
    let mut caller = frames::connect(&rig);
    let alone = |fields: &[_]| frames::literals(fields);
    let cases = [
        (alone(&[(":method", "CONNECT"), (":authority", "app:80")]), Outcome::Refused),
        (alone(&[(":method", "GET"), (":scheme", "http"), (":authority", "app")]), Outcome::Refused),
        (alone(&[(":method", "GET"), (":scheme", "http"), (":path", "/")]), Outcome::Refused),
        (frames::block("GET", &[("traceparent", "00-zz")]), Outcome::Ok),
        (frames::block("GET", &[("x-forwarded-for", "fe80::1%eth0")]), Outcome::Ok),
        (frames::block("GET", &[]), Outcome::Ok),
    ];
    for (stream, (block, expected)) in (1..).step_by(2).zip(cases) {
        caller.send(frame(HEADERS, END_HEADERS | END_STREAM, stream, &block));
        assert_eq!(frames::outcome(&mut caller, stream), expected, "stream {stream}");
    }
    assert_eq!(header(&app.heard()[1], "x-envoy-external-address"), Some("127.0.0.1"));
}

#[test]
fn nothing_is_decompressed_and_a_tokens_nesting_is_capped() {
    let app = App::ok();
    let tokens = vec![TokenRule::default()];
    let rig = Rig::with(app.address, |rig| rig.chain().access = Some(Arc::new(Access { tokens, ..Access::default() })));
    // `{"a":[`, then `[[[` again and again.
    let token = format!("eyJhbGciOiJub25lIn0.eyJhIjpb{}.", "W1tb".repeat(10_000));
    assert_eq!(status(&rig.ask(get_with(&format!("authorization: Bearer {token}")))), 401);
    assert_eq!(status(&rig.ask(get_with("content-encoding: gzip\r\ncontent-length: 7") + "no gzip")), 200);
    assert!(app.heard()[0].ends_with("no gzip"));
}

#[test]
fn a_proxy_header_of_any_kind_is_taken_off() {
    let app = App::ok();
    let mut rig = edge(&app, 0);
    rig.change(|rig| rig.listener.proxy_protocol = true);
    let binary = |rest: &[u8]| [b"\r\n\r\n\0\r\nQUIT\n", rest].concat();
    let unix = binary(&[&[0x21, 0x31, 0, 216][..], &[b'a'; 216]].concat());
    let with_extension = binary(&[0x21, 0x11, 0, 15, 192, 0, 2, 9, 192, 0, 2, 1, 0, 1, 0, 2, 4, 0, 0]);
    for start in [binary(&[0x20, 0, 0, 0]), unix, b"PROXY UNKNOWN\r\n".into(), with_extension] {
        assert_eq!(status(&rig.ask([&start, GET.as_bytes()].concat())), 200);
    }
    let clients: Vec<_> = app.heard().iter().map(|it| header(it, "x-forwarded-for").unwrap().to_owned()).collect();
    assert_eq!(clients, ["127.0.0.1", "127.0.0.1", "127.0.0.1", "192.0.2.9"]);
    for start in [&b""[..], b"PROXY TCP6 fe80::1%eth0 ::1 1 2\r\n", &binary(&[0x21, 0x11, 0, 1, 0])] {
        assert_eq!(rig.ask([start, GET.as_bytes()].concat()), "");
    }
}

#[test]
fn a_written_proxy_header_has_the_length_that_it_declares() {
    for version in [ProxyProtocol::V1, ProxyProtocol::V2] {
        let app = App::new(|mut wire, heard| {
            let bytes: Vec<_> = std::iter::from_fn(|| wire.take(1)).flatten().collect();
            let Parsed::Done(Some(found)) = proxy_protocol::parse(&bytes) else { return };
            heard.note(format!("{} {}", found.source.unwrap(), String::from_utf8_lossy(&bytes[found.length..])));
        });
        let rig = Rig::with(app.address, |rig| {
            (rig.chain().handler, rig.upstream.proxy_protocol) = (Handler::tcp(APP), Some(version));
            rig.listener.proxy_protocol = true;
        });
        rig.connect().send("PROXY TCP6 2001:db8::1 2001:db8::2 7 80\r\nhello");
        assert_eq!(eventually(|| app.heard().pop()), "[2001:db8::1]:7 hello");
    }
}
