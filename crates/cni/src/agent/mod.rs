//! The agent's threads, its start and its end.

mod networks;
mod proxies;
mod repair;
mod roster;
mod serve;
mod sidecar;
mod view;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lateen_kube::Cluster;
use tokio::signal::unix::{SignalKind, signal};

use crate::Options;
use crate::installer::files::{self, Watch};
use crate::installer::{Installer, account};
use crate::message::{Reply, Request};
use crate::packets::{Link, Listener};
use proxies::Proxy;
use repair::Repairs;
use roster::Roster;
use view::View;

const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// Between passes when nothing changes. A proxy that has gone is noticed then, at the latest.
const IDLE: Duration = Duration::from_secs(5);
const REWRITE: Duration = Duration::from_secs(60);
const RENEWAL: Duration = Duration::from_secs(600);

struct Agent {
    options: Options,
    view: View,
    roster: Mutex<Roster>,
    installer: Mutex<Installer>,
}

/// Succeeds if the agent on this node has installed the plugin.
pub fn check(options: &Options) -> Result<()> {
    match Request::Ready.ask(&options.plugin_socket, None)? {
        Reply::Done => Ok(()),
        Reply::Refused(reason) | Reply::Unknown(reason) => bail!("the plugin is not installed: {reason}"),
    }
}

/// Runs until SIGTERM. The plugin and all rules stay, unless the DaemonSet is being removed.
pub fn run_agent(options: Options) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let (namespace, settings) = (options.own_namespace.clone(), options.plugin_settings());
    let (cluster, view, mut terminate) = runtime.block_on(async {
        let terminate = signal(SignalKind::terminate())?;
        let cluster = Cluster::connect(None).await?;
        let view = View::open(cluster.client(), &options.node, settings.scope.clone()).await?;
        account::renew(&cluster, &namespace, &settings.kubeconfig).await?;
        anyhow::Ok((cluster, view, terminate))
    })?;
    let agent = Agent::start(options, view)?;
    let is_uninstalled = runtime.block_on(async {
        while tokio::time::timeout(RENEWAL, terminate.recv()).await.is_err() {
            if let Err(error) = account::renew(&cluster, &namespace, &settings.kubeconfig).await {
                tracing::warn!("{error:#}");
            }
        }
        account::is_uninstalled(&namespace, &settings.kubeconfig).await
    });
    // No thread may begin anything more, nor find the runtime gone.
    let roster = lock(&agent.roster);
    if is_uninstalled && roster.len() > 0 {
        tracing::warn!("{} ambient pods keep their rules, and have no network without a proxy", roster.len());
    }
    std::mem::forget((roster, runtime));
    if is_uninstalled { lock(&agent.installer).remove() } else { Ok(()) }
}

impl Agent {
    fn start(options: Options, view: View) -> Result<Arc<Self>> {
        let watch = Watch::new([&options.conf_dir, &options.bin_dir])?;
        let roster = Mutex::new(Roster::new(view.clone(), options.clone()));
        let agent = Arc::new(Self { installer: Mutex::new(Installer::new(options.clone())), options, view, roster });
        // A proxy drops the pods that its snapshot lacks, so they are all found first.
        let mut repairs = Repairs::default();
        agent.pass(&mut repairs);
        if agent.options.ambient {
            agent.listen(&agent.options.proxy_socket, |agent, link| {
                let proxy = Proxy::greet(link).context("cannot use a proxy")?;
                let mut roster = lock(&agent.roster);
                roster.admit(proxy)?;
                tracing::info!("a proxy has connected, and has been sent {} pods", roster.len());
                Ok(())
            })?;
        }
        agent.listen(&agent.options.plugin_socket, |agent, link| {
            agent.serve(&link).context("cannot serve the plugin")
        })?;
        agent.spawn(|agent| agent.follow(repairs))?;
        agent.spawn(move |agent| {
            loop {
                let pause = lock(&agent.installer).mend();
                thread::sleep(pause);
                watch.wait();
            }
        })?;
        Ok(agent)
    }

    fn spawn(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) + Send + 'static) -> Result<()> {
        let agent = self.clone();
        thread::Builder::new().spawn(move || work(agent)).map(drop).context("cannot start a thread")
    }

    fn listen(self: &Arc<Self>, path: &Path, serve: fn(&Self, Link) -> Result<()>) -> Result<()> {
        let listener = Listener::bind(path).with_context(|| format!("cannot listen at {}", path.display()))?;
        let warn = |error: anyhow::Error| tracing::warn!("{error:#}");
        self.spawn(move |agent| {
            loop {
                let link = listener.accept(PATIENCE).context("cannot accept a connection");
                let served = link.and_then(|link| agent.spawn(move |agent| serve(&agent, link).unwrap_or_else(warn)));
                if served.map_err(warn).is_err() {
                    thread::sleep(RETRY);
                }
            }
        })
    }

    fn follow(&self, mut repairs: Repairs) {
        let mut view = self.view.clone();
        let (mut told, mut rewritten) = (Vec::new(), Instant::now());
        loop {
            let faults = self.pass(&mut repairs);
            faults.iter().filter(|fault| !told.contains(*fault)).for_each(|fault| tracing::warn!("{fault}"));
            told = faults;
            view.wait(if told.is_empty() { IDLE } else { RETRY });
            if rewritten.elapsed() > REWRITE {
                lock(&self.roster).doubt_node();
                rewritten = Instant::now();
            }
        }
    }

    /// Returns what has gone wrong.
    fn pass(&self, repairs: &mut Repairs) -> Vec<String> {
        let mut roster = lock(&self.roster);
        let names = self.view.ambient_namespaces().join("\n");
        let noted = files::keep_private(&self.options.plugin_settings().ambient_namespaces, &names);
        let mut faults = roster.pass();
        drop(roster);
        faults.extend(noted.err().map(|error| format!("{error:#}")));
        faults.extend(repairs.pass(&self.view, &self.options));
        faults
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
