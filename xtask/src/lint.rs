use anyhow::{Result, bail};

use crate::shell::{Run, command, root, target};
use crate::{codegen, setup};

const SHELL_SCRIPTS: &[&str] = &[".ci/run", crate::hop::SCRIPT, setup::KUBE_LAB];
const CONSOLE: &str = "crates/console/web";
const CHARTS: [&str; 5] = ["charts/base", "charts/cni", "charts/control", "charts/gateway", "charts/node"];

/// Runs every check, so that one run shows all that is wrong.
pub(crate) fn run() -> Result<()> {
    setup::run()?;
    let clippy = ["--locked", "--all-targets", "--all-features", "--", "-D", "warnings"];
    let python = |arguments: &[&str]| {
        let mut python = command("python");
        python.env("RUFF_NO_CACHE", "true").env("MYPY_CACHE_DIR", target().join("mypy"));
        python.current_dir(root().join("tests")).arg("-m").args(arguments).run()
    };
    let outcomes = [
        command("cargo").args(["fmt", "--all", "--check"]).run(),
        command("cargo").args(["fmt", codegen::MANIFEST, "--check"]).run(),
        command("cargo").args(["clippy", "--workspace"]).args(clippy).run(),
        command("cargo").args(["clippy", codegen::MANIFEST]).args(clippy).run(),
        python(&["ruff", "check", "--config", "pyproject.toml", ".", "../dashboards"]),
        python(&["ruff", "format", "--check", "--config", "pyproject.toml", ".", "../dashboards"]),
        python(&["mypy"]),
        command("python").args(["-B", "dashboards/dashboards.py", "--check"]).run(),
        command("biome").args(["ci", "--error-on-warnings"]).current_dir(root().join(CONSOLE)).run(),
        command("tsc").args(["--project", CONSOLE]).run(),
        command("shellcheck").args(SHELL_SCRIPTS).run(),
        command("helm").args(["lint", "--strict", "--quiet"]).args(CHARTS).run(),
        command("go").args(["vet", "./..."]).current_dir(root().join("tests/meshcheck/fleet")).run(),
        codegen::run(&["--check"]),
    ];
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| format!("\n  {error:#}")).collect();
    if !failures.is_empty() {
        bail!("some checks failed:{}", failures.concat());
    }
    Ok(())
}
