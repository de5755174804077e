//! The container images, made without a container engine. The same programs give the same bytes.

mod archive;
mod contents;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{Run, command, target};
use crate::{setup, test};
use archive::Layer;

const USAGE: &str = "cargo xtask image [--hub HUB] [--tag TAG] [--binary PATH] [--output DIR] [--unpacked]";

struct Options {
    hub: String,
    tag: String,
    /// In place of a build.
    binary: Option<PathBuf>,
    output: PathBuf,
    /// Leaves each layer as a folder, for the Containerfile.
    unpacked: bool,
}

impl Options {
    fn parse(mut arguments: &[&str]) -> Result<Self> {
        let (hub, tag) = ("localhost".into(), env!("CARGO_PKG_VERSION").into());
        let mut options = Self { hub, tag, binary: None, output: target().join("images"), unpacked: false };
        while let Some(flag) = arguments.split_off_first() {
            let mut value = || arguments.split_off_first().copied().with_context(|| format!("{flag} needs a value"));
            match *flag {
                "--hub" => options.hub = value()?.into(),
                "--tag" => options.tag = value()?.into(),
                "--binary" => options.binary = Some(std::path::absolute(value()?)?),
                "--output" => options.output = std::path::absolute(value()?)?,
                "--unpacked" => options.unpacked = true,
                _ => bail!("unknown argument `{flag}`\n\nusage: {USAGE}"),
            }
        }
        Ok(options)
    }
}

pub(crate) fn run(arguments: &[&str]) -> Result<()> {
    let options = Options::parse(arguments)?;
    let binary = options.binary.clone().map_or_else(build, Ok)?;
    ensure!(binary.is_file(), "there is no binary at {}", binary.display());
    if options.unpacked {
        return contents::lay_out(&options.output, &binary, &envoy()?);
    }
    // An archive appears whole or not at all.
    let scratch = options.output.join(format!(".partial-{}", std::process::id()));
    let outcome = write_archives(&options, &scratch, &binary, &envoy()?);
    let _ = fs::remove_dir_all(scratch);
    outcome
}

fn build() -> Result<PathBuf> {
    command("cargo").args(["build", "--locked", "--profile", "dist", "--package", "lateen"]).run()?;
    Ok(target().join("dist/lateen"))
}

fn envoy() -> Result<PathBuf> {
    test::envoy().or_else(|_| setup::for_the_demo().and_then(|()| test::envoy())).map(PathBuf::from)
}

fn write_archives(options: &Options, scratch: &Path, binary: &Path, envoy: &Path) -> Result<()> {
    contents::lay_out(scratch, binary, envoy)?;
    let pack = |name| Layer::pack(&scratch.join(name), scratch);
    let (system, envoy, lateen) = (pack(contents::SYSTEM)?, pack(contents::ENVOY)?, pack(contents::LATEEN)?);
    // What changes least comes first, so that an upgrade pulls one layer.
    for (name, layers) in [("lateen", &[&system, &lateen][..]), ("lateen-envoy", &[&system, &envoy, &lateen])] {
        let (repository, file) = (format!("{}/{name}", options.hub), options.output.join(format!("{name}.tar")));
        fs::rename(archive::write(scratch, &repository, &options.tag, layers)?, &file)?;
        println!("{repository}:{} is in {}", options.tag, file.display());
    }
    Ok(())
}
