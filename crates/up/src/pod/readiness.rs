//! Finding out whether a pod can take traffic.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};
use std::{fs, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::process::Process;
use super::{Event, Instance, State};
use crate::console::say;
use crate::system::Sandbox;

const STATUS_PORT: u16 = 15021;
const INTERVAL: Duration = Duration::from_millis(100);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// After this long, the user is told what a pod waits for.
const PATIENCE: Duration = Duration::from_secs(10);
/// A socket's state in `/proc/net/tcp`.
const LISTENING: &str = "0A";

/// Reports each change of state, for ever. A pod that is ready stays so until one of its programs ends.
pub(super) async fn follow(
    pod: &Instance,
    sandbox: &Sandbox,
    [proxy, application]: [&Process<'_>; 2],
    has_network: &watch::Sender<bool>,
) {
    let (init, mut reported) = (sandbox.pid(), State::Starting);
    let mut changes = [proxy, application].map(|process| process.is_running.subscribe());
    let mut complain_at = Some(Instant::now() + PATIENCE);
    loop {
        let [has_proxy, has_application] = changes.each_mut().map(|is_running| *is_running.borrow_and_update());
        let is_connected = pod.blueprint.proxy.is_none() || has_proxy && is_proxy_ready(pod.address).await;
        let port = pod.blueprint.application.as_ref().and_then(|application| application.ports.first());
        let (state, obstacle) = match port {
            _ if !is_connected => (State::Starting, "its proxy has no configuration yet".into()),
            _ if !has_application && pod.blueprint.application.is_some() => {
                (State::Running { init }, "its application is not running".into())
            }
            Some(&port) if !listens(init, pod.address, port) => {
                (State::Running { init }, format!("its application does not listen on 0.0.0.0:{port}"))
            }
            _ => (State::Ready { init }, String::new()),
        };
        has_network.send_replace(is_connected);
        if std::mem::replace(&mut reported, state) != state {
            pod.report(Event::Became(state));
        }
        if state.is_ready() {
            let is_demo = pod.blueprint.application.as_ref().is_some_and(|it| it.command.is_none());
            let note = if is_demo { ", with the demo application" } else { "" };
            say(format_args!("{} is ready at {}{note}", pod.name, pod.address));
            let [proxy, application] = &mut changes;
            tokio::select! {
                _ = proxy.changed() => {}
                _ = application.changed() => {}
            }
            complain_at = Some(Instant::now() + PATIENCE);
        } else {
            if complain_at.take_if(|time| *time <= Instant::now()).is_some() {
                say(format_args!("warning: {} is not ready: {obstacle}", pod.name));
            }
            sleep(INTERVAL).await;
        }
    }
}

async fn is_proxy_ready(address: Ipv4Addr) -> bool {
    const OK: &[u8; 12] = b"HTTP/1.1 200";
    let ask = async {
        let (mut proxy, mut answer) = (TcpStream::connect((address, STATUS_PORT)).await?, [0; OK.len()]);
        proxy.write_all(b"GET /healthz/ready HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").await?;
        proxy.read_exact(&mut answer).await?;
        io::Result::Ok(answer == *OK)
    };
    matches!(timeout(PROBE_TIMEOUT, ask).await, Ok(Ok(true)))
}

/// By the kernel's tables, since the sidecar would accept a connection whether or not the application does.
fn listens(init: u32, address: Ipv4Addr, port: u16) -> bool {
    let table = |name| fs::read_to_string(format!("/proc/{init}/net/{name}")).unwrap_or_default();
    ["tcp", "tcp6"].into_iter().any(|name| has_listener(&table(name), address, port))
}

fn has_listener(table: &str, address: Ipv4Addr, port: u16) -> bool {
    let (own, port) = (format!("{:08X}", u32::from_ne_bytes(address.octets())), format!(":{port:04X}"));
    table.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => {
            local.strip_suffix(&port).is_some_and(|ip| ip.ends_with(&own) || ip.bytes().all(|digit| digit == b'0'))
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listener_that_others_can_reach_counts() {
        let (pod, other) = (Ipv4Addr::new(127, 0, 0, 2), Ipv4Addr::new(127, 0, 0, 3));
        let listener = std::net::TcpListener::bind((pod, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        assert!(listens(std::process::id(), pod, port));
        assert!(!listens(std::process::id(), other, port));
        assert!(has_listener("0: 00000000:0050 00000000:0000 0A 0", pod, 80));
        assert!(!has_listener("0: 00000000:0050 00000000:0000 01 0", pod, 80));
    }
}
