//! The generator is a workspace of its own, so that its dependencies are built only when it is used.

use anyhow::Result;

use crate::shell::{Run, command};

pub(crate) const MANIFEST: &str = "--manifest-path=xtask/codegen/Cargo.toml";

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    command("cargo").args(["run", "--quiet", "--locked", MANIFEST, "--"]).args(arguments).run()
}
