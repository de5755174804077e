//! The server and the client over real sockets.
#![allow(clippy::unwrap_used)]

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lateen_identity::{Authority, Issued, SpiffeId};
use lateen_xds::ResourceType::{Listener, Route, Secret, TrustBundle};
use lateen_xds::client::Client;
use lateen_xds::{
    Chunk, Code, Event, Feed, Node, Page, Peer, Resource, ResourceType, SINGLETON, Server, Status, Table, Uptake,
    Variant, View,
};
use prometheus_client::registry::Registry;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

const HOUR: Duration = Duration::from_secs(3600);

struct Port {
    address: SocketAddr,
    events: mpsc::UnboundedReceiver<Event>,
    registry: Registry,
    server: Server,
    stop: oneshot::Sender<()>,
    served: JoinHandle<()>,
}

impl Port {
    async fn open(authority: Option<&Arc<Authority>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, mut registry) = (listener.local_addr().unwrap(), Registry::default());
        let ((report, events), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let server = Server::new(&mut registry, move |event| drop(report.send(event)));
        let tls = authority.map(|authority| authority.server_config(&["istiod"]).unwrap());
        let served = tokio::spawn(server.clone().serve(listener, tls, async { stopped.await.unwrap_or_default() }));
        Self { address, events, registry, server, stop, served }
    }

    async fn socket(&self) -> TcpStream {
        TcpStream::connect(self.address).await.unwrap()
    }

    /// A client that has asked for the resource `r`.
    async fn client(&mut self, variant: Variant, kind: ResourceType) -> (Client, Feed) {
        let mut client = Client::connect(self.socket().await, variant, node()).await.unwrap();
        client.subscribe(kind, ["r"]);
        (client, self.opened().await.1)
    }

    async fn secure_client(&self, authority: &Authority, credential: Option<Issued>) -> Result<Client, Status> {
        let connector = tokio_rustls::TlsConnector::from(authority.client_config(credential).unwrap());
        let socket = connector.connect("istiod".try_into().unwrap(), self.socket().await).await?;
        Client::connect(socket, Variant::Delta, node()).await
    }

