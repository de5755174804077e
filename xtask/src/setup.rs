//! Installs what the checks need on Debian 12 with Rust. What is already there is left alone.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, command, root, tools};

/// A command that succeeds if a tool is present, and the Debian package that brings it.
type Package = (&'static str, &'static str);

const FOR_THE_DEMO: &[Package] = &[
    ("cc --version && make --version", "build-essential"),
    ("ip -V", "iproute2"),
    ("nft --version", "nftables"),
    ("python3 -c 'import ensurepip, venv'", "python3-venv"),
];
const FOR_THE_CHECKS: &[Package] = &[
    ("command -v chromium", "chromium"),
    ("curl --version", "curl"),
    ("npm --version", "npm"),
    ("openssl version", "openssl"),
    ("setpriv --version && unshare --version", "util-linux"),
    ("shellcheck --version", "shellcheck"),
    ("[ $(id -u) = 0 ] || command -v newuidmap", "uidmap"),
];
const FOR_BENCHMARKS: &[Package] = &[
    ("command -v haproxy", "haproxy"),
    ("command -v iperf3", "iperf3"),
    ("command -v jq", "jq"),
    ("command -v nginx", "nginx-light"),
    ("command -v wrk", "wrk"),
];
const REQUIREMENTS: [&str; 2] = ["tests/requirements.txt", "tests/meshcheck/requirements.txt"];
/// For the console. Both run on Debian's Node.js.
const SCRIPT_CHECKERS: [&str; 2] = ["@biomejs/biome@2.6.11", "typescript@5.9.3"];
pub(crate) const KUBE_LAB: &str = "tests/kube-lab";
const GO_MODULE: &str = "tests/meshcheck/fleet/go.mod";
/// Installed if the system's Go is older than the module asks for.
const GO_VERSION: &str = "1.26.8";

pub(crate) fn run() -> Result<()> {
    system_packages(&[FOR_THE_DEMO, FOR_THE_CHECKS].concat())?;
    rust_components()?;
    python()?;
    script_checkers()?;
    prometheus()?;
    kubernetes()?;
    go()
}

/// A compiler, Envoy and what `lateen up` needs, and nothing else to wait for.
pub(crate) fn for_the_demo() -> Result<()> {
    system_packages(FOR_THE_DEMO)?;
    python()
}

pub(crate) fn for_benchmarks() -> Result<()> {
    system_packages(&[FOR_THE_DEMO, FOR_THE_CHECKS, FOR_BENCHMARKS].concat())?;
    python()
}

fn system_packages(packages: &[Package]) -> Result<()> {
    let absent = packages.iter().filter(|(probe, _)| command("sh").args(["-c", probe]).read().is_none());
    let missing: Vec<_> = absent.map(|(_, package)| *package).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let install = || {
        apt().arg("update").run()?;
        apt().args(["install", "--yes", "--no-install-recommends", "ca-certificates"]).args(&missing).run()
    };
    install().with_context(|| format!("cannot install {}", missing.join(", ")))
}

fn apt() -> Command {
    let is_root = command("id").arg("-u").read().is_some_and(|id| id.trim() == "0");
    let mut apt = command(if is_root { "env" } else { "sudo" });
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    apt
}

fn rust_components() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if command("cargo").args([subcommand, "--version"]).read().is_none() {
            command("rustup").args(["component", "add", component]).run()?;
        }
    }
    Ok(())
}

fn python() -> Result<()> {
    let folder = tools().join("python");
    let (interpreter, record) = (folder.join("bin/python"), folder.join("installed.txt"));
    let wanted =
        REQUIREMENTS.iter().map(|file| fs::read_to_string(root().join(file))).collect::<Result<String, _>>()?;
    if interpreter.exists() && fs::read_to_string(&record).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(tools())?;
    command("python3").args(["-m", "venv"]).arg(&folder).run()?;
    let pip =
        |arguments: &[&str]| command(&interpreter).args(["-m", "pip", "install", "--quiet"]).args(arguments).run();
    pip(&["--requirement", REQUIREMENTS[0]])?;
    // xds-protos has older copies of this package's files, and the last to be installed wins.
    pip(&["--force-reinstall", "--no-deps", "--constraint", REQUIREMENTS[0], "opentelemetry-proto"])?;
    Ok(fs::write(record, wanted)?)
}

fn script_checkers() -> Result<()> {
    let folder = tools().join("node");
    let record = folder.join("installed.txt");
    if fs::read_to_string(&record).is_ok_and(|installed| installed == SCRIPT_CHECKERS.join(" ")) {
        return Ok(());
    }
    command("npm").args(["install", "--no-audit", "--no-fund", "--prefix"]).arg(&folder).args(SCRIPT_CHECKERS).run()?;
    Ok(fs::write(record, SCRIPT_CHECKERS.join(" "))?)
}

/// The package is only unpacked, since installing it would start a service.
fn prometheus() -> Result<()> {
    let (folder, partial) = (tools().join("prometheus"), tools().join("prometheus.partial"));
    if folder.exists() {
        return Ok(());
    }
    fs::create_dir_all(&partial)?;
    apt().arg("update").run()?;
    let unpack = "apt-get download prometheus && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb";
    command("sh").args(["-c", unpack]).current_dir(&partial).run().context("cannot fetch Prometheus")?;
    Ok(fs::rename(partial, folder)?)
}

/// Debian has no API server, and no Helm.
fn kubernetes() -> Result<()> {
    let installed = command(root().join(KUBE_LAB)).arg("install").run();
    installed.context("cannot install Kubernetes and Helm; that needs micromamba and, the first time, root")
}

fn go() -> Result<()> {
    let module = fs::read_to_string(root().join(GO_MODULE))?;
    let needed = module.lines().find_map(|line| line.strip_prefix("go ")).context("go.mod names no version")?;
    let is_recent = || {
        let found = command("go").args(["env", "GOVERSION"]).read();
        found.is_some_and(|found| numbers(&found) >= numbers(needed))
    };
    if !is_recent() {
        download_go()?;
        ensure!(is_recent(), "{GO_MODULE} needs a Go newer than {GO_VERSION}");
    }
    Ok(())
}

/// Go's toolchains are published as modules, so they come from wherever the fleet's dependencies do.
fn download_go() -> Result<()> {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let version = format!("v0.0.1-go{GO_VERSION}.linux-{architecture}");
    let proxies = std::env::var("GOPROXY").unwrap_or_default();
    let proxy = proxies.split([',', '|']).find(|proxy| proxy.contains("://")).unwrap_or("https://proxy.golang.org");
    let url = format!("{}/golang.org/toolchain/@v/{version}.zip", proxy.trim_end_matches('/'));
    let (archive, unpacked, folder) = (tools().join("go.zip"), tools().join("go.partial"), tools().join("go"));
    command("curl").args(["--fail", "--silent", "--show-error", "--location", &url, "--output"]).arg(&archive).run()?;
    command("python").args(["-m", "zipfile", "--extract"]).args([&archive, &unpacked]).run()?;
    let toolchain = unpacked.join(format!("golang.org/toolchain@{version}"));
    // A module's archive has no file modes.
    command("chmod").args(["-R", "+x", "bin", "pkg/tool"]).current_dir(&toolchain).run()?;
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::rename(toolchain, folder)?;
    fs::remove_dir_all(unpacked)?;
    Ok(fs::remove_file(archive)?)
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::numbers;

    #[test]
    fn versions_compare_by_number() {
        assert!(numbers("go1.26.8\n") >= numbers("1.26.0"));
        assert!(numbers("go1.9.8") < numbers("1.26.0"));
    }
}
