//! The listening sockets. One is closed only when its listener goes, never because the listener changed.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, SocketAddr},
    os::unix::fs::FileTypeExt,
    sync::{Arc, Mutex},
    time::Duration,
};

use lateen_model::{Binding, Direction, Text};
use socket2::{SockRef, Socket, Type};
use tokio::{
    net::{TcpListener, TcpStream, UnixListener},
    sync::Semaphore,
    task::AbortHandle,
};

use crate::{
    Shared,
    config::Config,
    connection::{self, Caller},
    io::{Pipe, Place, system},
    lock,
};

/// The kernel lowers it to its own limit.
pub(crate) const BACKLOG: i32 = 65_535;
/// Accepting fails while the process is out of descriptors, and would at once fail again.
pub(crate) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Stands in for the addresses of a Unix socket's ends.
const NO_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(std::net::Ipv4Addr::UNSPECIFIED), 0);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    place: Place,
    /// The name of the listener's piece.
    owner: Text,
    /// Present for redirected connections: whether by TPROXY.
    capture: Option<bool>,
}

pub(crate) struct Sockets {
    bound: Mutex<BTreeMap<Wanted, Result<AbortHandle, String>>>,
    room: Arc<Semaphore>,
    /// Each open connection holds a clone.
    open: Arc<()>,
}

impl Sockets {
    pub(crate) fn new(max_connections: usize) -> Self {
        Self { bound: Mutex::default(), room: Arc::new(Semaphore::new(max_connections)), open: Arc::default() }
    }

    pub(crate) fn open_connections(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }

    pub(crate) fn has_failures(&self) -> bool {
        lock(&self.bound).values().any(Result::is_err)
    }

    /// A sidecar is useless without its capture ports. Any other port's failure is that port's alone.
    pub(crate) fn check(&self) -> Result<(), String> {
        let bound = lock(&self.bound);
        let mut essential = bound.iter().filter(|(wanted, _)| wanted.capture.is_some());
        essential.try_for_each(|(_, outcome)| outcome.as_ref().map(drop).map_err(String::clone))
    }

    pub(crate) fn reconcile(&self, shared: &Arc<Shared>, config: &Config) {
        if !config.is_complete() {
            return;
        }
        let mut bound = lock(&self.bound);
        let mut before = std::mem::take(&mut *bound);
        let _runtime = shared.workers.enter();
        for wanted in wanted(shared, config) {
            let outcome = match before.remove(&wanted) {
                Some(Ok(task)) => Ok(task),
                earlier => start(shared, &wanted).map_err(|error| {
                    let message = format!("cannot listen on {}: {error}", wanted.place);
                    if earlier.is_none() {
                        tracing::warn!("{message}");
                    }
                    message
                }),
            };
            bound.insert(wanted, outcome);
        }
        before.into_values().flatten().for_each(|task| task.abort());
    }
}

fn wanted(shared: &Shared, config: &Config) -> impl Iterator<Item = Wanted> {
    let gates = config.gates.iter().filter(|(_, gate)| gate.listener.binding != Binding::Virtual);
    gates.flat_map(|(owner, gate)| {
        let listener = &gate.listener;
        let capture = match listener.binding {
            Binding::Capture { transparent } => Some(transparent),
            _ => None,
        };
        let hbone = shared.options.hbone_port.filter(|_| capture.is_some() && listener.direction == Direction::Inbound);
        let ports = [(listener.port, capture)].into_iter().chain(hbone.map(|port| (port, None)));
        ports.flat_map(move |(port, capture)| {
            let alternates = listener.alternates.iter().map(move |ip| Place::Ip(SocketAddr::new(*ip, port)));
            let places = Place::new(&listener.address, port).into_iter().chain(alternates);
            places.map(move |place| Wanted { place, owner: owner.clone(), capture })
        })
    })
}

enum Listening {
    Tcp(TcpListener),
    Unix(UnixListener),
}

fn start(shared: &Arc<Shared>, wanted: &Wanted) -> io::Result<AbortHandle> {
    let address = wanted.place.to_system()?;
    let socket = Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    if let Place::Ip(address) = wanted.place {
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit it.
        socket.set_tcp_nodelay(true)?;
        // The pod may get the address later.
        socket.set_freebind_v4(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        if wanted.capture == Some(true) {
            system::make_transparent(&socket)?;
        }
    } else if let Some(path) =
        address.as_pathname().filter(|it| it.metadata().is_ok_and(|it| it.file_type().is_socket()))
    {
        std::fs::remove_file(path)?;
    }
    socket.bind(&address)?;
    socket.listen(BACKLOG)?;
    let listening = match wanted.place {
        Place::Ip(_) => Listening::Tcp(TcpListener::from_std(socket.into())?),
        Place::Unix(_) => Listening::Unix(UnixListener::from_std(socket.into())?),
    };
    Ok(tokio::spawn(accept(shared.clone(), listening, wanted.clone())).abort_handle())
}

async fn accept(shared: Arc<Shared>, listening: Listening, wanted: Wanted) {
    while let Ok(permit) = shared.sockets.room.clone().acquire_owned().await {
        let accepted = match &listening {
            Listening::Tcp(listener) => listener.accept().await.and_then(|(socket, source)| {
                let destination = destination(&socket, source, wanted.capture)?;
                Ok((Pipe::from(socket), source, destination))
            }),
            Listening::Unix(listener) => listener.accept().await.map(|(it, _)| (it.into(), NO_ADDRESS, NO_ADDRESS)),
        };
        match accepted {
            Ok((pipe, source, destination)) => {
                let caller = Caller::new(wanted.owner.clone(), source, destination);
                let (shared, held) = (shared.clone(), (permit, shared.sockets.open.clone()));
                tokio::spawn(async move {
                    connection::serve(shared, pipe, caller).await;
                    drop(held);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection on {}", wanted.place);
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// TPROXY leaves the address as it was dialled. REDIRECT changes it, and remembers the old one.
pub(crate) fn destination(socket: &TcpStream, source: SocketAddr, capture: Option<bool>) -> io::Result<SocketAddr> {
    let original = || {
        let socket = SockRef::from(socket);
        if source.is_ipv4() { socket.original_dst_v4() } else { socket.original_dst_v6() }.ok()?.as_socket()
    };
    capture.and_then(|_| original()).map_or_else(|| socket.local_addr(), Ok)
}
