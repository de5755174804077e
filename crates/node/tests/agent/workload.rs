//! An agent with a folder of its own, and ways to talk to it.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use lateen_identity::Material;
use lateen_node::agent::{self, Flags, Settings};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::isolation::{isolated, shell};
use crate::plane::TOKEN;

pub(crate) const POD_IP: &str = "10.0.0.1";
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(40);

/// Runs a test in a network namespace where the usual ports are free.
pub(crate) fn in_pod(test: impl Future<Output = ()>) {
    isolated(|| {
        shell(&format!("ip address add {POD_IP}/32 dev lo"));
        tracing_subscriber::fmt().init();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { tokio::time::timeout(PATIENCE * 2, test).await.expect("the test hangs") });
    });
}

pub(crate) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(tokio::time::timeout(PATIENCE, wait).await.is_ok(), "never happened: {what}");
}

pub(crate) struct Workload {
    folder: TempDir,
    /// Added to each of the usual ports.
    offset: u16,
    stop: Option<oneshot::Sender<()>>,
    running: Option<JoinHandle<anyhow::Result<ExitCode>>>,
}

impl Workload {
    pub(crate) fn new(root: &Material, offset: u16) -> Self {
        let workload = Self { folder: tempfile::tempdir().unwrap(), offset, stop: None, running: None };
        workload.write("root", &root.roots);
        workload.write("token", TOKEN);
        workload
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Takes `NAME=value`, where `%` stands for the workload's folder. Envoy runs only if it is named.
    pub(crate) fn start(&mut self, variables: &[&str]) {
        let [admin, status, ready, prometheus] = [15000, 15020, 15021, 15090].map(|port| port + self.offset);
        let usual = format!(
            "POD_NAME=web-{admin};POD_NAMESPACE=shop;SERVICE_ACCOUNT=web;INSTANCE_IP={POD_IP};DISABLE_ENVOY=true;\
             ECC_SIGNATURE_ALGORITHM=ECDSA;XDS_ROOT_CA=%/root;CA_ROOT_CA=%/root;LATEEN_TOKEN_FILE=%/token;\
             LATEEN_POD_INFO=%;LATEEN_SDS_SOCKET=%/sds;OUTPUT_CERTS=%/out;\
             ENVOY_STATUS_PORT={ready};ENVOY_PROMETHEUS_PORT={prometheus};\
             PROXY_CONFIG={{discoveryAddress: '127.0.0.1:15012', configPath: %, concurrency: 1, \
             proxyAdminPort: {admin}, statusPort: {status}, terminationDrainDuration: 0.1s}}"
        );
        let variables = usual.split(';').chain(variables.iter().copied()).map(|each| each.split_once('=').unwrap());
        let folder = self.folder.path().to_str().unwrap();
        let environment = variables.map(|(name, value)| (name, value.replace('%', folder))).collect();
        let settings = Settings::read(Flags::default(), environment).unwrap();
        let (stop, stopped) = oneshot::channel();
        self.running = Some(tokio::spawn(agent::run(settings, None, async { stopped.await.unwrap_or_default() })));
        self.stop = Some(stop);
    }

    pub(crate) async fn is_ready(&self) -> bool {
        http("127.0.0.1", 15021 + self.offset, "GET /healthz/ready").await.0 == 200
    }

    pub(crate) async fn ready(&self) {
        let is_ready = async || self.has_exited() || self.is_ready().await;
        eventually("the agent is ready", is_ready).await;
        assert!(!self.has_exited(), "the agent has exited");
    }

    pub(crate) fn terminate(&mut self) {
        self.stop = None;
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.running.as_ref().unwrap().is_finished()
    }

    pub(crate) async fn exit(&mut self) -> ExitCode {
        self.running.take().unwrap().await.unwrap().unwrap()
    }
}

/// The status and the whole response, or zero if there is none.
pub(crate) async fn http(from: &str, port: u16, request: &str) -> (u16, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(format!("{from}:0").parse().unwrap()).unwrap();
    let mut response = String::new();
    if let Ok(mut stream) = socket.connect(([127, 0, 0, 1], port).into()).await {
        let head = format!("{request} HTTP/1.1\r\nhost: pod\r\nconnection: close\r\n\r\n");
        let _ = stream.write_all(head.as_bytes()).await;
        let _ = stream.read_to_string(&mut response).await;
    }
    (response.get(9..12).map_or(0, |status| status.parse().unwrap()), response)
}
