//! `lateen waypoint`

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lateen_kube::{Cluster, Waypoint};

use crate::cluster::ClusterArgs;
use crate::terminal::{print, table};

const POLL_PERIOD: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a waypoint, or change one
    Apply {
        #[command(flatten)]
        wanted: Wanted,
        /// Also have the namespace's services use it
        #[arg(long)]
        enroll_namespace: bool,
        /// Even if they use another
        #[arg(long, requires = "enroll_namespace")]
        overwrite: bool,
        /// Wait until it is ready, before anything is sent to it
        #[arg(long, short)]
        wait: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Remove waypoints
    Delete {
        /// Their names
        #[arg(value_name = "NAME", required_unless_present = "all")]
        names: Vec<String>,
        /// All in the namespace
        #[arg(long, conflicts_with = "names")]
        all: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Print a waypoint's manifest, without applying it
    Generate(Wanted),
    /// List waypoints
    List(Listed),
    /// Wait until waypoints are ready, and fail if one is not
    Status {
        #[command(flatten)]
        listed: Listed,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(clap::Args)]
pub(crate) struct Place {
    /// The namespace [default: the context's]
    #[arg(long, short, value_name = "NAME", value_parser = name)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
pub(crate) struct Wanted {
    /// The waypoint's name
    #[arg(long, default_value = "waypoint", value_parser = name)]
    name: String,
    /// What may use it [default: service]
    #[arg(long = "for", value_name = "TYPE", value_parser = ["service", "workload", "all", "none"])]
    traffic: Option<String>,
    /// The revision or tag that runs it [default: the namespace's]
    #[arg(long, short, value_name = "NAME", value_parser = name)]
    revision: Option<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub(crate) struct Listed {
    /// In every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub(crate) struct Patience {
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = lateen_ca::parse_duration)]
    waypoint_timeout: Duration,
}

/// It is also a Service's name, and part of a URL.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    let fits = is_plain && (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    fits.then(|| text.into()).ok_or("expected up to 63 lower-case letters, digits and inner `-`")
}

impl Place {
    async fn connect(&self) -> Result<(Cluster, String)> {
        let cluster = self.cluster.connect().await?;
        let namespace = self.namespace.clone().unwrap_or(cluster.client().default_namespace().into());
        Ok((cluster, namespace))
    }
}

impl Wanted {
    fn waypoint(self, namespace: String) -> Waypoint {
        Waypoint { namespace, name: self.name, revision: self.revision, traffic: self.traffic }
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Apply { wanted, enroll_namespace, overwrite, wait, patience } => {
            let (cluster, namespace) = wanted.place.connect().await?;
            let waypoint = wanted.waypoint(namespace);
            apply(&cluster, &waypoint, enroll_namespace, overwrite, wait.then_some(patience.waypoint_timeout)).await
        }
        Command::Delete { names, all, place } => {
            let (cluster, namespace) = place.connect().await?;
            let found: Vec<_> = cluster.waypoints(Some(&namespace)).await?.into_iter().map(|(it, _)| it).collect();
            for name in &names {
                ensure!(found.iter().any(|it| it.name == *name), "there is no waypoint `{name}` in `{namespace}`");
            }
            for waypoint in found.iter().filter(|it| all || names.contains(&it.name)) {
                cluster.delete_waypoint(waypoint).await?;
                print(&format!("Removed the waypoint {namespace}/{}\n", waypoint.name))?;
            }
            Ok(())
        }
        Command::Generate(wanted) => {
            let namespace = wanted.place.namespace.clone();
            let mut manifest = wanted.waypoint(namespace.unwrap_or_default()).manifest();
            let is_given = |value: &serde_json::Value| value != "" && *value != serde_json::json!({});
            manifest["metadata"].as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| is_given(it)));
            print(&serde_saphyr::to_string(&manifest)?)
        }
        Command::List(listed) => list(&listed, Duration::ZERO).await.map(drop),
        Command::Status { listed, patience } => {
            ensure!(list(&listed, patience.waypoint_timeout).await?, "not every waypoint is ready");
            Ok(())
        }
    }
}

async fn apply(
    cluster: &Cluster,
    waypoint: &Waypoint,
    enrols: bool,
    overwrites: bool,
    wait: Option<Duration>,
) -> Result<()> {
    let Waypoint { namespace, name, .. } = waypoint;
    if enrols
        && !overwrites
        && let Some(other) = cluster.waypoint_of(namespace).await?
    {
        ensure!(other == *name, "the namespace `{namespace}` uses the waypoint `{other}`; to move it, add --overwrite");
    }
    cluster.apply_waypoint(waypoint).await?;
    print(&format!("Applied the waypoint {namespace}/{name}\n"))?;
    if let Some(patience) = wait {
        let mut found = settled(cluster, Some(namespace), Some(name), patience).await?;
        let (_, obstacle) = found.pop().context("it has been deleted")?;
        ensure!(obstacle.is_none(), "it is not ready: {}", obstacle.unwrap_or_default());
    }
    if enrols {
        cluster.use_waypoint(waypoint).await?;
        print(&format!("The services of `{namespace}` now use it\n"))?;
    }
    Ok(())
}

/// Says whether all are ready.
async fn list(listed: &Listed, patience: Duration) -> Result<bool> {
    let (cluster, namespace) = listed.place.connect().await?;
    let found = settled(&cluster, (!listed.all_namespaces).then_some(&namespace), None, patience).await?;
    let rows = found.iter().map(|(it, obstacle)| {
        let (traffic, state) = (it.traffic.as_deref().unwrap_or("service"), obstacle.as_deref().unwrap_or("ready"));
        [&it.namespace, &it.name, it.revision(), traffic, state].map(String::from)
    });
    print(&table(["NAMESPACE", "NAME", "REVISION", "FOR", "STATUS"], rows))?;
    Ok(found.iter().all(|(_, obstacle)| obstacle.is_none()))
}

/// The waypoints once they are all ready, or as they are after that long.
async fn settled(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
    patience: Duration,
) -> Result<Vec<(Waypoint, Option<String>)>> {
    let start = Instant::now();
    loop {
        let mut found = cluster.waypoints(namespace).await?;
        found.retain(|(waypoint, _)| name.is_none_or(|name| waypoint.name == name));
        if found.iter().all(|(_, obstacle)| obstacle.is_none()) || start.elapsed() >= patience {
            return Ok(found);
        }
        tokio::time::sleep(POLL_PERIOD).await;
    }
}
