//! Where one message ends and the next begins.

use lateen_model::Handler;

use crate::{
    frames::{self, DATA, END_HEADERS, END_STREAM, HEADERS, Outcome, frame},
    peers::{App, GET, UPGRADE, header, status},
    rig::Rig,
};

const SMUGGLED: &str = "GET /smuggled HTTP/1.1\r\nhost: app\r\n\r\n";

#[test]
fn ambiguous_framing_is_refused_and_ends_the_connection() {
    let app = App::ok();
    let rig = Rig::new(&app);
    for (rest, expected) in [
        ("transfer-encoding: chunked\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", 501),
        ("transfer-encoding: chunked, identity\r\n\r\n0\r\n\r\n", 400),
        ("transfer-encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 501),
        ("transfer-encoding : chunked\r\n\r\n0\r\n\r\n", 400),
        ("transfer-encoding: chunked\r\ncontent-length: 5\r\n\r\n0\r\n\r\n", 400),
        ("content-length: 5\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        ("content-length: +1\r\n\r\na", 400),
        ("content-length: 0x1\r\n\r\na", 400),
        ("content-length: 1\r\ncontent-length: 2\r\n\r\nab", 400),
        ("content-length: 99999999999999999999\r\n\r\n", 400),
        ("transfer-encoding: chunked\r\n\r\nf0000000000000003\r\nabc\r\n0\r\n\r\n", 400),
        ("transfer-encoding: chunked\r\n\r\n3\r\nabcdef\r\n0\r\n\r\n", 400),
        ("x: a\r\n folded\r\n\r\n", 400),
    ] {
        let mut caller = rig.connect();
        assert_eq!(
            status(&caller.ask(format!("POST / HTTP/1.1\r\nhost: app\r\n{rest}{SMUGGLED}"))),
            expected,
            "{rest}"
        );
        assert!(caller.is_closed(), "{rest}");
    }
    assert_eq!(app.heard(), [""; 0]);
}

#[test]
fn pipelined_requests_are_each_checked_and_answered_in_order() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let mut caller = rig.connect();
    let post = |rest| format!("POST / HTTP/1.1\r\nhost: app\r\n{rest}");
    let sized = post("content-length: 5\r\n\r\n\n\r\n\r\n");
    let chunked = post("transfer-encoding: chunked\r\n\r\n3\r\n\n\r\n\r\n1\r\nb\r\n0\r\nx-role: admin\r\n\r\n");
    caller.send(
        [GET, &sized, &chunked, GET, &post("content-length: 5\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n")]
            .concat(),
    );
    assert_eq!([(); 5].map(|()| status(&caller.message().unwrap())), [200, 200, 200, 200, 400]);
    let bodies: Vec<_> = app.heard().iter().map(|it| it.split_once("\r\n\r\n").unwrap().1.to_owned()).collect();
    assert_eq!(bodies, ["", "\n\r\n\r\n", "\n\r\nb", ""]);
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let mut caller = rig.connect();
    for _ in 0..2 {
        for byte in "PUT / HTTP/1.1\r\nhost: app\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n".bytes() {
            caller.send([byte]);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert_eq!(status(&caller.message().unwrap()), 200);
    }
    assert!(app.heard().iter().all(|request| request.ends_with("\r\n\r\nab")));
}

#[test]
fn a_caller_that_expects_to_be_told_to_go_on_is() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let mut caller = rig.connect();
    assert_eq!(
        status(&caller.ask("PUT / HTTP/1.1\r\nhost: app\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n")),
        100
    );
    assert_eq!(status(&caller.ask("ab")), 200);
    assert_eq!(status(&caller.ask(GET)), 200);
}

#[test]
fn a_body_from_http2_gets_framing_and_must_have_its_declared_length() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let mut caller = frames::connect(&rig);
    let mut send = |stream, fields: &[_]| {
        caller.send(frame(HEADERS, END_HEADERS, stream, &frames::block("GET", fields)));
        caller.send(frame(DATA, END_STREAM, stream, SMUGGLED.as_bytes()));
        frames::outcome(&mut caller, stream)
    };
    // This one is whole without its body, so it may be answered before the body resets it.
    assert_ne!(send(1, &[("content-length", "0")]), Outcome::ConnectionEnded);
    assert_eq!(send(3, &[("content-length", "1")]), Outcome::Refused);
    assert_eq!(send(5, &[("content-length", "999")]), Outcome::Refused);
    assert_eq!(send(7, &[("transfer-encoding", "chunked")]), Outcome::Refused);
    assert_eq!(send(9, &[]), Outcome::Ok);
    caller.send(frames::get(11, &[("content-length", "5")]));
    assert_eq!(frames::outcome(&mut caller, 11), Outcome::Refused);
    let heard = app.heard();
    assert!(heard.iter().all(|request| request.starts_with("GET / ")), "{heard:?}");
    let with_body: Vec<_> = heard.iter().filter(|request| request.ends_with(SMUGGLED)).collect();
    assert!(matches!(with_body[..], [only] if header(only, "transfer-encoding") == Some("chunked")), "{heard:?}");
}

