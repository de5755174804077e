//! `lateen bug-report`

use std::{fs, num::NonZeroUsize, os::unix::fs::OpenOptionsExt, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use jiff::Timestamp;
use lateen_debug::{
    report::{Archive, Plan, Selection, Wishes},
    site::{ADMIN_PORT, Site},
    text::{inert, inert_lines},
};

use super::{block_on, place::PlaceArgs};
use crate::{arguments::warn_of_idle, terminal::print};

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
    /// Only what was logged since then, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "duration")]
    start_time: Option<Timestamp>,
    /// How many things to fetch at a time; each may be a dump of many megabytes
    #[arg(long, value_name = "N", default_value = "4")]
    rq_concurrency: NonZeroUsize,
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
    #[arg(long, short, alias = "istioNamespace", value_name = "NAME", default_value = "istio-system")]
    istio_namespace: String,
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    idle: IdleArgs,
}

// istioctl's flags that mean nothing here. They are taken so that its users' scripts still run.
#[derive(clap::Args)]
struct IdleArgs {
    #[arg(long, hide = true)]
    full_secrets: bool,
    #[arg(long, hide = true)]
    skip_analyze: bool,
    #[arg(long, hide = true)]
    skip_coredumps: bool,
    #[arg(long, hide = true)]
    skip_netstat: bool,
    #[arg(long, hide = true)]
    end_time: Option<String>,
    #[arg(long, hide = true)]
    critical_errs: Vec<String>,
    #[arg(long, hide = true)]
    ignore_errs: Vec<String>,
    #[arg(long, hide = true)]
    dir: Option<PathBuf>,
    #[arg(long, short, hide = true)]
    namespace: Option<String>,
}

impl IdleArgs {
    fn warn(&self) {
        let parts = [
            (self.full_secrets, "--full-secrets"),
            (self.skip_analyze, "--skip-analyze"),
            (self.skip_coredumps, "--skip-coredumps"),
            (self.skip_netstat, "--skip-netstat"),
        ];
        warn_of_idle(&parts, "a report never has that");
        let filters = [
            (self.end_time.is_some(), "--end-time"),
            (!self.critical_errs.is_empty(), "--critical-errs"),
            (!self.ignore_errs.is_empty(), "--ignore-errs"),
        ];
        warn_of_idle(&filters, "each log is taken up to its end");
        warn_of_idle(&[(self.dir.is_some(), "--dir")], "nothing but the archive is written");
        warn_of_idle(&[(self.namespace.is_some(), "--namespace")], "proxies are chosen with --include");
    }
}

pub(super) fn run(args: Args) -> Result<()> {
    args.idle.warn();
    let since_start = args.start_time.map(|start| Timestamp::now().as_second() - start.as_second());
    let seconds = args.duration.map(|it| i64::try_from(it.as_secs()).unwrap_or(i64::MAX)).or(since_start);
    let wishes = Wishes {
        control_namespace: args.istio_namespace,
        include: args.include,
        exclude: args.exclude,
        admin_port: args.proxy_admin_port,
        lines: (args.tail > 0).then_some(args.tail.into()),
        seconds: seconds.map(|it| it.max(1)),
        at_once: args.rq_concurrency,
        with_resources: !args.skip_cluster_dump,
        with_dumps: !args.skip_proxy_debug,
    };
    let path = args.output_dir.join(FILE);
    let archive = block_on(async {
        let site = args.place.site().await?;
        if matches!(site, Site::Up(_)) {
            let of_logs = [
                (args.tail > 0, "--tail"),
                (args.duration.is_some(), "--duration"),
                (since_start.is_some(), "--start-time"),
            ];
            warn_of_idle(&of_logs, "`lateen up` keeps no logs");
        }
        let plan = Plan::new(&site, &wishes).await?;
        if args.dry_run {
            return print(&inert_lines(&plan.paths().join("\n"))).map(|()| None);
        }
        let create = |()| fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let file = fs::create_dir_all(&args.output_dir).and_then(create);
        let file = file.with_context(|| format!("cannot write `{}`; choose another --output-dir", path.display()))?;
        let mut archive = Archive::new(file, Timestamp::now());
        plan.gather(&mut archive, args.timeout).await?;
        Ok(Some(archive))
    })?;
    let Some(archive) = archive else { return Ok(()) };
    archive.finish()?.iter().for_each(|missing| eprintln!("warning: left out {}", inert(missing)));
    print(&format!("{}\n", path.display()))
}
