//! `lateen bug-report`

use std::{fs, os::unix::fs::OpenOptionsExt, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use lateen_debug::{
    report::{Archive, Plan, Selection, Wishes},
    site::ADMIN_PORT,
    text::{inert, inert_lines},
};

use super::{block_on, place::PlaceArgs};
use crate::terminal::print;

const FILE: &str = "bug-report.tar.gz";
const KUBERNETES: &str = "kube-node-lease,kube-public,kube-system,local-path-storage";

#[derive(clap::Args)]
#[group(id = "bug-report")]
pub(crate) struct Args {
    /// Only these proxies: NAMESPACES/WORKLOADS/PODS/LABELS/ANNOTATIONS/CONTAINERS, with `,` and `*`; may be repeated
    #[arg(long, value_name = "SPEC")]
    include: Vec<Selection>,
    /// Not these, in the same form
    #[arg(long, value_name = "SPEC", default_value = KUBERNETES)]
    exclude: Vec<Selection>,
    /// Where to write bug-report.tar.gz
    #[arg(long, value_name = "DIR", default_value = ".")]
    output_dir: PathBuf,
    /// List what would be fetched, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Only the last lines of each log, or all with 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    tail: u32,
    /// Only what was logged this recently
    #[arg(long, value_parser = lateen_ca::parse_duration)]
    duration: Option<Duration>,
    /// When to stop fetching, and write what there is
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = lateen_ca::parse_duration)]
    timeout: Duration,
    /// Leave out the resources
    #[arg(long)]
    skip_cluster_dump: bool,
    /// Leave out proxies' dumps and metrics
    #[arg(long)]
    skip_proxy_debug: bool,
    /// The proxies' admin port
    #[arg(long, value_name = "PORT", default_value_t = ADMIN_PORT)]
    proxy_admin_port: u16,
    /// Where in the cluster the control plane is
    #[arg(long, short, value_name = "NAME", default_value = "istio-system")]
    istio_namespace: String,
    #[arg(long, hide = true)]
    full_secrets: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    if args.full_secrets {
        eprintln!("warning: --full-secrets has no effect: a report never has a Secret");
    }
    let wishes = Wishes {
        control_namespace: args.istio_namespace,
        include: args.include,
        exclude: args.exclude,
        admin_port: args.proxy_admin_port,
        lines: (args.tail > 0).then_some(args.tail.into()),
        seconds: args.duration.map(|it| it.as_secs().max(1).cast_signed()),
        with_resources: !args.skip_cluster_dump,
        with_dumps: !args.skip_proxy_debug,
    };
    let path = args.output_dir.join(FILE);
    let archive = block_on(async {
        let site = args.place.site().await?;
        let plan = Plan::new(&site, &wishes).await?;
        if args.dry_run {
            return print(&inert_lines(&plan.paths().join("\n"))).map(|()| None);
        }
        let create = |()| fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let file = fs::create_dir_all(&args.output_dir).and_then(create);
        let file = file.with_context(|| format!("cannot write `{}`; choose another --output-dir", path.display()))?;
        let mut archive = Archive::new(file, jiff::Timestamp::now());
        plan.gather(&mut archive, args.timeout).await?;
        Ok(Some(archive))
    })?;
    let Some(archive) = archive else { return Ok(()) };
    archive.finish()?.iter().for_each(|missing| eprintln!("warning: left out {}", inert(missing)));
    print(&format!("{}\n", path.display()))
}