#[test]
fn bytes_sent_ahead_of_an_upgrade_or_connect_never_become_a_request() {
    let app = App::answering("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
    let rig = Rig::new(&app);
    let other = UPGRADE.replace("websocket", "spdy/3.1");
    for (request, expected) in [(UPGRADE, 404), (&other, 403), ("CONNECT app:80 HTTP/1.1\r\nhost: app:80\r\n\r\n", 404)]
    {
        let mut caller = rig.connect();
        assert_eq!(status(&caller.ask(format!("{request}{SMUGGLED}"))), expected);
        assert!(caller.is_closed());
    }
    assert!(matches!(&app.heard()[..], [only] if only.starts_with("GET / ")));

    let app = App::ok();
    let rig = Rig::new(&app);
    let mut caller = rig.connect();
    assert_eq!(status(&caller.ask(format!("{UPGRADE}early"))), 101);
    assert_eq!(caller.take(5).unwrap(), b"early");
}

#[test]
fn headers_about_one_connection_stay_on_it() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let request = "POST / HTTP/1.1\r\nhost: app\r\nconnection: upgrade, http2-settings, content-length, x-forwarded-for\r\n\
        upgrade: h2c\r\nhttp2-settings: AA\r\nx-forwarded-for: 192.0.2.1\r\ncontent-length: 2\r\n\r\nab";
    assert_eq!(status(&rig.ask(request)), 200);
    let heard = &app.heard()[0];
    let names = ["connection", "upgrade", "http2-settings", "x-forwarded-for"];
    assert_eq!(names.map(|name| header(heard, name)), [None, None, None, Some("192.0.2.1")]);
    assert!(heard.ends_with("\r\n\r\nab"));
}

#[test]
fn grpc_web_is_translated_to_grpc() {
    let app = App::answering(
        "HTTP/1.1 200 OK\r\ncontent-type: application/grpc\r\ntransfer-encoding: chunked\r\n\r\n\
        3\r\nout\r\n0\r\ngrpc-status: 0\r\n\r\n",
    );
    let rig = Rig::with(app.address, |rig| {
        if let Handler::Http(server) = &mut rig.chain().handler {
            server.grpc_web = true;
        }
    });
    let text = "application/grpc-web-text";
    let response = rig.ask(format!(
        "POST / HTTP/1.1\r\nhost: app\r\ncontent-type: {text}\r\naccept: {text}\r\ncontent-length: 8\r\n\r\naQ==bg=="
    ));
    let heard = &app.heard()[0];
    assert!(header(heard, "content-type") == Some("application/grpc") && heard.ends_with("\r\n\r\nin"), "{heard}");
    // "out", then a flag, a length and "grpc-status:0".
    assert!(response.ends_with("\r\n\r\nb3V0gAAAAA9ncnBjLXN0YXR1czowDQo="), "{response}");
}
