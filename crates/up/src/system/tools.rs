//! The other programs that a mesh needs.

use std::env;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Debian keeps these off an ordinary user's path.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/sbin", "/sbin"];

pub(crate) struct Tools {
    pub(crate) lateen: PathBuf,
    ip: PathBuf,
    nft: PathBuf,
}

impl Tools {
    pub(crate) fn find() -> Result<Self> {
        let packaged = |name: &str, package: &str| {
            find_program(name.as_ref())
                .with_context(|| format!("cannot find `{name}`\n  = help: install the package {package}"))
        };
        let lateen = env::current_exe().context("cannot find lateen's own binary")?;
        Ok(Self { lateen, ip: packaged("ip", "iproute2")?, nft: packaged("nft", "nftables")? })
    }

    /// Runs one command of `ip` for each line, in the calling thread's network.
    pub(crate) fn ip(&self, commands: &str) -> Result<()> {
        run(&self.ip, "-batch", commands)
    }

    pub(crate) fn nft(&self, rules: &str) -> Result<()> {
        run(&self.nft, "-f", rules)
    }
}

/// As a shell would, and in full, since pods have other working folders.
pub(crate) fn find_program(name: &Path) -> Option<PathBuf> {
    let listed = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&listed).chain(SYSTEM_FOLDERS.map(PathBuf::from));
    let candidates =
        if name.components().count() > 1 { vec![name.into()] } else { folders.map(|it| it.join(name)).collect() };
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    path::absolute(candidates.into_iter().find(is_program)?).ok()
}

fn run(program: &Path, file_flag: &str, input: &str) -> Result<()> {
    let mut command = Command::new(program);
    command.args([file_flag, "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    // If it stops reading, its own message says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
