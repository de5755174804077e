use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, command, root, target};
use crate::{e2e, setup};

/// The end-to-end suites: patterns over `FILE/SCENARIO` in `tests/meshcheck/scenarios`.
const SUITES: &[&str] =
    &["basics/*", "routing/*", "balancing/*", "egress/*", "gateway/*", "reported/*", "beyond/*", "security/*"];
/// These are about what is sent and not how, so one variant of xDS is enough.
const DELTA_SUITES: &[&str] = &["authorization/*", "tokens/*", "tls/*", "registry/*", "fields/*"];

pub(crate) const MESHCHECK: &str = "tests/meshcheck";
pub(crate) const SCALE: &str = "tests/meshcheck/scale.py";

pub(crate) fn run() -> Result<()> {
    setup::run()?;
    command("cargo").args(["test", "--locked", "--workspace", "--all-features"]).env("ENVOY", envoy()?).run()?;
    build_release()?;
    // Side by side, since each run has network namespaces of its own.
    let outcomes = std::thread::scope(|scope| {
        ["delta", "sotw"].map(|variant| scope.spawn(move || run_suites(variant))).map(|thread| thread.join())
    });
    outcomes.into_iter().try_for_each(|outcome| outcome.ok().context("a meshcheck run panicked")?)?;
    e2e::all()
}

pub(crate) fn pass_through(script: &str, arguments: &[&str]) -> Result<()> {
    setup::run()?;
    build_release()?;
    against_release(script).args(arguments).run()
}

/// The Envoy that meshcheck would use.
fn envoy() -> Result<String> {
    let script = "import envoy; print(next(iter(envoy.__path__)) + '/_bin/envoy', end='')";
    let installed = || command("python").args(["-c", script]).read();
    std::env::var("ENVOY").ok().filter(|path| !path.is_empty()).or_else(installed).context("cannot find Envoy")
}

pub(crate) fn build_release() -> Result<()> {
    command("cargo").args(["build", "--release", "--package", "lateen"]).run()
}

pub(crate) fn against_release(script: &str) -> Command {
    let mut python = command("python");
    python.arg("-B").arg(root().join(script)).arg("--control").arg(target().join("release/lateen"));
    python
}

fn run_suites(variant: &str) -> Result<()> {
    let mut meshcheck = against_release(MESHCHECK);
    meshcheck.args(["--xds", variant]).args(SUITES).stdout(Stdio::piped());
    if variant == "delta" {
        meshcheck.args(DELTA_SUITES);
    }
    let mut child = meshcheck.spawn().context("cannot start meshcheck")?;
    for line in BufReader::new(child.stdout.take().context("meshcheck has no output")?).lines() {
        println!("{variant:5} | {}", line?);
    }
    ensure!(child.wait()?.success(), "meshcheck failed with --xds {variant}");
    Ok(())
}
