//! `lateen tap`

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use lateen_model::Direction;
use lateen_node::agent::tap::Line;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::mpsc,
};

use super::{
    block_on, inert,
    place::{Place, PlaceArgs},
};
use crate::terminal::print;

const ADMIN_PORT: u16 = 15000;
const MAX_PODS: usize = 16;

#[derive(clap::Args)]
#[group(id = "tap")]
pub(crate) struct Args {
    /// A workload, such as a Deployment, or one of its pods
    workload: String,
    /// Its namespace [default: under `lateen up`, the one that has it; in a cluster, `default`]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Only requests that failed, or were refused
    #[arg(long)]
    failed: bool,
    /// Only requests whose path starts with this
    #[arg(long, value_name = "PREFIX", default_value = "")]
    path: String,
    /// End after this many
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// A line of JSON for each request, with its headers
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (sender, lines) = mpsc::channel(1);
    if let Place::Up { mesh, .. } = args.place.place()? {
        lateen_up::join_pod(&mesh, args.namespace.as_deref(), &args.workload)?;
        let read =
            async { read(TcpStream::connect((Ipv4Addr::LOCALHOST, ADMIN_PORT)).await?, &args.workload, sender).await };
        return block_on(show(args, read, lines));
    }
    let read = async {
        let (cluster, namespace) =
            (args.place.cluster.connect().await?, args.namespace.as_deref().unwrap_or("default"));
        let pods = cluster.pods_of(namespace, &args.workload).await?;
        if pods.len() > MAX_PODS {
            eprintln!("warning: only {MAX_PODS} of its {} pods are tapped", pods.len());
        }
        let tap =
            async |pod: &String| read(cluster.forward(namespace, pod, ADMIN_PORT).await?, pod, sender.clone()).await;
        try_join_all(pods.iter().take(MAX_PODS).map(tap)).await.map(drop)
    };
    block_on(show(args, read, lines))
}

async fn read(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    pod: &str,
    lines: mpsc::Sender<Line>,
) -> Result<()> {
    let body = lateen_web::open(socket, "/tap").await;
    let mut body = body.with_context(|| format!("cannot tap `{pod}`; only the native proxy has a tap"))?;
    eprintln!("Listening to {pod}");
    let mut unread = Vec::new();
    while let Some(Ok(frame)) = body.frame().await {
        unread.extend(frame.into_data().unwrap_or_default());
        let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        for line in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter() {
            lines.send(line.context("cannot read the tap; is the proxy this version?")?).await?;
        }
        unread.drain(..whole);
    }
    eprintln!("{pod} has stopped");
    Ok(())
}

async fn show(args: &Args, read: impl Future<Output = Result<()>>, mut lines: mpsc::Receiver<Line>) -> Result<()> {
    let write = async {
        let mut left = args.count.unwrap_or(usize::MAX);
        while left > 0
            && let Some(line) = lines.recv().await
        {
            if line.missed > 0 {
                eprintln!("warning: {} requests were missed, since they came faster than they were shown", line.missed);
            }
            let has_failed = !(100..400).contains(&line.status) || line.grpc_status.is_some_and(|status| status != 0);
            if line.path.starts_with(&args.path) && (has_failed || !args.failed) {
                print(&format!("{}\n", if args.json { serde_json::to_string(&line)? } else { inert(&words(&line)) }))?;
                left -= 1;
            }
        }
        Ok(())
    };
    tokio::select! {
        biased;
        outcome = write => outcome,
        outcome = read => outcome,
    }
}

fn words(line: &Line) -> String {
    let Line { method, authority, path, status, duration_ms, .. } = line;
    let named =
        line.peer.as_ref().filter(|peer| !peer.name.is_empty()).map(|peer| format!("{}/{}", peer.namespace, peer.name));
    let peer = named.or(line.peer_address.clone()).unwrap_or("nobody".into());
    let (time, way) = (
        line.time.split_once('T').map_or(&*line.time, |(_, time)| time),
        if line.direction == Direction::Inbound { "from" } else { "to" },
    );
    let notes = [
        line.grpc_status.map(|status| format!("grpc-{status}")),
        Some(format!("{duration_ms:.1}ms")),
        line.mutual_tls.then(|| "mTLS".into()),
        Some(line.flags.clone()).filter(|flags| flags != "-"),
        line.reason.as_ref().map(ToString::to_string),
    ];
    let origins = line.decided_by.iter().filter(|_| line.reason.is_some()).map(|origin| format!("({origin})"));
    let notes: Vec<_> = notes.into_iter().flatten().chain(origins).collect();
    format!("{time} {way} {peer} {method} {authority}{path} {status} {}", notes.join(" "))
}
