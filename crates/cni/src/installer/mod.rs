//! Keeping the plugin installed on the node.

pub(crate) mod account;
pub(crate) mod files;
mod network;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::plugin::NAME;

/// For the runtime to read the network's file again, and to end the calls that it has begun.
const RELOAD: Duration = Duration::from_secs(2);

pub(crate) struct Installer {
    options: Options,
    has_copied: bool,
    is_removed: bool,
    /// Why the plugin is not installed.
    pub(crate) obstacle: Option<String>,
}

impl Installer {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, has_copied: false, is_removed: false, obstacle: Some("the agent is starting".into()) }
    }

    /// Writes whatever is missing, and reports each new obstacle once. Returns how long to rest, since a failed
    /// attempt's own files count as a change.
    pub(crate) fn mend(&mut self) -> Duration {
        if self.is_removed {
            return RELOAD;
        }
        let obstacle = self.install().err().map(|error| format!("{error:#}"));
        if let Some(reason) = obstacle.as_ref().filter(|_| obstacle != self.obstacle) {
            tracing::warn!("the plugin is not installed: {reason}");
        }
        self.obstacle = obstacle;
        match (&self.obstacle, self.has_copied) {
            (None, _) => Duration::ZERO,
            (Some(_), true) => Duration::from_millis(100),
            (Some(_), false) => Duration::from_secs(30),
        }
    }

    fn install(&mut self) -> Result<()> {
        if !(self.has_copied && self.binary().exists()) {
            self.has_copied = false;
            self.copy_binary()?;
            self.has_copied = true;
        }
        let mut entry = serde_json::to_value(self.options.plugin_settings())?;
        entry["type"] = NAME.into();
        if let Some(path) = network::chain(&self.options.conf_dir, self.options.conf_file.as_deref(), &entry)? {
            tracing::info!("added the plugin to {}", path.display());
        }
        Ok(())
    }

    fn binary(&self) -> PathBuf {
        self.options.bin_dir.join(NAME)
    }

    /// A plugin that cannot run with the node's libraries would keep every pod from starting, so it is tried there first.
    fn copy_binary(&self) -> Result<()> {
        let trial = self.options.bin_dir.join(format!("{NAME}.new"));
        files::replace(&trial, 0o755, File::open("/proc/self/exe").context("cannot read this program")?)?;
        let mut root = OsString::from("--root=");
        root.push(self.options.proc_dir.join("1/root"));
        let ran =
            Command::new("nsenter").arg(root).arg(&trial).arg("--version").output().context("cannot run nsenter")?;
        ensure!(ran.status.success(), "it does not run on this node: {}", String::from_utf8_lossy(&ran.stderr).trim());
        fs::rename(trial, self.binary()).with_context(|| format!("cannot write {}", self.binary().display()))
    }

    pub(crate) fn remove(&mut self) -> Result<()> {
        self.is_removed = true;
        network::unchain(&self.options.conf_dir)?;
        thread::sleep(RELOAD);
        let settings = self.options.plugin_settings();
        for path in [self.binary(), settings.kubeconfig, settings.ambient_namespaces, settings.agent_socket] {
            let _ = fs::remove_file(path);
        }
        tracing::info!("removed the plugin");
        Ok(())
    }
}
