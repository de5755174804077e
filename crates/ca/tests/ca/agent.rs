//! What stands in for a proxy's agent.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use lateen_identity::Issued;
use lateen_proto::istio::{CREATE_CERTIFICATE, IstioCertificateRequest, IstioCertificateResponse, ProxyConfig};
use lateen_xds::ResourceType::{self, TrustBundle};
use lateen_xds::client::Client;
use lateen_xds::grpc::{Channel, bearer};
use lateen_xds::{Node, SINGLETON, Status, Variant};
use prost::Message;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::client::TlsStream;

use crate::control::Control;

pub(crate) fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}

fn store(roots: &str) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates(roots));
    Arc::new(store)
}

pub(crate) fn leads_to(chain: &[CertificateDer<'_>], roots: &str) -> bool {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(store(roots), Arc::new(default_provider())).build().unwrap();
    verifier.verify_client_cert(&chain[0], &chain[1..], UnixTime::now()).is_ok()
}

pub(crate) async fn dial(
    address: SocketAddr,
    roots: &str,
    shown: Option<Issued>,
) -> Result<TlsStream<TcpStream>, Status> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_root_certificates(store(roots));
    let config = match shown {
        Some(Issued { chain, key }) => builder.with_client_auth_cert(chain, key).unwrap(),
        None => builder.with_no_client_auth(),
    };
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(connector.connect("istiod".try_into().unwrap(), socket).await?)
}

pub(crate) fn request(params: &rcgen::CertificateParams, validity_duration: i64) -> IstioCertificateRequest {
    let csr = params.serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    IstioCertificateRequest { csr, validity_duration, metadata: None }
}

pub(crate) async fn ask(
    channel: &Channel,
    token: Option<&str>,
    request: &IstioCertificateRequest,
) -> Result<Vec<String>, Status> {
    let headers = token.map(|token| bearer(token).unwrap()).unwrap_or_default();
    Ok(channel.unary::<IstioCertificateResponse>(CREATE_CERTIFICATE, headers, request).await?.cert_chain)
}

pub(crate) async fn subscribe(
    control: &Control,
    token: &str,
    name: &str,
    kind: ResourceType,
) -> Result<Client, Status> {
    let (socket, node) =
        (dial(control.secure, &control.roots(), None).await?, Node { id: name.into(), ..Default::default() });
    let mut client = Client::connect_with(socket, Variant::Delta, node, bearer(token).unwrap()).await?;
    client.subscribe(kind, ["*"]);
    Ok(client)
}

/// What a proxy has been handed.
#[derive(Clone)]
pub(crate) struct Holding {
    pub(crate) chain: Vec<CertificateDer<'static>>,
    pub(crate) roots: String,
}

#[derive(Default)]
pub(crate) struct Proxies {
    pub(crate) holding: BTreeMap<String, Holding>,
    /// Whether there was ever a moment at which one would have refused another.
    pub(crate) broke: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Mesh(pub(crate) Arc<Mutex<Proxies>>);

impl Mesh {
    /// Starts an agent. After its first bundle it takes one more for each permit, or all once the semaphore closes.
    pub(crate) async fn join(&self, control: &Control, name: &'static str) -> Arc<Semaphore> {
        let (mesh, address, token, permits) =
            (self.clone(), control.secure, control.token(), Arc::new(Semaphore::new(1)));
        let mut client = subscribe(control, &token, name, TrustBundle).await.unwrap();
        let pace = permits.clone();
        tokio::spawn(async move {
            let mut chain = Vec::new();
            while let Ok(update) = client.receive().await {
                let _ = pace.acquire().await.map(|permit| permit.forget());
                let bundle = client.resources(TrustBundle)[SINGLETON].bytes.clone();
                let bundle = ProxyConfig::decode(bundle).unwrap().ca_certificates_pem;
                let roots = bundle.concat();
                if chain.is_empty() || !leads_to(&chain, &bundle[0]) {
                    let channel = Channel::connect(dial(address, &roots, None).await.unwrap()).await.unwrap();
                    let issued = ask(&channel, Some(&token), &request(&Default::default(), 0)).await.unwrap();
                    chain = certificates(&issued[..issued.len() - 1].concat());
                }
                mesh.hand_over(name, Holding { chain: chain.clone(), roots });
                client.acknowledge(&update);
            }
        });
        crate::until("the agent has a certificate", || self.0.lock().unwrap().holding.contains_key(name)).await;
        permits
    }

    fn hand_over(&self, name: &str, own: Holding) {
        let Proxies { holding, broke } = &mut *self.0.lock().unwrap();
        holding.insert(name.into(), own.clone());
        *broke |= holding.values().any(|peer| !leads_to(&own.chain, &peer.roots) || !leads_to(&peer.chain, &own.roots));
    }
}
