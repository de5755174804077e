//! The flags of `lateen up` and `lateen exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::status::DEFAULT_MESH;

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    /// Folders and files of manifests, which are watched for changes
    #[arg(required = true, value_name = "DIR")]
    pub paths: Vec<PathBuf>,

    /// What runs as sidecars and gateways
    #[arg(long, value_enum, default_value = "native")]
    pub proxy: ProxyKind,

    /// Envoy's binary
    #[arg(long, env = "LATEEN_ENVOY", value_name = "FILE", default_value = "envoy")]
    pub envoy: PathBuf,

    /// Tells this mesh from others of the same user [default: `default`, or a unique one with a command]
    #[arg(long, env = "LATEEN_MESH", value_name = "NAME")]
    pub mesh: Option<String>,

    /// Leave out what applications and proxies print, unless they fail
    #[arg(long, short)]
    pub quiet: bool,

    /// How long the command waits for the mesh to be ready
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = lateen_ca::parse_duration)]
    pub timeout: Duration,

    /// Run this on the host once the mesh is ready, then stop the mesh and exit as the command did
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(clap::Args, Clone, Debug)]
pub struct ExecOptions {
    /// A workload, such as a Deployment, or one of its pods
    pub workload: String,

    /// Its namespace [default: the one that has it]
    #[arg(long, short)]
    pub namespace: Option<String>,

    /// The name that the mesh was given
    #[arg(long, env = "LATEEN_MESH", value_name = "NAME", default_value = DEFAULT_MESH)]
    pub mesh: String,

    /// What to run
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyKind {
    /// lateen's own
    Native,
    /// Envoy, under `lateen agent`
    Envoy,
}
