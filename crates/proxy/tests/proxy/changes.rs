//! A change closes the connections that it denies, and no others.

use std::sync::Arc;

use lateen_model::{
    Handler, HttpSettings,
    access::{Access, Condition, Operation, Pattern, Rules},
};

use crate::{
    frames::{self, GOAWAY, Outcome},
    mesh::mesh_tls,
    peers::{App, GET, UPGRADE, Wire, header, status},
    rig::{APP, Rig, http, route, rule},
};

fn denying(operation: Operation) -> Option<Arc<Access>> {
    let enforced = Rules { deny: vec![rule("lockdown", Condition::Is(operation))], ..Rules::default() };
    Some(Arc::new(Access { enforced, ..Access::default() }))
}

fn echoes(wire: &mut Wire) -> bool {
    wire.send("ping") && wire.take(4).is_some_and(|echo| echo == b"ping")
}

#[test]
fn a_relayed_connection_lasts_until_it_is_denied() {
    let (app, elsewhere) = (App::new(|wire, _| wire.echo()), App::ok());
    let mut rig = Rig::with(app.address, |rig| rig.chain().handler = Handler::tcp(APP));
    let mut caller = rig.connect();
    assert!(echoes(&mut caller));
    rig.change(|rig| {
        (rig.chain().name, rig.chain().access) = ("renamed".into(), denying(Operation::Port(1)));
        rig.upstream = Rig::new(&elsewhere).upstream.clone();
    });
    assert!(echoes(&mut caller));
    rig.change(|rig| rig.chain().access = denying(Operation::Port(rig.address.port())));
    assert!(caller.is_closed());
    assert_eq!(rig.log(1), ["0 - rbac_access_denied{AuthorizationPolicy:shop/lockdown:spec} -"]);
}

#[test]
fn a_long_request_lasts_until_it_is_denied() {
    let app = App::ok();
    let mut rig = Rig::new(&app);
    let [mut public, mut private, mut idle] = [(); 3].map(|()| rig.connect());
    assert_eq!(status(&public.ask(UPGRADE)), 101);
    assert_eq!(status(&private.ask(UPGRADE.replacen('/', "/private", 1))), 101);
    assert_eq!(status(&idle.ask(GET)), 200);
    rig.change(|rig| {
        rig.chain().handler =
            http(route(), HttpSettings { server_name: Some("new".into()), ..HttpSettings::default() });
        rig.chain().access = denying(Operation::Path(Pattern::Exact("/private".into())));
    });
    assert!(private.is_closed() && echoes(&mut public));
    let response = idle.ask(GET);
    assert_eq!((header(&response, "server"), header(&response, "connection")), (Some("new"), None));
}

#[test]
fn a_streaming_response_ends_when_it_is_denied() {
    let app = App::answering("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n");
    let mut rig = Rig::new(&app);
    let (mut first, mut second) = (rig.connect(), frames::connect(&rig));
    assert!(first.send(GET) && first.head().is_some() && second.send(frames::get(1, &[])));
    assert_eq!(frames::outcome(&mut second, 1), Outcome::Ok);
    rig.change(|rig| rig.chain().access = denying(Operation::Path(Pattern::Any)));
    assert!(first.is_closed());
    assert_eq!(frames::outcome(&mut second, 1), Outcome::Refused);
}

#[test]
fn plaintext_is_closed_when_tls_becomes_required() {
    let app = App::ok();
    let mut rig = Rig::new(&app);
    let mut caller = rig.connect();
    assert_eq!(status(&caller.ask(GET)), 200);
    rig.change(|rig| rig.chain().tls = Some(mesh_tls()));
    assert!(caller.is_closed());
}

#[test]
fn a_draining_proxy_answers_and_then_asks_callers_to_leave() {
    let app = App::ok();
    let rig = Rig::new(&app);
    let (mut first, mut second) = (rig.connect(), frames::connect(&rig));
    assert_eq!(header(&first.ask(GET), "connection"), None);
    second.send(frames::get(1, &[]));
    assert_eq!(frames::outcome(&mut second, 1), Outcome::Ok);
    rig.proxy.drain();
    let response = first.ask(GET);
    assert_eq!((status(&response), header(&response, "connection")), (200, Some("close")));
    assert!(std::iter::from_fn(|| frames::next(&mut second)).any(|(kind, ..)| kind == GOAWAY));
    rig.assert_serving();
}
