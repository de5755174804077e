//! `lateen explain`

use std::net::IpAddr;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use lateen_api::JsonMap;
use lateen_explain::Question;

use super::{MeshArgs, print, print_json, print_yaml};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What is called: an http, https, grpc, xds, tcp or tls URL
    url: String,

    /// The caller: a pod, controller or service as NAMESPACE/NAME, an address, or `outside`
    #[arg(long, value_name = "CALLER")]
    from: String,

    /// The request's method [default: GET, or POST for gRPC]
    #[arg(long = "request", short = 'X', visible_alias = "method", value_name = "METHOD")]
    method: Option<String>,

    /// A header, as 'NAME: VALUE'; may be repeated
    #[arg(long = "header", short = 'H', value_name = "HEADER", value_parser = header)]
    headers: Vec<(String, String)>,

    /// The claims of a bearer token that is taken to be properly signed, as JSON
    #[arg(long, value_name = "JSON", value_parser = claims)]
    claims: Option<JsonMap>,

    /// What to dial in place of the URL's host: an address, or a Service or workload as NAMESPACE/NAME
    #[arg(long, value_name = "PLACE")]
    via: Option<String>,

    /// The address of a name outside the cluster; may be repeated
    #[arg(long, value_name = "NAME=ADDRESS", value_parser = name_and_address)]
    resolve: Vec<(String, IpAddr)>,

    /// The server name in the TLS handshake [default: the URL's host]
    #[arg(long, value_name = "NAME")]
    sni: Option<String>,

    /// The name in a client certificate that is taken to be from a trusted root
    #[arg(long, value_name = "NAME")]
    client_cert: Option<String>,

    /// The only version of TLS that the caller speaks, from 1.0 to 1.3
    #[arg(long, value_name = "VERSION")]
    tls_version: Option<String>,

    /// Start with a PROXY header that names this client
    #[arg(long, value_name = "ADDRESS")]
    proxy_protocol: Option<IpAddr>,

    /// The form of the answer
    #[arg(long, short = 'o', value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    mesh: MeshArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':').map(|(name, value)| (name.into(), value.into())).ok_or("write it as 'NAME: VALUE'")
}

fn claims(text: &str) -> Result<JsonMap, String> {
    serde_json::from_str(text).map_err(|error| format!(r#"{error}; write them as '{{"iss": "...", "sub": "..."}}'"#))
}

fn name_and_address(text: &str) -> Result<(String, IpAddr), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, address)| Some((name.to_lowercase(), address.parse().ok()?)));
    parsed.ok_or("write it as example.org=192.0.2.1")
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args {
        url,
        from,
        method,
        headers,
        claims,
        via,
        resolve,
        sni,
        client_cert,
        tls_version,
        proxy_protocol,
        output,
        mesh,
    } = args;
    let (namespace, resolve) = (mesh.namespace.clone(), resolve.into_iter().collect());
    let question = Question {
        from,
        namespace,
        url,
        method,
        headers,
        claims,
        via,
        resolve,
        sni,
        client_cert,
        tls_version,
        proxy_protocol,
    };
    let explanation = mesh.compile()?.explain(&question, SystemTime::now())?;
    match output {
        Format::Text => print(explanation)?,
        Format::Json => print_json(&explanation)?,
        Format::Yaml => print_yaml(&explanation)?,
    }
    Ok(ExitCode::SUCCESS)
}
