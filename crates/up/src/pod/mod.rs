//! The life of one pod: its namespaces, its proxy, then its application.

mod application;
mod process;
mod proxy;
mod readiness;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};

pub(crate) use application::describe_to;

use crate::console::say;
use crate::network;
use crate::plan::{Blueprint, CLUSTER_DNS, Name, Proxy, Role};
use crate::system::{self, Privileges, Sandbox, Tools};
use process::{Backoff, Process};

/// For the other proxies to learn that a pod is leaving, before it stops answering.
const WITHDRAWAL: Duration = Duration::from_millis(200);
/// A pod cannot end while a `lateen exec` in it is suspended.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// What is the same for every pod.
pub(crate) struct Machine {
    pub(crate) tools: Tools,
    pub(crate) privileges: Privileges,
    /// Envoy's binary, or the name under which it was not found.
    pub(crate) envoy: Result<PathBuf, PathBuf>,
    /// Where applications start.
    pub(crate) folder: PathBuf,
    pub(crate) is_quiet: bool,
}

/// `init` is the id of the pod's first process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    Starting,
    /// It can call others, but does not answer.
    Running {
        init: u32,
    },
    Ready {
        init: u32,
    },
}

impl State {
    pub(crate) fn is_ready(self) -> bool {
        matches!(self, Self::Ready { .. })
    }
}

pub(crate) enum Event {
    Became(State),
    /// Its namespaces could not be set up. It will try again.
    Failed(Error),
    Ended,
}

pub(crate) struct Instance {
    pub(crate) name: Name,
    pub(crate) blueprint: Blueprint,
    pub(crate) address: Ipv4Addr,
    pub(crate) token: String,
    pub(crate) roots_pem: Arc<[u8]>,
    pub(crate) machine: Arc<Machine>,
    pub(crate) reporter: mpsc::UnboundedSender<(Name, Event)>,
}

impl Instance {
    pub(crate) async fn run(self: Arc<Self>, stop: watch::Receiver<bool>) {
        let mut backoff = Backoff::new();
        while !*stop.borrow() {
            let pod = self.clone();
            match tokio::task::spawn_blocking(move || pod.set_up()).await.map_err(Error::from).flatten() {
                Ok(sandbox) => {
                    tokio::select! {
                        () = self.run_in(&sandbox, &stop) => {}
                        () = sandbox.ended() => say(format_args!("{} was killed; restarting it", self.name)),
                    }
                    self.report(Event::Became(State::Starting));
                    let _ = tokio::time::timeout(CLOSE_TIMEOUT, sandbox.close()).await;
                }
                Err(error) => self.report(Event::Failed(error)),
            }
            let _ = tokio::time::timeout(backoff.next(), raised(&stop)).await;
        }
        self.report(Event::Ended);
    }

    fn set_up(&self) -> Result<Sandbox> {
        let (tools, Name { namespace, name }) = (&self.machine.tools, &self.name);
        let sandbox = Sandbox::new(&tools.lateen, name)?;
        network::connect(tools, &sandbox, self.address)?;
        sandbox.within(|| {
            system::use_resolver(CLUSTER_DNS, namespace)?;
            let hosts = format!("127.0.0.1 localhost\n::1 localhost\n{} {name}\n", self.address);
            system::replace_file("/etc/hosts", "hosts", &hosts)?;
            if let Some(Proxy { role: Role::Sidecar { capture_rules }, .. }) = &self.blueprint.proxy {
                tools.nft(capture_rules)?;
            }
            self.blueprint.proxy.iter().try_for_each(|proxy| proxy::write_files(self, proxy))
        })?;
        Ok(sandbox)
    }

    /// The application starts after the proxy and stops before it, so that it never lacks a network.
    async fn run_in(&self, sandbox: &Sandbox, stop: &watch::Receiver<bool>) {
        let (proxy, application) = (Process::new(self, "proxy"), Process::new(self, "application"));
        let (has_network, is_proxy_done) = (watch::Sender::new(false), watch::Sender::new(false));
        let run_proxy = async {
            if let Some(settings) = &self.blueprint.proxy {
                proxy.keep_running(|| proxy::start(self, settings, sandbox), raised(&is_proxy_done.subscribe())).await;
            }
        };
        let run_application = async {
            let network = has_network.subscribe();
            tokio::select! {
                () = raised(&network) => {}
                () = raised(stop) => {}
            }
            let withdrawn = async {
                raised(stop).await;
                tokio::time::sleep(WITHDRAWAL).await;
            };
            match self.blueprint.application.as_ref().filter(|_| !*stop.borrow()) {
                Some(it) => application.keep_running(|| application::start(self, it, sandbox), withdrawn).await,
                None => withdrawn.await,
            }
            is_proxy_done.send_replace(true);
        };
        let follow = async {
            tokio::select! {
                () = readiness::follow(self, sandbox, [&proxy, &application], &has_network) => {}
                () = raised(stop) => {}
            }
        };
        tokio::join!(run_proxy, run_application, follow);
    }

    fn report(&self, event: Event) {
        // Without a supervisor, the process is ending.
        let _ = self.reporter.send((self.name.clone(), event));
    }
}

async fn raised(flag: &watch::Receiver<bool>) {
    let _ = flag.clone().wait_for(|is_raised| *is_raised).await;
}
