//! `lateen proxy-status` and `lateen internal-debug`

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use lateen_debug::{
    compare::compare,
    pods::Target,
    site::{ADMIN_PORT, Admin, Central, Proof, Replica, Replicas},
    status,
    text::{Format, inert, inert_lines},
};
use lateen_kube::Revision;

use super::{config::read_file, place::ControlArgs};
use crate::{arguments::warn_of_idle, terminal::print};

#[derive(clap::Args)]
#[group(id = "proxy-status")]
pub(crate) struct Args {
    /// Compare what this proxy holds with what the control plane would send it
    #[arg(value_name = "[TYPE/]NAME[.NAMESPACE]")]
    pod: Option<Target>,
    /// Only this namespace [default: all; for one pod, kubectl's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// How to show them; `table` is the same as `short`
    #[arg(long, short, value_name = "FORMAT", default_value = "short")]
    output: Format,
    /// With 1, a column for each type of resource
    #[arg(long, short, value_name = "N", default_value_t = 0)]
    verbosity: u8,
    /// Take what the proxy holds from this dump, or standard input for `-`
    #[arg(long, value_name = "FILE", requires = "pod")]
    file: Option<PathBuf>,
    /// The proxy's admin port
    #[arg(long, value_name = "PORT", default_value_t = ADMIN_PORT)]
    proxy_admin_port: u16,
    #[command(flatten)]
    central: CentralArgs,
}

#[derive(clap::Args)]
pub(crate) struct DebugArgs {
    /// What follows `/debug/`, such as `syncz`
    #[arg(default_value = "list")]
    page: String,
    /// Ask every replica, and not only one
    #[arg(long)]
    all: bool,
    /// Name the pages
    #[arg(long, short = 'L', conflicts_with = "page")]
    list: bool,
    #[arg(long, short, hide = true)]
    namespace: Option<String>,
    #[command(flatten)]
    central: CentralArgs,
}

#[derive(clap::Args)]
struct CentralArgs {
    #[command(flatten)]
    control: ControlArgs,
    /// Only this revision's control plane [default: all]
    #[arg(long, short, value_name = "NAME")]
    revision: Option<String>,
    /// Ask the control plane at this xDS port, and not its pods
    #[arg(long, value_name = "HOST:PORT", env = "ISTIOCTL_XDS_ADDRESS", conflicts_with_all = ["control", "xds_label"])]
    xds_address: Option<String>,
    /// A folder with cert-chain.pem, key.pem and root-cert.pem [default: a token and the roots from the cluster]
    #[arg(long, value_name = "DIR", env = "ISTIOCTL_CERT_DIR", conflicts_with = "plaintext")]
    cert_dir: Option<PathBuf>,
    /// The name in the control plane's certificate [default: the address's host name, or istiod.istio-system.svc]
    #[arg(long, value_name = "NAME", env = "ISTIOCTL_AUTHORITY")]
    authority: Option<String>,
    /// Use no TLS, which a control plane accepts only from its own machine
    #[arg(long)]
    plaintext: bool,
    /// Only control-plane pods with these labels
    #[arg(long, value_name = "LABELS")]
    xds_label: Option<String>,
    /// How long the control plane may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lateen_ca::parse_duration)]
    timeout: Duration,
    #[arg(long, hide = true)]
    insecure: bool,
    #[arg(long, hide = true)]
    xds_port: Option<u16>,
}

impl CentralArgs {
    async fn replicas(&self) -> Result<Replicas> {
        warn_of_idle(&[(self.insecure, "--insecure")], "the control plane's certificate is always checked");
        warn_of_idle(&[(self.xds_port.is_some(), "--xds-port")], "a pod is asked on its monitoring port");
        let authority = (self.authority.is_some(), "--authority");
        if self.xds_address.is_none() {
            let flags = [(self.cert_dir.is_some(), "--cert-dir"), authority, (self.plaintext, "--plaintext")];
            warn_of_idle(&flags, "there is no --xds-address");
        } else if self.plaintext {
            warn_of_idle(&[authority], "there is no TLS with --plaintext");
        }
        let replicas = match &self.xds_address {
            Some(address) => Replica::Central(self.central(address).await?).into(),
            None => self.control.replicas(self.revision.as_deref(), self.xds_label.as_deref()).await?,
        };
        Ok(Replicas { timeout: self.timeout, ..replicas })
    }

    async fn central(&self, address: &str) -> Result<Central> {
        let namespace = &self.control.istio_namespace;
        let proof = match &self.cert_dir {
            _ if self.plaintext => Proof::default(),
            Some(folder) => Proof::of_folder(folder)?,
            None => Proof::of_cluster(&self.control.place.cluster.connect().await?, namespace).await?,
        };
        let name = self.revision.clone().unwrap_or(Revision::DEFAULT.into());
        let service = Revision { name, namespace: namespace.clone() }.name_of("istiod");
        Central::new(address, self.authority.as_deref(), &format!("{service}.{namespace}.svc"), proof)
    }
}

pub(super) async fn run(args: &Args) -> Result<()> {
    let replicas = args.central.replicas().await?;
    if let Some(target) = &args.pod {
        return one(args, target, &replicas).await;
    }
    let (mut proxies, mut failures) = replicas.proxies().await;
    if let Some(note) = args.namespace.as_ref().and_then(|it| status::narrow(&mut proxies, it)) {
        eprint!("note: {}", inert_lines(&note));
    }
    let rejections = status::rejections(&proxies);
    if failures.len() < replicas.all.len() {
        print(&status::show(proxies, args.verbosity > 0, args.output)?)?;
    }
    rejections.iter().for_each(|rejection| eprintln!("warning: {}", inert(rejection)));
    let last = failures.pop();
    failures.iter().for_each(|failure| eprintln!("error: {}", inert(&format!("{failure:#}"))));
    last.map_or(Ok(()), Err)
}

async fn one(args: &Args, target: &Target, replicas: &Replicas) -> Result<()> {
    let of_tables = [(args.output != Format::Short, "--output"), (args.verbosity > 0, "--verbosity")];
    warn_of_idle(&of_tables, "one proxy's comparison has one form");
    let namespace = target.namespace.as_deref().or(args.namespace.as_deref());
    let (name, held) = match (&args.file, namespace) {
        (Some(file), Some(namespace)) if !target.needs_looking_up() => {
            (format!("{}.{namespace}", target.name), read_file(file)?)
        }
        (None, _) if args.central.control.control.is_some() => {
            bail!("with --control, give the proxy's dump with --file")
        }
        (file, _) => {
            let site = args.central.control.place.site().await?;
            let pod = site.find(target, namespace).await?;
            let admin = Admin { site: &site, pod: &pod, port: args.proxy_admin_port };
            (pod.to_string(), if let Some(file) = file { read_file(file)? } else { admin.dump().await? })
        }
    };
    print(&compare(&replicas.dump_for(&name).await?, &held)?)
}

pub(super) async fn debug(args: &DebugArgs) -> Result<()> {
    warn_of_idle(&[(args.namespace.is_some(), "--namespace")], "a page has all that its caller may see");
    let page = if args.list { "list" } else { &args.page };
    let replicas = args.central.replicas().await?;
    for replica in replicas.all.iter().take(if args.all { usize::MAX } else { 1 }) {
        print(&inert_lines(&String::from_utf8_lossy(&replicas.page(replica, page).await?)))?;
    }
    Ok(())
}
