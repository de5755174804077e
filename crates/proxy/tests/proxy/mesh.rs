//! Between two proxies: callers share a connection, and HBONE is accepted.

use std::{
    io::Read,
    net::{Shutdown, SocketAddr},
    sync::Arc,
};

use lateen_model::{
    Binding, CertDetails, ClientAuth, ClientTls, ForwardClientCert, Handler, HttpSettings, HttpVersion, KeyPair,
    ServerTls, TcpForward, Tunnel, UpstreamTls, Verification,
};

use crate::{
    peers::{App, GET, UPGRADE, header, status},
    rig::{APP, HBONE_PORT, Rig, http, route},
};

pub(crate) fn mesh_tls() -> Arc<ServerTls> {
    let client_auth =
        Some(ClientAuth { required: true, accept_untrusted: false, verification: Verification::default() });
    Arc::new(ServerTls { key_pairs: vec![KeyPair::Mesh], client_auth, parameters: Default::default() })
}

pub(crate) fn client(server: SocketAddr, expected: &str, edit: impl FnOnce(&mut Rig)) -> Rig {
    let names = vec![format!("spiffe://cluster.local/ns/shop/sa/{expected}").into()];
    let verification = Some(Verification { names, ..Verification::default() });
    let tls = ClientTls {
        server_name: Some("app".into()),
        key_pair: Some(KeyPair::Mesh),
        verification,
        ..ClientTls::default()
    };
    Rig::with(server, |rig| {
        rig.upstream.tls = UpstreamTls::Mesh(tls.into());
        edit(rig);
    })
}

#[test]
fn http1_callers_share_one_connection_and_still_arrive_as_http1() {
    let app = App::ok();
    let cert_details = CertDetails { uri: true, ..CertDetails::default() };
    let settings = HttpSettings { client_cert: ForwardClientCert::Append, cert_details, ..HttpSettings::default() };
    let server = Rig::with(app.address, |rig| {
        (rig.chain().tls, rig.chain().handler) = (Some(mesh_tls()), http(route(), settings));
        rig.upstream.http = HttpVersion::SameAsCaller;
    });
    let near = client(server.address, "app", |_| {});
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| near.assert_serving()))));
    assert_eq!(server.proxy.open_connections(), 1);
    let name = "spiffe://cluster.local/ns/shop/sa/app";
    let certificate = header(&app.heard()[0], "x-forwarded-client-cert").unwrap().to_owned();
    assert!(certificate.starts_with(&format!("By={name};Hash=")) && certificate.ends_with(&format!(";URI={name}")));

    assert_eq!(status(&near.ask(UPGRADE)), 101);
    assert_eq!(status(&client(server.address, "other", |_| {}).ask(GET)), 503);
}

#[test]
fn relayed_connections_share_one_and_each_half_closes_by_itself() {
    let app = App::new(|wire, _| wire.echo());
    let server =
        Rig::with(app.address, |rig| (rig.chain().tls, rig.chain().handler) = (Some(mesh_tls()), Handler::tcp(APP)));
    let near = client(server.address, "app", |rig| rig.chain().handler = Handler::tcp(APP));
    // One that is never read from must not hold up the others.
    let mut stalled = near.connect();
    stalled.flood(b"a", 128 << 20);
    for round in 0..300 {
        let (mut caller, mut echo) = (near.connect(), String::new());
        caller.send(round.to_string());
        caller.0.get_ref().shutdown(Shutdown::Write).unwrap();
        caller.0.read_to_string(&mut echo).unwrap();
        assert_eq!(echo, round.to_string());
    }
    assert_eq!(server.proxy.open_connections(), 1);
}

#[test]
fn hbone_is_accepted_only_for_the_workloads_own_addresses() {
    let app = App::ok();
    let server = Rig::with(app.address, |rig| {
        (rig.listener.binding, rig.local.mesh_tls) = (Binding::Capture { transparent: false }, Some(mesh_tls()));
    });
    let own = server.address.ip();
    for (authority, expected) in
        [(format!("{own}:80"), 200), ("127.0.0.1:80".into(), 0), (format!("{own}:{HBONE_PORT}"), 0)]
    {
        let near = client(SocketAddr::new(own, HBONE_PORT), "app", |rig| {
            let tunnel = Some(Tunnel { authority: authority.as_str().into(), post: false });
            rig.chain().handler = Handler::Tcp(TcpForward { tunnel, ..TcpForward::to(APP) });
            rig.upstream.http = HttpVersion::Http2;
        });
        assert_eq!(status(&near.ask(GET)), expected, "{authority}: {:?}", near.log(1));
    }
}
