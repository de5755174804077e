//! A control plane with nothing but the CA.

use std::future::pending;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use lateen_ca::Ca;
use lateen_identity::{Authority, SpiffeId};
use lateen_xds::{Event, ResourceType, Server, View};
use prometheus_client::registry::Registry;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::issuer::{ISSUER, Issuer};
use crate::parse;
use crate::web::{Reply, Web};

pub(crate) struct Control {
    pub(crate) secure: SocketAddr,
    pub(crate) plaintext: SocketAddr,
    pub(crate) monitoring: Web,
    pub(crate) issuer: Issuer,
    pub(crate) ca_dir: PathBuf,
    /// Who opened each stream.
    pub(crate) peers: Arc<Mutex<Vec<Option<SpiffeId>>>>,
    ca: Ca,
    server: Server,
    registry: Registry,
    _folder: TempDir,
}

impl Control {
    /// Unless the flags name an issuer, it trusts its own.
    pub(crate) async fn start(flags: &[&str]) -> Self {
        let (folder, issuer, mut registry) = (tempfile::tempdir().unwrap(), Issuer::new(), Registry::default());
        let (ca_dir, jwks) = (folder.path().join("ca"), folder.path().join("jwks"));
        std::fs::write(&jwks, issuer.jwks()).unwrap();
        let mut flags = [flags, &["--ca-dir", ca_dir.to_str().unwrap()]].concat();
        if !flags.contains(&"--token-issuer") {
            flags.extend(["--token-issuer", ISSUER, "--token-jwks", jwks.to_str().unwrap()]);
        }
        let ca = Ca::start(&parse(&flags), "mesh", &mut registry).unwrap();
        let (bundle, peers) = (ca.trust_bundle(), Arc::<Mutex<Vec<_>>>::default());
        let seen = peers.clone();
        let server = ca.attach(Server::new(&mut registry, move |event| {
            let Event::Opened { feed, peer, .. } = event else { return };
            seen.lock().unwrap().push(peer.identity);
            let mut bundle = bundle.clone();
            bundle.mark_changed();
            tokio::spawn(async move {
                while bundle.changed().await.is_ok() {
                    feed.publish(View::default().with(ResourceType::TrustBundle, bundle.borrow_and_update().clone()));
                }
            });
        }));
        let open = async |tls| {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(server.clone().serve(listener, tls, pending()));
            address
        };
        let (secure, plaintext) = (open(Some(ca.server_config(&["istiod"]).unwrap())).await, open(None).await);
        let reported = (ca.clone(), server.clone());
        let monitoring = Web::start(None, move |path| match path {
            "/ca/status" => Reply::Body(reported.0.status_json(&reported.1, true)),
            _ => Reply::Failure,
        });
        let monitoring = monitoring.await;
        Self { secure, plaintext, monitoring, issuer, ca_dir, peers, ca, server, registry, _folder: folder }
    }

    /// What its folder now holds.
    pub(crate) fn authority(&self) -> Authority {
        Authority::load(&self.ca_dir).unwrap()
    }

    pub(crate) fn roots(&self) -> String {
        String::from_utf8(self.authority().roots_pem().into()).unwrap()
    }

    pub(crate) fn token(&self) -> String {
        self.issuer.token(|_| {})
    }

    pub(crate) fn status(&self, details: bool) -> Value {
        serde_json::from_str(&self.ca.status_json(&self.server, details)).unwrap()
    }

    pub(crate) fn metric(&self, name: &str) -> i64 {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }
}
