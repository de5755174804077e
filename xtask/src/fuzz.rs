use anyhow::{Context, Result};

use crate::shell::{Run, command, target};

/// What libFuzzer needs to see coverage. Sanitizers would need a nightly compiler, and these parsers are safe code.
const FLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

pub(crate) fn run(name: &str, seconds: &str) -> Result<()> {
    // With an explicit target, build scripts are built without the flags.
    let host = command("rustc").args(["--print", "host-tuple"]).read().context("cannot run rustc")?;
    let corpus = target().join("corpus").join(name);
    std::fs::create_dir_all(&corpus)?;
    let mut cargo = command("cargo");
    cargo.env("RUSTFLAGS", FLAGS).args(["run", "--package", "lateen-fuzz", "--features", "libfuzzer"]);
    cargo.args(["--target", host.trim(), "--bin", name, "--"]).arg(&corpus);
    cargo.args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={}/", corpus.display())]).run()
}
