//! Upstreams that close, stall or talk nonsense, and when a request may be sent again.

use std::{sync::Arc, time::Duration};

use lateen_model::{
    Action, Forward, Host, HttpSettings, HttpVersion, Retry, Route,
    access::{Access, Authorizer, Condition, Delegation, HttpCheck},
};

use crate::{
    frames::{self, Outcome, RESET, frame},
    peers::{App, GET, OK, SWITCH, eventually, header, status},
    rig::{APP, Rig, http, origin, rule},
};

const POST: &str = "POST / HTTP/1.1\r\nhost: app\r\ncontent-length: 4\r\n\r\nbody";

fn forwarding(app: &App, edit: impl FnOnce(&mut Forward)) -> Rig {
    let mut forward = Forward::to(APP);
    edit(&mut forward);
    let route = Route { origin: Some(origin("VirtualService", "cart")), ..Route::new("app", Action::from(forward)) };
    Rig::with(app.address, |rig| rig.chain().handler = http(route, HttpSettings::default()))
}

fn answering_once(response: &'static str) -> App {
    App::new(move |mut wire, _| {
        wire.head();
        wire.send(response);
    })
}

fn retry_on(condition: &str) -> Option<Retry> {
    Some(Retry { attempts: 2, conditions: vec![condition.into()], ..Retry::default() })
}

#[test]
fn an_application_that_closes_idle_connections_causes_no_error() {
    let app = App::new(|mut wire, heard| {
        let request = wire.message().unwrap();
        wire.send(OK);
        drop(wire);
        heard.note(request);
    });
    let rig = Rig::new(&app);
    let mut caller = rig.connect();
    // Each of these races with the closing of the connection before.
    for round in 0..300 {
        assert_eq!(status(&caller.ask(GET)), 200, "round {round}");
    }
    for count in 300..320 {
        eventually(|| (app.heard().len() == count).then_some(()));
        assert_eq!(status(&caller.ask(POST)), 200);
    }
}

#[test]
fn an_application_that_keeps_its_connections_gets_every_method_on_them() {
    let app = App::new(|mut wire, heard| {
        heard.note("a connection");
        while wire.message().is_some() {
            wire.send(OK);
        }
    });
    let rig = Rig::new(&app);
    assert_eq!(status(&rig.ask(POST)), 200);
    std::thread::sleep(Duration::from_millis(30));
    assert!((0..50).all(|_| status(&rig.ask(POST)) == 200));
    assert!(app.heard().len() < 10, "{}", app.heard().len());
}

#[test]
fn a_request_that_may_have_had_effects_is_sent_again_only_if_a_rule_asks() {
    for (retry, attempts) in [(None, 1), (retry_on("reset-before-request"), 1), (retry_on("reset"), 3)] {
        let app = App::new(|mut wire, heard| {
            while let Some(request) = wire.message() {
                if request.starts_with("POST") {
                    return heard.note(request);
                }
                wire.send(OK);
            }
        });
        let rig = forwarding(&app, |forward| forward.retry = retry);
        assert_eq!([GET, POST].map(|request| status(&rig.ask(request))), [200, 503]);
        assert!(app.heard().len() == attempts && app.heard().iter().all(|it| it.ends_with("\r\n\r\nbody")));
    }
}

#[test]
fn a_body_is_sent_again_only_up_to_a_mebibyte() {
    for (size, attempts) in [(1 << 20, 3), ((1 << 20) + 1, 1)] {
        let app = App::answering("HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n");
        let rig = forwarding(&app, |forward| forward.retry = retry_on("5xx"));
        let body: String = (b'a'..=b'w').cycle().take(size).map(char::from).collect();
        assert_eq!(
            status(&rig.ask(format!("PUT / HTTP/1.1\r\nhost: app\r\ncontent-length: {size}\r\n\r\n{body}"))),
            503
        );
        assert!(app.heard().len() == attempts && app.heard().iter().all(|request| request.ends_with(&body)));
    }
}

