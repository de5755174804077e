//! The tap: what it shows, what it hides, and listeners that are too slow or too many.

use std::sync::Arc;

use lateen_model::access::{Access, TokenRule};
use lateen_proxy::tap::MAX_LISTENERS;

use crate::{
    peers::{App, GET, status},
    rig::Rig,
};

#[test]
fn credentials_are_hidden_wherever_they_travel() {
    let app = App::answering(
        "HTTP/1.1 302 Found\r\nset-cookie: hush\r\nlocation: /#id_token=hush\r\ncontent-length: 0\r\n\r\n",
    );
    let from_headers = vec![("X-Badge".into(), "Badge ".into())];
    let tokens = vec![TokenRule { from_headers, from_parameters: vec!["t".into()], ..TokenRule::default() }];
    let rig = Rig::with(app.address, |rig| rig.chain().access = Some(Arc::new(Access { tokens, ..Access::default() })));
    let mut lines = rig.proxy.tap().unwrap();
    let headers =
        "authorization: hush\r\ncookie: a=hush\r\nx-api-key: hush\r\nreferer: /?a=b&code=hush\r\naccept: text/*";
    rig.ask(format!("GET /a=b?page=2&Access%5Ftoken=hush?hush&last=1 HTTP/1.1\r\nhost: app\r\n{headers}\r\n\r\n"));
    rig.ask("GET /?t=hush HTTP/1.1\r\nhost: app\r\nx-badge: Badge hush\r\n\r\n");
    let mut lines = [(); 2].map(|()| lines.blocking_recv().unwrap());
    lines.sort_by_key(|line| line.status);
    assert!(!format!("{lines:?}").contains("hush"), "{lines:?}");
    assert_eq!((&*lines[0].path, lines[0].status), ("/a=b?page=2&Access%5Ftoken=[redacted]&last=1", 302));
    assert!(lines[0].request_headers.contains(&("accept".into(), "text/*".into())));
    assert!(lines[0].response_headers.contains(&("location".into(), "/#id_token=[redacted]".into())));
    assert_eq!((lines[1].status, lines[1].reason.as_deref()), (401, Some("jwt_authn_access_denied")));
}

#[test]
fn a_slow_listener_is_told_what_it_missed_and_there_are_only_so_many() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let mut listeners: Vec<_> = (0..MAX_LISTENERS).map(|_| rig.proxy.tap().unwrap()).collect();
    assert!(rig.proxy.tap().is_none());
    listeners.truncate(1);
    assert!(rig.proxy.tap().is_some());

    let mut caller = rig.connect();
    (0..300).for_each(|_| assert_eq!(status(&caller.ask(GET)), 200));
    rig.await_metric("istio_requests_total", &[], 300);
    let read = std::iter::from_fn(|| listeners[0].try_recv().ok()).count();
    caller.ask(GET);
    assert_eq!((read, listeners[0].blocking_recv().unwrap().missed), (256, 44));
}
