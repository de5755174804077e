use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, command, root, target};
use crate::{e2e, setup};

/// The end-to-end suites: patterns over `FILE/SCENARIO` in `tests/meshcheck/scenarios`.
const SUITES: &[&str] =
    &["basics/*", "routing/*", "balancing/*", "egress/*", "gateway/*", "reported/*", "beyond/*", "security/*"];
/// These are about what is sent and not how, so one variant of xDS and one source are enough.
const DELTA_SUITES: &[&str] = &[
    "authorization/*",
    "tokens/*",
    "tls/*",
    "registry/*",
    "fields/*",
    "telemetry/*",
    "extension/access-log",
    "extension/trace-context",
];
/// `ambient` has the security scenarios, as they are written for node proxies and a waypoint.
const AMBIENT_SUITES: &[&str] = &["ambient/*", "basics/*", "routing/*", "balancing/*"];
const RUNS: [[&str; 2]; 6] = [
    ["--xds", "delta"],
    ["--proxy", "mixed"],
    ["--xds", "sotw"],
    ["--proxy", "native"],
    ["--source", "kubernetes"],
    ["--proxy", "ambient"],
];

pub(crate) const MESHCHECK: &str = "tests/meshcheck";
pub(crate) const SCALE: &str = "tests/meshcheck/scale.py";
pub(crate) const ANSWERS: &str = "tests/meshcheck/answers.py";
pub(crate) const FOOTPRINT: &str = "tests/meshcheck/footprint.py";

pub(crate) fn run() -> Result<()> {
    setup::run()?;
    command("cargo").args(["test", "--locked", "--workspace", "--all-features"]).env("ENVOY", envoy()?).run()?;
    build_release()?;
    // Two at a time, since each run has network namespaces of its own.
    for pair in RUNS.chunks(2) {
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = pair.iter().map(|run| scope.spawn(move || run_suites(run))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        outcomes.into_iter().try_for_each(|outcome| outcome.ok().context("a meshcheck run panicked")?)?;
    }
    e2e::all()
}

pub(crate) fn pass_through(script: &str, arguments: &[&str]) -> Result<()> {
    setup::run()?;
    build_release()?;
    against_release(script).args(arguments).run()
}

/// The Envoy that meshcheck would use.
pub(crate) fn envoy() -> Result<String> {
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

fn run_suites([flag, variant]: &[&str; 2]) -> Result<()> {
    let mut meshcheck = against_release(MESHCHECK);
    let suites = if *variant == "ambient" { AMBIENT_SUITES } else { SUITES };
    meshcheck.args([flag, variant]).args(suites).stdout(Stdio::piped());
    if !["sotw", "kubernetes", "ambient"].contains(variant) {
        meshcheck.args(DELTA_SUITES);
    }
    if ["delta", "ambient"].contains(variant) {
        meshcheck.arg("--explain");
    }
    let mut child = meshcheck.spawn().context("cannot start meshcheck")?;
    for line in BufReader::new(child.stdout.take().context("meshcheck has no output")?).lines() {
        println!("{variant:10} | {}", line?);
    }
    ensure!(child.wait()?.success(), "meshcheck failed with {flag} {variant}");
    Ok(())
}
