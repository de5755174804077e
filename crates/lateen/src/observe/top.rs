//! `lateen top`

use std::{
    io::{IsTerminal, stdout},
    time::Duration,
};

use anyhow::Result;
use lateen_console::traffic::{Edge, Failure, Traffic};

use super::{inert, place::ControlArgs};
use crate::terminal::{print, table};

const REFRESH: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const HEADINGS: [&str; 8] = ["FROM", "TO", "RATE", "ERRORS", "P50", "P99", "MTLS", "FAILURES"];

#[derive(clap::Args)]
#[group(id = "top")]
pub(crate) struct Args {
    /// Only calls from or to this namespace
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Print one table and end, as it does when the output is not a terminal
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    control: ControlArgs,
}

pub(super) async fn run(args: &Args) -> Result<()> {
    let mesh = args.control.connect().await?;
    let mut traffic = Ok(mesh.traffic().await?);
    if args.once || !stdout().is_terminal() {
        return print(&screen(&traffic?, args.namespace.as_deref()));
    }
    loop {
        let text =
            traffic.map_or_else(|error| inert(&format!("{error:#}")), |it| screen(&it, args.namespace.as_deref()));
        let height =
            rustix::termios::tcgetwinsize(stdout()).ok().map(|size| usize::from(size.ws_row)).filter(|rows| *rows > 1);
        let lines: String = text.split_inclusive('\n').take(height.map_or(usize::MAX, |rows| rows - 1)).collect();
        print(&format!("{CLEAR_SCREEN}{lines}"))?;
        tokio::time::sleep(REFRESH).await;
        traffic = mesh.traffic().await;
    }
}

/// Those with the most errors come first, and then the busiest.
fn screen(traffic: &Traffic, namespace: Option<&str>) -> String {
    let mut edges = traffic.edges();
    edges.retain(|it| namespace.is_none_or(|wanted| it.source.namespace == wanted || it.service.namespace == wanted));
    edges.sort_by(|a, b| (b.errors * b.rate).total_cmp(&(a.errors * a.rate)).then(b.rate.total_cmp(&a.rate)));
    let unread =
        if traffic.unread > 0 { format!(", {} of which did not answer", traffic.unread) } else { String::new() };
    format!("{} proxies{unread}\n\n{}", traffic.proxies, table(HEADINGS, edges.iter().map(row)))
}

fn row(edge: &Edge) -> [String; 8] {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let time = |milliseconds: Option<f64>| milliseconds.map_or("-".into(), |it| format!("{it:.1} ms"));
    let failure = |Failure { outcome, .. }: &Failure| {
        let parts = [
            outcome.status.map(|it| it.to_string()),
            outcome.grpc_status.map(|it| format!("grpc-{it}")),
            Some(outcome.flags.clone()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ").trim_end().to_owned()
    };
    let cells = [
        edge.source.to_string(),
        edge.service.to_string(),
        format!("{:.1} {}/s", edge.rate, if edge.is_tcp { "conn" } else { "req" }),
        format!("{:.1}%", edge.errors * 100.0),
        time(edge.p50),
        time(edge.p99),
        edge.mutual_tls.map_or("-".into(), percent),
        edge.failures.iter().take(3).map(failure).collect::<Vec<_>>().join(", "),
    ];
    cells.map(|cell| inert(&cell))
}
