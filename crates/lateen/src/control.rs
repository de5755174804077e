//! `lateen control`

use std::process::ExitCode;

pub(crate) use lateen_control::Args;
use lateen_control::ControlPlane;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

#[tokio::main]
pub(crate) async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let filter = EnvFilter::try_from_env("LATEEN_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    let colour = std::io::IsTerminal::is_terminal(&std::io::stderr());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .with_target(false)
        .init();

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