#[test]
fn nonsense_from_an_upstream_fails_that_request() {
    let oversized = format!("HTTP/1.1 200 OK\r\nx: {}\r\n\r\n", "a".repeat(70 << 10));
    let cases = [
        ("\0\0\0\r\n\r\n", 502),
        ("HTTP/1.1 99 Low\r\n\r\n", 502),
        ("HTTP/1.1 200 OK\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab", 502),
        (oversized.leak(), 502),
        (SWITCH, 502),
        ("HTTP/1.1 200 OK\r\ncontent-", 503),
        // The caller must not take these for whole responses.
        ("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nab", 0),
        ("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n", 0),
    ];
    for (response, expected) in cases {
        let app = answering_once(response);
        let mut rig = Rig::new(&app);
        assert_eq!(status(&rig.ask(GET)), expected, "{response:.60}");
        rig.change(|rig| rig.upstream.http = HttpVersion::Http2);
        assert_eq!(status(&rig.ask(GET)), 503, "{response:.60}");
    }
}

#[test]
fn a_second_response_is_never_given_to_the_next_caller() {
    let app =
        App::answering("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\nHTTP/1.1 418 Planted\r\ncontent-length: 0\r\n\r\n");
    let rig = Rig::new(&app);
    assert_eq!([(); 3].map(|()| status(&rig.ask(GET))), [200; 3]);
}

#[test]
fn a_response_without_a_length_ends_with_its_connection() {
    let app = answering_once("HTTP/1.0 200 OK\r\n\r\nall of it");
    let response = Rig::new(&app).ask(GET);
    assert!(header(&response, "transfer-encoding").is_some() && response.ends_with("all of it"), "{response}");
}

#[test]
fn a_caller_may_leave_while_an_authorizer_is_asked() {
    let app = App::new(|mut wire, heard| {
        while let Some(request) = wire.message() {
            heard.note(&request);
            if header(&request, "authorization").is_some() {
                return heard.note(format!("closed: {}", wire.is_closed()));
            }
            wire.send(OK);
        }
    });
    let (sent_headers, added_headers, to_upstream, to_caller_if_allowed, to_caller_if_denied) = Default::default();
    let path_prefix = "/check".into();
    let authorizer = Authorizer {
        name: "gate".into(),
        upstream: APP,
        host: Host::new("gate"),
        http: Some(HttpCheck {
            path_prefix,
            sent_headers,
            added_headers,
            to_upstream,
            to_caller_if_allowed,
            to_caller_if_denied,
        }),
        timeout: Duration::from_secs(600),
        status_on_error: Some(403),
        body: None,
        reroute: false,
    };
    let delegations = vec![Delegation { authorizer, rules: vec![rule("ask", Condition::Constant(true))] }];
    let rig =
        Rig::with(app.address, |rig| rig.chain().access = Some(Arc::new(Access { delegations, ..Access::default() })));
    let wait_for = |count| eventually(|| (app.heard().len() == count).then_some(()));

    let mut caller = frames::connect(&rig);
    caller.send(frames::get(1, &[("authorization", "slow")]));
    wait_for(1);
    caller.send(frame(RESET, 0, 1, &[0, 0, 0, 8]));
    wait_for(2);
    assert_eq!(app.heard()[1], "closed: true");
    caller.send(frames::get(3, &[]));
    assert_eq!(frames::outcome(&mut caller, 3), Outcome::Ok);
    assert_eq!(rig.log(2), ["0 downstream_remote_disconnect - -", "200 via_upstream - -"]);
}

#[test]
fn a_local_error_names_its_reason_and_its_resource() {
    let app = App::answering("");
    let mut rig = forwarding(&app, |forward| forward.timeout = Some(Duration::from_millis(20)));
    assert_eq!(status(&rig.ask(POST)), 504);
    rig.change(|rig| {
        (rig.upstream.pool.max_requests, rig.upstream.origin) = (Some(0), Some(origin("DestinationRule", "limits")))
    });
    assert_eq!(status(&rig.ask(GET)), 503);
    let expected = [
        "504 response_timeout{VirtualService:shop/cart:spec} - -",
        "503 upstream_overflow{DestinationRule:shop/limits:spec}{requests} - -",
    ];
    assert_eq!(rig.log(2), expected);
}
