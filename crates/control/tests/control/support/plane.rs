//! The whole control plane, on loopback and a folder of its own.

use std::{fs, sync::Arc, time::Duration};

use clap::{Args as _, FromArgMatches};
use lateen_control::{Addresses, Args, ControlPlane};
use lateen_identity::Authority;
use lateen_xds::{Node, Variant, client::Client};
use tempfile::TempDir;
use tokio::{net::TcpStream, sync::oneshot, task::JoinHandle};

use super::{PATIENCE, http, notation, pki::credential};

pub(crate) struct Plane {
    pub(crate) addresses: Addresses,
    authority: Arc<Authority>,
    stop: oneshot::Sender<()>,
    running: JoinHandle<anyhow::Result<()>>,
    folder: TempDir,
}

impl Plane {
    /// The fixture is the file `mesh.yaml`.
    pub(crate) async fn start(fixture: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [config, ca] = ["config", "ca"].map(|name| folder.path().join(name));
        fs::create_dir(&config).unwrap();
        fs::write(config.join("mesh.yaml"), notation::yaml(fixture)).unwrap();
        let flags = [format!("--config={}", config.display()), format!("--ca-dir={}", ca.display())];
        let ports = ["secure", "plaintext", "monitoring"].map(|port| format!("--{port}-addr=127.0.0.1:0"));
        let command = Args::augment_args(clap::Command::new("control").no_binary_name(true));
        let args = Args::from_arg_matches(&command.get_matches_from(flags.into_iter().chain(ports))).unwrap();

        let (plane, (stop, stopped)) = (ControlPlane::start(&args).await.unwrap(), oneshot::channel());
        let (addresses, authority) = (plane.addresses, Arc::new(Authority::load(&ca).unwrap()));
        let running = tokio::spawn(plane.run_until(async { stopped.await.unwrap_or_default() }));
        Self { addresses, authority, stop, running, folder }
    }

    pub(crate) async fn stop(self) {
        drop(self.stop);
        self.running.await.unwrap().unwrap();
    }

    pub(crate) fn write(&self, file: &str, fixture: &str) {
        self.write_text(file, &notation::yaml(fixture));
    }

    /// All at once.
    pub(crate) fn write_text(&self, file: &str, text: &str) {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.folder.path().join("config").join(file)).unwrap();
    }

    pub(crate) async fn plaintext(&self, variant: Variant, node: Node) -> Client {
        Client::connect(TcpStream::connect(self.addresses.plaintext).await.unwrap(), variant, node).await.unwrap()
    }

    /// With a certificate for `NAMESPACE/ACCOUNT`.
    pub(crate) async fn secure(&self, variant: Variant, identity: &str, node: Node) -> Client {
        Client::connect(self.secure_socket(identity).await, variant, node).await.unwrap()
    }

    pub(crate) async fn secure_socket(&self, identity: &str) -> tokio_rustls::client::TlsStream<TcpStream> {
        let (namespace, account) = identity.split_once('/').unwrap();
        let tls = self.authority.client_config(Some(credential(&self.authority, namespace, account))).unwrap();
        let (name, socket) = ("istiod.istio-system.svc".try_into().unwrap(), TcpStream::connect(self.addresses.secure));
        tokio_rustls::TlsConnector::from(tls).connect(name, socket.await.unwrap()).await.unwrap()
    }

    pub(crate) async fn get(&self, path: &'static str) -> (u16, String) {
        let address = self.addresses.monitoring;
        tokio::task::spawn_blocking(move || http::get(address, path)).await.unwrap().unwrap()
    }

    /// Returns when the metrics have this line.
    pub(crate) async fn reports(&self, line: &str) {
        let reported = async {
            while !self.get("/metrics").await.1.lines().any(|it| it == line) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        assert!(tokio::time::timeout(PATIENCE, reported).await.is_ok(), "{line} in {}", self.get("/metrics").await.1);
    }
}
