//! `cargo xtask`: everything that a developer or CI runs.

mod codegen;
mod e2e;
mod fuzz;
mod hop;
mod image;
mod lint;
mod setup;
mod shell;
mod test;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  demo             run a mesh, and watch a weighted split change
  setup            install the tools that are missing
  lint             check formatting, lints and generated code
  test             run the unit, integration and end-to-end tests
  e2e NAME         run one of the end-to-end tests in tests/e2e/README.md
  meshcheck ARGS   run mesh scenarios against a release build
  scale ARGS       measure a release build under a fleet of sidecars
  footprint ARGS   measure the native proxy's memory in a large mesh
  answers ARGS     time explain, analyze and diff on large meshes
  hop [ROUNDS]     compare the cost of one hop with Envoy's and HAProxy's (needs root)
  image [ARGS]     make the container images, as OCI archives in target/images
  fuzz NAME SECS   fuzz a parser: path, proxy_protocol or sniff
  codegen          generate the wire types again";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["demo"] => e2e::demo(),
        ["setup"] => setup::run(),
        ["lint"] => lint::run(),
        ["test"] => test::run(),
        ["e2e", name] => e2e::one(name),
        ["meshcheck", rest @ ..] => test::pass_through(test::MESHCHECK, rest),
        ["scale", rest @ ..] => test::pass_through(test::SCALE, rest),
        ["footprint", rest @ ..] => setup::for_benchmarks().and_then(|()| test::pass_through(test::FOOTPRINT, rest)),
        ["answers", rest @ ..] => test::pass_through(test::ANSWERS, rest),
        ["hop"] => hop::run(hop::ROUNDS),
        ["hop", rounds] => hop::run(rounds.parse()?),
        ["image", rest @ ..] => image::run(rest),
        ["fuzz", name, seconds] => fuzz::run(name, seconds),
        ["codegen"] => codegen::run(&[]),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command\n\n{USAGE}"),
    }
}
