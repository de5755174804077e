//! Starting, watching and stopping Envoy.

mod admin;
mod bootstrap;
mod workload;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tokio::process::{Child, Command};

pub(super) use admin::{arrivals, check_ready, drain, drain_and_wait};

use super::{Settings, files};

/// How long Envoy gets to flush its logs.
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct Envoy(Child);

impl Envoy {
    pub(super) fn start(settings: &Settings) -> Result<Self> {
        let mut command = Command::new(&settings.envoy.binary);
        command.arg("-c").arg(bootstrap_file(settings)?).args(arguments(settings)?);
        command.envs(workload::variables(&settings.node["metadata"]));
        // In a group of its own, so that a terminal's interrupt reaches only the agent, which drains it.
        command.stdin(Stdio::null()).process_group(0).kill_on_drop(true);
        #[expect(unsafe_code, reason = "only the child can ask to die with its parent")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        command.spawn().map(Self).with_context(|| format!("cannot start {}", settings.envoy.binary.display()))
    }

    /// Waits for Envoy to end by itself, and gives its exit code as a shell would.
    pub(super) async fn exit(&mut self) -> Result<ExitCode> {
        let status = self.0.wait().await?;
        tracing::warn!("Envoy has ended ({status})");
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    }

    pub(super) async fn stop(mut self) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // Whatever goes wrong here, dropping the child kills it.
            let _ = kill_process(pid, Signal::TERM);
            let _ = tokio::time::timeout(EXIT_GRACE, self.0.wait()).await;
        }
    }
}

fn bootstrap_file(settings: &Settings) -> Result<PathBuf> {
    if !settings.proxy.custom_config_file.is_empty() {
        return Ok(settings.proxy.custom_config_file.as_str().into());
    }
    let path = Path::new(&settings.proxy.config_path).join("envoy-rev.json");
    files::replace(&path, &serde_json::to_vec_pretty(&bootstrap::build(settings))?)?;
    Ok(path)
}

fn arguments(settings: &Settings) -> Result<Vec<String>> {
    let (envoy, proxy) = (&settings.envoy, &settings.proxy);
    let levels = envoy.log_levels.split(',').filter(|level| !level.is_empty());
    let (components, general): (Vec<_>, Vec<_>) = levels.partition(|level| level.contains(':'));
    let flush_interval = proxy.file_flush_interval.unwrap_or(Duration::from_secs(1));
    let options = [
        ("--drain-time-s", Some(proxy.drain_duration.as_secs().to_string())),
        ("--drain-strategy", Some("immediate".into())),
        ("--local-address-ip-version", Some(if settings.pod.loopback().is_ipv4() { "v4" } else { "v6" }.into())),
        ("--file-flush-interval-msec", Some(flush_interval.as_millis().to_string())),
        (
            "--file-flush-min-size-kb",
            Some(proxy.file_flush_min_size_kb).filter(|size| *size > 0).map(|size| size.to_string()),
        ),
        ("--log-level", Some(general.last().copied().unwrap_or("warning").into())),
        ("--component-log-level", Some(components.join(",")).filter(|levels| !levels.is_empty())),
        ("--concurrency", envoy.concurrency.map(|workers| workers.to_string())),
        ("--config-yaml", envoy.bootstrap_override.as_deref().map(files::read).transpose()?),
    ];
    let options = options.into_iter().filter_map(|(name, value)| Some([name.into(), value?])).flatten();
    Ok(options.chain(["--disable-hot-restart", "--allow-unknown-static-fields"].map(String::from)).collect())
}
