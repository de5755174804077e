//! `lateen control`

use std::process::ExitCode;

pub(crate) use lateen_control::Args;
use lateen_control::ControlPlane;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt};

#[tokio::main]
pub(crate) async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let colour = std::io::IsTerminal::is_terminal(&std::io::stderr());
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(colour).with_target(false);
    tracing_subscriber::registry().with(lateen_control::log_filter(LevelFilter::INFO)).with(log).init();

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stopped = std::pin::pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    // Starting waits for an API server that is down.
    let started = tokio::select! {
        started = ControlPlane::start(args) => started,
        () = &mut stopped => return Ok(ExitCode::SUCCESS),
    };
    let plane = match started.map_err(anyhow::Error::downcast::<lateen_files::Error>) {
        Ok(plane) => plane,
        Err(Ok(reports)) => {
            eprintln!("{reports}");
            return Ok(ExitCode::FAILURE);
        }
        Err(Err(error)) => return Err(error),
    };
    plane.run_until(stopped).await.map(|()| ExitCode::SUCCESS)
}
