//! The programs in `tests/e2e`, which build on meshcheck's modules.

use anyhow::{Result, ensure};

use crate::setup;
use crate::shell::{Run, root};
use crate::test::{MESHCHECK, against_release, build_release};

const NAMES: [&str; 7] = ["identity", "bookinfo", "cluster", "native", "telemetry", "up", "console"];
/// These start a cluster of their own.
const ON_KUBE_LAB: [&str; 8] =
    ["admission", "injection", "replicas", "injected", "install", "commands", "sidecar", AMBIENT];
/// Its script has a longer name, since one of meshcheck's modules has this one.
const AMBIENT: &str = "ambient";
const DEMO: &str = "demo";

pub(crate) fn demo() -> Result<()> {
    setup::for_the_demo()?;
    build_release()?;
    run(DEMO)
}

pub(crate) fn one(name: &str) -> Result<()> {
    let names = [&NAMES[..], &ON_KUBE_LAB].concat();
    ensure!(names.contains(&name), "there is no end-to-end test `{name}`; the names are {}", names.join(", "));
    setup::run()?;
    build_release()?;
    run(name)
}

/// Needs the set-up and the release build. One at a time, since certificates that last seconds cannot wait for a core.
pub(crate) fn all() -> Result<()> {
    NAMES.into_iter().chain([DEMO]).chain(ON_KUBE_LAB).try_for_each(run)
}

fn run(name: &str) -> Result<()> {
    let proxies = if name == "identity" { &["envoy", "native"][..] } else { &["native"] };
    let script = if name == AMBIENT { "ambient_mode" } else { name };
    proxies.iter().try_for_each(|proxy| {
        let mut test = against_release(&format!("tests/e2e/{script}.py"));
        test.env("PYTHONPATH", root().join(MESHCHECK)).env("E2E_PROXY", proxy).run()
    })
}
