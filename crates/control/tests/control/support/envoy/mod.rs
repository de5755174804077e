//! A real Envoy that follows the views it is given. It binds ports and resolves names, so it needs isolation.

mod bootstrap;
mod holdings;

use std::{
    fs::{self, File},
    process::{Child, Command},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use lateen_identity::Authority;
use lateen_xds::{Event, Feed, Server, Variant, View};
use tempfile::TempDir;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{PATIENCE, secret_service};

pub(crate) struct Envoy {
    process: Child,
    feed: Feed,
    view: View,
    events: mpsc::Receiver<Event>,
    folder: TempDir,
    _runtime: Runtime,
}

impl Envoy {
    pub(crate) fn start(variant: Variant) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let authority = Arc::new(Authority::self_signed("cluster.local").unwrap());
        let (report, events) = mpsc::channel();
        let server = Server::new(&mut Default::default(), move |event| drop(report.send(event)));
        let listen = |port| runtime.block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        let tls = authority.server_config(&["istiod"]).unwrap();
        runtime.spawn(server.serve(listen(bootstrap::XDS_PORT), Some(tls), std::future::pending()));
        runtime.spawn(secret_service::serve(listen(bootstrap::SECRETS_PORT)));

        let folder = tempfile::tempdir().unwrap();
        let process = Command::new(std::env::var_os("ENVOY").expect("ENVOY must name an Envoy binary"))
            .args(["--config-yaml", &bootstrap::bootstrap(&authority, variant).to_string()])
            .args(["--concurrency", "1", "--disable-hot-restart", "--drain-time-s", "0", "--log-level", "warn"])
            .current_dir(folder.path())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .expect("cannot start Envoy");
        let mut envoy =
            Self { process, feed: Feed::default(), view: View::default(), events, folder, _runtime: runtime };
        match envoy.events.recv_timeout(PATIENCE) {
            Ok(Event::Opened { feed, .. }) => envoy.feed = feed,
            other => panic!("Envoy has not connected: {other:?}\n{}", envoy.log()),
        }
        envoy
    }

    /// Returns when Envoy has put the view to use, or with the reason why it has not.
    pub(crate) fn follow(&mut self, view: &View) -> Result<(), String> {
        self.feed.publish(view.clone());
        let (previous, started) = (std::mem::replace(&mut self.view, view.clone()), Instant::now());
        for pause in (1..).map(|round| Duration::from_millis(20 * round)) {
            match self.events.recv_timeout(pause) {
                Ok(Event::Rejected { kind, message, .. }) => return Err(format!("{kind:?} rejected: {message}")),
                Ok(event) => return Err(format!("{event:?}\n{}", self.log())),
                Err(_) => {}
            }
            match holdings::compare(&previous, view) {
                Ok(()) => break,
                Err(difference) if started.elapsed() > PATIENCE => return Err(format!("{difference}\n{}", self.log())),
                Err(_) => {}
            }
        }
        // This also covers what Envoy rejects without telling, or has yet to tell.
        holdings::failures().map_or(Ok(()), |failures| Err(format!("{failures}\n{}", self.log())))
    }

    fn log(&self) -> String {
        let log = String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into_owned();
        let lines: Vec<_> =
            log.lines().filter(|line| !line.contains("eprecated") && !line.contains("[main]")).collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

impl Drop for Envoy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
