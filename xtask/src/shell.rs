//! Where things are, and running commands.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) fn root() -> PathBuf {
    // Read when run, not when built: checkouts can share a target folder.
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&manifest).parent().unwrap_or(Path::new(".")).to_owned()
}

pub(crate) fn target() -> PathBuf {
    let chosen = env::var_os("CARGO_TARGET_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.unwrap_or_else(|| root().join("target"))
}

/// Where set-up installs what the system does not provide.
pub(crate) fn tools() -> PathBuf {
    target().join("tools")
}

/// Where `tests/kube-lab` keeps Kubernetes and Helm.
fn kube_lab_tools() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".cache/kube-lab");
    env::var_os("KUBE_LAB_TOOLS").map_or_else(default, PathBuf::from)
}

/// A command that runs in the repository's root, and finds the tools that set-up installed.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let own = [
        tools().join("python/bin"),
        tools().join("node/node_modules/.bin"),
        tools().join("go/bin"),
        kube_lab_tools().join("bin"),
    ];
    // Debian keeps nft off an ordinary user's path.
    let folders = own.into_iter().chain(env::split_paths(&inherited)).chain([PathBuf::from("/usr/sbin")]);
    let mut command = Command::new(program);
    command.current_dir(root()).env("CARGO_TARGET_DIR", target());
    command.env("PATH", env::join_paths(folders).unwrap_or_else(|_| inherited.clone()));
    // Build scripts watch some of these, and would run again whenever cargo is called without xtask.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

pub(crate) trait Run {
    /// Shows the command and its output, and fails if it does.
    fn run(&mut self) -> Result<()>;

    /// Its standard output, if it exists and succeeds.
    fn read(&mut self) -> Option<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        eprintln!("$ {line}");
        let status = self.status().with_context(|| format!("cannot run `{line}`"))?;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }

    fn read(&mut self) -> Option<String> {
        let output = self.stderr(Stdio::null()).output().ok().filter(|output| output.status.success())?;
        String::from_utf8(output.stdout).ok()
    }
}
