//! `lateen proxy-config` and `lateen authz`

mod flags;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub(crate) use flags::{Args, AuthzArgs};
use flags::{Authz, DumpArgs, LogArgs, Part, Pod};
use jiff::Timestamp;
use lateen_debug::{
    config::{self, EndpointFilter, Filters},
    dump::Dump,
    site::Admin,
    text::Format,
};

use crate::{arguments::warn_of_idle, terminal::print};

pub(super) async fn run(Args { part, output, from }: Args) -> Result<()> {
    from.warn();
    let format = output.unwrap_or(Format::Short);
    let outbound = async |pod, with_endpoints| from.read(&pod, with_endpoints).await.inspect(note_unloaded);
    print(&match part {
        Part::All { pod, clusters, listeners, routes, port, detail, with_headers } => {
            let (clusters, listeners) = (clusters.filter(port), listeners.filter(port));
            let filters = Filters {
                clusters,
                listeners,
                route: routes.name,
                is_verbose: detail.verbose,
                has_titles: with_headers,
            };
            config::all(&outbound(pod, format == Format::Short).await?, &filters, Timestamp::now(), format)
        }
        Part::Bootstrap(pod) => config::bootstrap(&from.read(&pod, false).await?, output.unwrap_or(Format::Json)),
        Part::Cluster { pod, clusters, port } => {
            config::clusters(&outbound(pod, false).await?, &clusters.filter(port), format)
        }
        Part::Endpoint { pod, address, port, cluster, status } => {
            config::endpoints(&outbound(pod, true).await?, &EndpointFilter { address, port, cluster, status }, format)
        }
        Part::Listener { pod, listeners, port, detail } => {
            config::listeners(&outbound(pod, false).await?, &listeners.filter(port), detail.verbose, format)
        }
        Part::Route { pod, routes, detail } => {
            config::routes(&outbound(pod, false).await?, routes.name.as_deref(), detail.verbose, format)
        }
        Part::Secret(pod) => config::secrets(&from.read(&pod, false).await?, Timestamp::now(), format),
        Part::Log(args) => return log(args, &from, format).await,
    }?)
}

pub(super) async fn authz(AuthzArgs { command: Authz::Check(pod), from }: AuthzArgs) -> Result<()> {
    from.warn();
    print(&config::authorization(&from.read(&pod, false).await?))
}

fn note_unloaded(dump: &Dump) {
    if dump.unloaded > 0 {
        eprintln!("note: this proxy loads a destination when it is first used, and has yet to load {}", dump.unloaded);
    }
}

impl DumpArgs {
    fn warn(&self) {
        warn_of_idle(&[(self.istio_namespace.is_some(), "--istioNamespace")], "the control plane is not asked");
        warn_of_idle(&[(self.file.is_some() && self.namespace.is_some(), "--namespace")], "a file is read");
    }

    async fn read(&self, Pod { pod }: &Pod, with_endpoints: bool) -> Result<Dump> {
        let target = match (pod, &self.file) {
            (Some(target), None) => target,
            (None, Some(file)) => return read_file(file),
            _ => bail!("name a pod, or give a dump with --file, but not both"),
        };
        let site = self.place.site().await?;
        let pod = site.find(target, self.namespace.as_deref()).await?;
        let admin = Admin { site: &site, pod: &pod, port: self.proxy_admin_port };
        if with_endpoints { admin.dump_with_endpoints().await } else { admin.dump().await }
    }
}

pub(super) fn read_file(path: &Path) -> Result<Dump> {
    let json = if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    let help = "`lateen proxy-config all POD -o json` writes a dump";
    let dump =
        json.map_err(anyhow::Error::from).and_then(|json| Dump::read(json.trim_start_matches('\u{feff}').as_bytes()));
    dump.map_err(|error| anyhow::anyhow!("cannot use `{}`: {error:#}; {help}", path.display()))
}

async fn log(LogArgs { pod, selector, level, reset }: LogArgs, from: &DumpArgs, format: Format) -> Result<()> {
    ensure!(from.file.is_none(), "a dump has no log levels; name a pod");
    warn_of_idle(&[(format != Format::Short, "--output")], "levels are shown only as text");
    let site = from.place.site().await?;
    let mut pods = Vec::new();
    if let Some(target) = &pod.pod {
        pods.push(site.find(target, from.namespace.as_deref()).await?);
    } else {
        let selector = selector.context("name a pod, or choose some with --selector")?;
        let namespace = from.namespace.clone().or(site.default_namespace());
        pods.extend(site.pods(namespace.as_deref(), &selector).await?.into_iter().filter(|pod| pod.has_proxy));
        ensure!(!pods.is_empty(), "no pod with a proxy has `{selector}` in `{}`", namespace.unwrap_or_default());
    }
    for pod in &pods {
        let admin = Admin { site: &site, pod, port: from.proxy_admin_port };
        if reset || level.is_some() {
            admin.set_levels(level.as_deref()).await.with_context(|| format!("cannot change the levels of {pod}"))?;
        }
        print(&admin.loggers().await?.show(&pod.to_string()))?;
    }
    Ok(())
}
