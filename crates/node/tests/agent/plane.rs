//! A control plane: xDS and a CA, on the usual port.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use lateen_identity::{Authority, LiveAuthority, Material, RequestedKey, SpiffeId};
use lateen_proto::istio::{CREATE_CERTIFICATE, IstioCertificateRequest, IstioCertificateResponse, ProxyConfig};
use lateen_xds::ResourceType::TrustBundle;
use lateen_xds::{
    Authenticator, Chunk, Code, Credentials, Event, Feed, Node, Outcome, Page, Proof, Resource, ResourceType,
    SINGLETON, Server, Status, Table, UnaryMethod, Uptake, View,
};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::workload::eventually;

pub(crate) const TOKEN: &str = "a-good-token";

pub(crate) struct Plane {
    pub(crate) state: Arc<State>,
    server: Server,
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

pub(crate) struct State {
    pub(crate) authority: LiveAuthority,
    pub(crate) streams: Mutex<Vec<(Node, Feed)>>,
    view: Mutex<View>,
}

pub(crate) fn new_root() -> Material {
    Material::generate("cluster.local").unwrap()
}

pub(crate) fn workload_id() -> SpiffeId {
    "spiffe://cluster.local/ns/shop/sa/web".parse().unwrap()
}

fn authority(signer: &Material, trusted: &[&Material]) -> Arc<Authority> {
    let material = Material { roots: trusted.iter().map(|each| &each.roots[..]).collect(), ..signer.clone() };
    Arc::new(Authority::from_material(&material, Path::new("")).unwrap())
}

impl Plane {
    pub(crate) async fn start(root: &Material) -> Self {
        let authority = LiveAuthority::new(authority(root, &[root]));
        let state = Arc::new(State { authority, streams: Mutex::default(), view: Mutex::default() });
        let shared = state.clone();
        let server = Server::new(&mut prometheus_client::registry::Registry::default(), move |event| {
            if let Event::Opened { node, feed, .. } = event {
                feed.publish(shared.view.lock().unwrap().clone());
                shared.streams.lock().unwrap().push((node, feed));
            }
        });
        let server = server.with_authenticator(state.clone()).with_method(state.clone());
        let mut plane = Self { state, server, serving: None };
        plane.trust(root, &[root]);
        plane.resume().await;
        plane
    }

    pub(crate) async fn resume(&mut self) {
        let listener = TcpListener::bind("127.0.0.1:15012").await.unwrap();
        let tls = self.state.authority.server_config(&["istiod.istio-system.svc"]).unwrap();
        let (stop, stopped) = oneshot::channel();
        let serve = self.server.clone().serve(listener, Some(tls), async { stopped.await.unwrap_or_default() });
        self.serving = Some((stop, tokio::spawn(serve)));
    }

    pub(crate) async fn stop(&mut self) {
        let (stop, served) = self.serving.take().unwrap();
        drop(stop);
        served.await.unwrap();
    }

    pub(crate) fn publish(&self, kind: ResourceType, name: &str, resource: &impl Message) {
        let resource = Resource::new(kind, name, vec![Chunk::new(resource.encode_to_vec(), [])]);
        let mut view = self.state.view.lock().unwrap();
        *view = view.clone().with(kind, Table::new(vec![Page::new(vec![resource])]));
        self.state.streams.lock().unwrap().iter().for_each(|(_, feed)| feed.publish(view.clone()));
    }

    /// One step of a root rotation.
    pub(crate) fn trust(&self, signer: &Material, trusted: &[&Material]) {
        let authority = authority(signer, trusted);
        let ca_certificates_pem = authority.trust_bundle().iter().map(|root| root.pem.clone()).collect();
        self.state.authority.replace(authority);
        self.publish(TrustBundle, SINGLETON, &ProxyConfig { ca_certificates_pem });
    }

    pub(crate) fn count(&self, uptake: Uptake) -> usize {
        self.server.open_streams().iter().filter(|stream| stream.trust_bundle == uptake).count()
    }

    pub(crate) fn acknowledgements(&self) -> usize {
        self.count(Uptake::Acknowledged(self.state.view.lock().unwrap().table(TrustBundle).version()))
    }

    pub(crate) async fn acknowledged_by(&self, agents: usize) {
        eventually("the bundle is acknowledged", async || self.acknowledgements() == agents).await;
    }
}

impl Authenticator for State {
    fn authenticate<'a>(&'a self, credentials: Credentials<'a>) -> Outcome<'a, Proof> {
        let by_token = || (credentials.token == Some(TOKEN)).then(workload_id);
        let caller = self.authority.current().identify(credentials.certificates).or_else(by_token);
        Box::pin(async { caller.map(Proof::from).ok_or_else(|| Status::new(Code::Unauthenticated, "a stranger")) })
    }
}

impl UnaryMethod for State {
    fn path(&self) -> &'static str {
        CREATE_CERTIFICATE
    }

    fn max_request_bytes(&self) -> usize {
        1 << 16
    }

    fn call(&self, caller: Proof, request: Bytes) -> Outcome<'_, Bytes> {
        let request = IstioCertificateRequest::decode(request).unwrap();
        let lifetime = Duration::from_secs(request.validity_duration.try_into().unwrap());
        let key = RequestedKey::from_csr(&request.csr).unwrap();
        let cert_chain = self.authority.current().certify(&caller.identity, &key, lifetime).unwrap();
        Box::pin(async { Ok(IstioCertificateResponse { cert_chain }.encode_to_vec().into()) })
    }
}
