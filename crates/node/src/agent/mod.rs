//! The agent: it gives a workload's proxy or gRPC library an identity and a way to the control plane.
//! `docs/agent.md` describes it.

mod ambient;
mod authority;
mod backoff;
mod control_plane;
mod dns;
mod envoy;
mod files;
pub mod hooks;
mod identity;
mod native;
mod node;
mod proxyless;
mod sds;
mod serve;
mod settings;
mod status;
mod xds;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use lateen_proxy::tap;
pub use native::{Host, LogFilter};
pub use settings::{Environment, Flags, NativeFlags, Role, Settings};

use ambient::Ambient;
use control_plane::ControlPlane;
use envoy::Envoy;
use identity::Store;
use native::Native;
use status::Phase;

/// Lets the answer to `/quitquitquit` leave.
const FAREWELL: Duration = Duration::from_millis(50);

/// What the agent's tasks share.
struct Agent {
    settings: Settings,
    native: Option<Native>,
    ambient: Option<Ambient>,
    store: Store,
    control_plane: ControlPlane,
    /// `None` until the control plane has sent it.
    names: watch::Sender<Option<dns::Names>>,
    phase: watch::Sender<Phase>,
    scrapes: status::ScrapeCounts,
}

impl Agent {
    /// Says what the proxy in this process still lacks, if there is one.
    fn check_own_proxy(&self) -> Result<(), String> {
        self.native.iter().try_for_each(|native| native.proxy.check_ready())?;
        Ok(self.ambient.iter().try_for_each(Ambient::check_ready)?)
    }
}

/// Runs until Envoy exits, or until `stop` resolves and the proxy has been drained.
///
/// The native proxy needs a `host`. Envoy does not outlive the thread that first polls this.
pub async fn run(settings: Settings, host: Option<Host>, stop: impl Future<Output = ()>) -> Result<ExitCode> {
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let (of_pod, of_node) = if settings.role == Role::Node { (None, host) } else { (host, None) };
    let agent = Arc::new(Agent {
        native: of_pod.and_then(|host| Native::new(&settings, host)),
        ambient: of_node.and_then(|host| Ambient::new(&settings, host)),
        settings,
        store: Store::default(),
        control_plane: ControlPlane::default(),
        names: watch::Sender::default(),
        phase: watch::Sender::default(),
        scrapes: status::ScrapeCounts::default(),
    });
    let mut services = JoinSet::new();
    start_services(&agent, &mut services)?;
    let mut envoy = if agent.settings.envoy.is_enabled { Some(Envoy::start(&agent.settings)?) } else { None };
    let exit = async {
        match &mut envoy {
            Some(envoy) => envoy.exit().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        code = exit => return code,
        Some(ended) = services.join_next() => bail!("a part of the agent has stopped: {ended:?}"),
        () = wind_down(&agent, stop) => {}
    }
    if let Some(envoy) = envoy {
        envoy.stop().await;
    }
    if let Some(native) = &agent.native {
        native.flush_telemetry().await;
    }
    services.shutdown().await;
    Ok(ExitCode::SUCCESS)
}

/// Every socket is bound here, so that a taken address stops the agent before it starts Envoy.
fn start_services(agent: &Arc<Agent>, services: &mut JoinSet<()>) -> Result<()> {
    let settings = &agent.settings;
    if let Some(path) = &settings.proxyless_bootstrap {
        files::replace(path, proxyless::bootstrap(settings)?.to_string().as_bytes())?;
    }
    if let Some(folder) = &settings.certificates.output {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        services.spawn(identity::export(agent.clone(), folder.clone(), agent.store.holder()));
    }
    services.spawn(identity::keep(agent.clone()));
    if let Some(native) = &agent.native {
        services.spawn(native::pass_identity(agent.clone(), native.proxy.clone(), agent.store.holder()));
        services.spawn(native::release_after_start(agent.clone()));
    } else if agent.ambient.is_some() {
        ambient::start(agent, services);
        services.spawn(native::release_after_start(agent.clone()));
    } else {
        services.spawn(sds::serve(agent.clone(), serve::bind_unix(&settings.sds_socket, serve::OWNER_ONLY)?));
        // A gRPC application runs in a container of its own, as any user.
        let access = if settings.proxyless_bootstrap.is_some() { serve::EVERYONE } else { serve::OWNER_ONLY };
        services.spawn(xds::relay(agent.clone(), serve::bind_unix(&settings.xds_socket(), access)?));
    }
    if !settings.envoy.is_enabled {
        services.spawn(xds::subscribe_alone(agent.clone()));
    }
    status::start(agent, services)?;
    dns::start(agent, services)
}

/// Resolves when the proxy may be stopped.
async fn wind_down(agent: &Agent, stop: impl Future<Output = ()>) {
    let stopped = async {
        stop.await;
        // After `/drain`, the kubelet has already waited for the application.
        match (agent.phase.send_replace(Phase::Stopping), &agent.native) {
            (Phase::Serving, Some(native)) => native.drain_and_wait(&agent.settings).await,
            (Phase::Serving, None) if agent.settings.envoy.is_enabled => envoy::drain_and_wait(&agent.settings).await,
            _ => {}
        }
        if let Some((ambient, settings)) = agent.ambient.as_ref().zip(agent.settings.node_proxy.as_ref()) {
            ambient.drain_and_wait(settings.drain_limit).await;
        }
    };
    let asked_to_quit = async {
        let _ = agent.phase.subscribe().wait_for(|phase| *phase == Phase::Quitting).await;
        tokio::time::sleep(FAREWELL).await;
    };
    tokio::select! {
        () = stopped => {}
        () = asked_to_quit => {}
    }
}