    /// Returns when there is one stream, and it is this far with the trust bundle.
    async fn reaches(&self, uptake: Uptake) {
        let reached = async {
            while !matches!(&self.server.open_streams()[..], [open] if open.trust_bundle == uptake) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        assert!(tokio::time::timeout(Duration::from_secs(60), reached).await.is_ok(), "never {uptake:?}");
    }

    async fn opened(&mut self) -> (Peer, Feed) {
        loop {
            if let Event::Opened { node: introduced, peer, feed, .. } = self.events.recv().await.unwrap() {
                assert_eq!(introduced, node());
                return (peer, feed);
            }
        }
    }
}

fn node() -> Node {
    Node { id: "web".into(), extensions: vec!["router".into()], ..Default::default() }
}

/// The resource `r`, padded with pieces that fit no frame or batch evenly.
fn view(kind: ResourceType, pieces: usize) -> View {
    let padding = Chunk::new([&[0x12, 0x90, 0x4e][..], &[7; 10_000]].concat(), []);
    let chunks = std::iter::once(Chunk::new("\x0a\x01r", [])).chain(vec![padding; pieces]).collect();
    View::default().with(kind, Table::new(vec![Page::new(vec![Resource::new(kind, "r", chunks)])]))
}

async fn assert_arrives(client: &mut Client, feed: &Feed, kind: ResourceType, pieces: usize) {
    let view = view(kind, pieces);
    feed.publish(view.clone());
    client.next().await.unwrap();
    assert!(client.resources(kind)["r"].bytes == view.table(kind).get("r").unwrap().to_bytes());
}

#[tokio::test]
async fn large_and_small_changes_arrive_and_a_stalled_reader_delays_nobody() {
    let mut port = Port::open(None).await;
    let (_stalled, stalled_feed) = port.client(Variant::Delta, Route).await;
    stalled_feed.publish(view(Route, 900));
    for variant in [Variant::Delta, Variant::StateOfTheWorld] {
        let (mut client, feed) = port.client(variant, Route).await;
        for pieces in [900, 0, 1] {
            assert_arrives(&mut client, &feed, Route, pieces).await;
        }
    }
}

#[tokio::test]
async fn demands_rejections_and_the_end_are_reported() {
    let mut port = Port::open(None).await;
    let (mut client, feed) = port.client(Variant::StateOfTheWorld, Listener).await;
    feed.on_demand(&[Listener]);
    feed.publish(View::default());
    let Some(Event::Demand { kind: Listener, names, serial, .. }) = port.events.recv().await else { panic!() };
    feed.answer(serial, view(Listener, 0));
    let update = client.receive().await.unwrap();
    assert_eq!(update.sent, names);
    client.reject(&update, "bad");
    assert!(
        matches!(port.events.recv().await, Some(Event::Rejected { kind: Listener, message, .. }) if message == "bad")
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &port.registry).unwrap();
    for line in ["pilot_xds 1", r#"pilot_xds_pushes{type="lds"} 1"#, r#"pilot_total_xds_rejects{type="lds"} 1"#] {
        assert!(text.lines().any(|found| found == line), "{line} is not in {text}");
    }
    feed.refuse(Code::PermissionDenied, "100% not yours: é");
    assert_eq!(client.next().await, Err(Status::new(Code::PermissionDenied, "100% not yours: é")));
    assert!(matches!(port.events.recv().await, Some(Event::Closed { .. })));
}

#[tokio::test]
async fn plaintext_never_carries_a_secret() {
    let mut port = Port::open(None).await;
    let (mut client, feed) = port.client(Variant::Delta, Secret).await;
    feed.publish(view(Secret, 0));
    assert_eq!(client.next().await.unwrap().removed, ["r"]);
}

#[tokio::test]
async fn tls_needs_a_certificate_of_this_mesh() {
    let [authority, foreign] = ["mesh", "foreign"].map(|name| Arc::new(Authority::self_signed(name).unwrap()));
    let id: SpiffeId = "spiffe://mesh/ns/shop/sa/web".parse().unwrap();
    let mut port = Port::open(Some(&authority)).await;
    assert_eq!(port.secure_client(&authority, None).await.err().unwrap().code, Code::Unauthenticated);
    assert!(port.secure_client(&authority, Some(foreign.issue(&id, HOUR).unwrap())).await.is_err());
    let mut client = port.secure_client(&authority, Some(authority.issue(&id, HOUR).unwrap())).await.unwrap();
    client.subscribe(Secret, ["r"]);
    let (peer, feed) = port.opened().await;
    assert_eq!(peer.identity, Some(id));
    assert_arrives(&mut client, &feed, Secret, 500).await;
}

#[tokio::test]
async fn a_bad_request_ends_only_its_own_stream() {
    let port = Port::open(None).await;
    let (mut sender, connection) = h2::client::handshake(port.socket().await).await.unwrap();
    tokio::spawn(connection);
    let cases: [(&[u8], _); 5] = [
        (b"\0\0\0\0\x01\xff", Code::InvalidArgument),
        (b"\0\0\0\0\0", Code::InvalidArgument),
        (b"\0\xff\xff\xff\xff", Code::ResourceExhausted),
        (b"\x01\0\0\0\0", Code::Unimplemented),
        (b"\0\0\0\0\x02\x0a\0", Code::Ok),
    ];
    for (bytes, code) in cases {
        let url = "http://xds/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
        let request = http::Request::post(url).header("content-type", "application/grpc").body(()).unwrap();
        sender = sender.ready().await.unwrap();
        let (response, mut body) = sender.send_request(request, false).unwrap();
        body.send_data(Bytes::from_static(bytes), true).unwrap();
        let trailers = response.await.unwrap().into_body().trailers().await.unwrap().unwrap();
        assert_eq!(trailers["grpc-status"], (code as u8).to_string());
    }
}

#[tokio::test]
async fn after_a_shutdown_the_client_resumes_elsewhere() {
    let mut port = Port::open(None).await;
    let (mut client, feed) = port.client(Variant::Delta, Route).await;
    assert_arrives(&mut client, &feed, Route, 1).await;
    port.stop.send(()).unwrap();
    assert_eq!(client.next().await, Err(Status::new(Code::Unavailable, "the server is shutting down")));
    port.served.await.unwrap();
    let mut replica = Port::open(None).await;
    client.reconnect(replica.socket().await).await.unwrap();
    replica.opened().await.1.publish(view(Route, 1));
    assert_eq!((client.next().await.unwrap().sent.len(), client.resources(Route).len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_is_dropped() {
    let port = Port::open(None).await;
    for greeting in [&b""[..], b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0"] {
        let mut socket = port.socket().await;
        socket.write_all(greeting).await.unwrap();
        let start = tokio::time::Instant::now();
        let _ = socket.read_to_end(&mut Vec::new()).await;
        assert!(start.elapsed() >= Duration::from_secs(10));
    }
}

#[tokio::test]
async fn the_server_knows_which_trust_bundle_a_stream_has_applied() {
    let mut port = Port::open(None).await;
    let bundle = |text: &'static str| {
        Table::new(vec![Page::new(vec![Resource::new(TrustBundle, SINGLETON, vec![Chunk::new(text, [])])])])
    };
    for variant in [Variant::Delta, Variant::StateOfTheWorld] {
        let (mut client, feed) = port.client(variant, Route).await;
        port.reaches(Uptake::Unsubscribed).await;
        client.subscribe(TrustBundle, ["*"]);
        feed.publish(View::default().with(TrustBundle, bundle("a")));
        while client.next().await.unwrap().kind != TrustBundle {}
        port.reaches(Uptake::Acknowledged(bundle("a").version())).await;
        let second = View::default().with(TrustBundle, bundle("b"));
        feed.publish(second.clone());
        let update = client.receive().await.unwrap();
        port.reaches(Uptake::Pending).await;
        client.reject(&update, "not now");
        port.reaches(Uptake::Rejected).await;
        client.reconnect(port.socket().await).await.unwrap();
        port.opened().await.1.publish(second);
        while client.next().await.unwrap().sent != [SINGLETON] {}
        port.reaches(Uptake::Acknowledged(bundle("b").version())).await;
    }
}
