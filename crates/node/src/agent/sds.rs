//! The secret discovery service, state of the world, for the local Envoy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use lateen_proto::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use lateen_proto_envoy::envoy::config::core::v3::{DataSource, data_source::Specifier};
use lateen_proto_envoy::envoy::extensions::transport_sockets::tls::v3::{
    CertificateValidationContext, Secret, TlsCertificate, secret,
};
use lateen_xds::{Code, ResourceType, Status, grpc};
use prost::Message;
use tokio::net::UnixListener;

use super::identity::{Certificate, Holder, Identity};
use super::serve::{self, Stream};
use super::{Agent, Settings, files};

const METHOD: &str = "/envoy.service.secret.v3.SecretDiscoveryService/StreamSecrets";
const CERTIFICATE: &str = "default";
const ROOTS: &str = "ROOTCA";
/// Reading again is the one way to notice every kind of change: edits, renames, swapped links, new mounts.
const FILE_POLL: Duration = Duration::from_secs(1);

pub(super) async fn serve(agent: Arc<Agent>, listener: UnixListener) {
    let task = move |mut stream: Stream| {
        let agent = agent.clone();
        async move {
            let outcome = converse(&agent, &mut stream).await;
            stream.end(outcome);
        }
    };
    serve::streams(listener, task).await;
}

async fn converse(agent: &Agent, stream: &mut Stream) -> Result<(), Status> {
    if stream.method != METHOD {
        return Err(Status::new(Code::Unimplemented, "only StreamSecrets is served"));
    }
    let mut changes = agent.store.changes();
    let mut watch = Watch::default();
    loop {
        tokio::select! {
            request = stream.requests.next() => match request? {
                Some(request) => watch.receive(agent, DiscoveryRequest::decode(request)?),
                None => return Ok(()),
            },
            _ = changes.changed() => {}
            () = tokio::time::sleep(FILE_POLL), if watch.names.iter().any(|name| !is_identity(name)) => {}
        }
        let identity = changes.borrow_and_update().clone();
        if let Some(response) = watch.refresh(&agent.settings, identity.as_deref()) {
            let _ = grpc::send_message(&mut stream.responses, &response)?.await;
        }
    }
}

fn is_identity(name: &str) -> bool {
    [CERTIFICATE, ROOTS].contains(&name)
}

/// What one stream wants, and what it has.
#[derive(Default)]
struct Watch {
    names: BTreeSet<String>,
    sent: BTreeMap<String, secret::Type>,
    /// The last complaint about each name, so that it is logged once.
    faults: BTreeMap<String, String>,
    nonce: u64,
    awaits_acknowledgement: bool,
    holder: Option<Holder>,
}

impl Watch {
    fn receive(&mut self, agent: &Agent, request: DiscoveryRequest) {
        self.names = request.resource_names.into_iter().collect();
        self.sent.retain(|name, _| self.names.contains(name));
        self.faults.retain(|name, _| self.names.contains(name));
        let holds_identity = self.names.iter().any(|name| is_identity(name));
        self.holder = holds_identity.then(|| self.holder.take().unwrap_or_else(|| agent.store.holder()));
        match request.error_detail {
            Some(error) => tracing::error!(names = ?self.names, "Envoy rejected a secret: {}", error.message),
            None if request.response_nonce == self.nonce.to_string() => self.awaits_acknowledgement = false,
            None => {}
        }
    }

    /// A response holds every secret, so that acknowledging it covers any earlier one.
    fn refresh(&mut self, settings: &Settings, identity: Option<&Identity>) -> Option<DiscoveryResponse> {
        let mut has_changed = false;
        for name in &self.names {
            match load(name, settings, identity) {
                Ok(Some(secret)) => {
                    self.faults.remove(name);
                    has_changed |= self.sent.insert(name.clone(), secret.clone()) != Some(secret);
                }
                Ok(None) => {}
                // Envoy keeps what it has: a key and its certificate are often replaced one after the other.
                Err(error) => {
                    let fault = format!("{error:#}");
                    if self.faults.insert(name.clone(), fault.clone()).as_ref() != Some(&fault) {
                        tracing::warn!(name, "cannot serve a secret: {fault}");
                    }
                }
            }
        }
        self.awaits_acknowledgement |= has_changed;
        if let (Some(holder), Some(identity), false) = (&self.holder, identity, self.awaits_acknowledgement) {
            holder.uses(identity.generation);
        }
        has_changed.then(|| self.response())
    }

    fn response(&mut self) -> DiscoveryResponse {
        self.nonce += 1;
        let type_url = ResourceType::Secret.type_url();
        let resources = self.sent.iter().map(|(name, secret)| {
            let value = Secret { name: name.clone(), r#type: Some(secret.clone()) }.encode_to_vec();
            prost_types::Any { type_url: type_url.into(), value }
        });
        DiscoveryResponse {
            version_info: self.nonce.to_string(),
            nonce: self.nonce.to_string(),
            type_url: type_url.into(),
            resources: resources.collect(),
            ..Default::default()
        }
    }
}

/// `None` while the workload has no identity yet.
fn load(name: &str, settings: &Settings, identity: Option<&Identity>) -> Result<Option<secret::Type>> {
    Ok(match (name, name.split_once(':')) {
        (CERTIFICATE, _) => identity.map(|identity| certificate(&identity.certificate)),
        (ROOTS, _) => identity.map(|identity| roots(identity.roots_pem(settings))),
        (_, Some(("file-root", "system"))) => Some(roots(files::read(&settings.system_roots)?)),
        (_, Some(("file-root", path))) => {
            let pem = files::read(Path::new(path))?;
            lateen_identity::check_roots(pem.as_bytes())?;
            Some(roots(pem))
        }
        (_, Some(("file-cert", paths))) => {
            let (chain, key) = paths.split_once('~').context("it names no key")?;
            Some(certificate(&Certificate::read_files(Path::new(chain), Path::new(key))?))
        }
        _ => anyhow::bail!("there is none by that name"),
    })
}

fn certificate(certificate: &Certificate) -> secret::Type {
    secret::Type::TlsCertificate(TlsCertificate {
        certificate_chain: inline(certificate.chain_pem.clone()),
        private_key: inline(certificate.key_pem.clone()),
        ..Default::default()
    })
}

fn roots(pem: String) -> secret::Type {
    secret::Type::ValidationContext(CertificateValidationContext { trusted_ca: inline(pem), ..Default::default() })
}

fn inline(pem: String) -> Option<DataSource> {
    Some(DataSource { specifier: Some(Specifier::InlineBytes(pem.into())), ..Default::default() })
}
