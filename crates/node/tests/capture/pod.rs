//! A pod, which is the test's own namespace, and a peer across a virtual cable.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use lateen_node::capture::{Namespace, Options};
use rustix::net::{self, AddressFamily, SocketType, sockopt};
use rustix::process::{Gid, Uid};
use rustix::thread::{move_into_link_name_space, set_thread_gid, set_thread_uid};

use crate::isolation::{isolated, shell};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Peer(Child);

/// The pod is 10.0.0.1 and fd00::1; the peer is 10.0.0.2, 10.0.0.3 and fd00::2. Each server answers with its name.
pub(crate) fn with_pod(test: impl FnOnce(&Peer)) {
    isolated(|| {
        let mut holder = Command::new("unshare");
        holder.args(["--net", "sh", "-c", "echo; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut peer = Peer(holder.spawn().unwrap());
        BufReader::new(peer.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let plug = |host: u8| {
            shell(&format!(
                "echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad; ip link set lo up; ip link set eth0 up
                 ip address add 10.0.0.{host}/24 dev eth0; ip address add fd00::{host}/64 dev eth0 nodad"
            ))
        };
        shell(&format!("ip link add eth0 type veth peer name eth0 netns {}", peer.0.id()));
        plug(1);
        peer.run(|| {
            plug(2);
            shell("ip address add 10.0.0.3/24 dev eth0");
            [53, 80, 81].into_iter().for_each(|port| serve(port, "peer"));
            serve_udp("10.0.0.2:53", "peer");
            serve_udp("10.0.0.3:53", "peer");
        });
        for (port, name) in [(80, "app"), (81, "app"), (15001, "out"), (15006, "in"), (15008, "hbone"), (15053, "dns")]
        {
            serve(port, name);
        }
        serve_udp("127.0.0.1:15053", "dns");
        test(&peer);
    });
}

impl Peer {
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let namespace = File::open(format!("/proc/{}/ns/net", self.0.id())).unwrap();
        on_thread(|| {
            move_into_link_name_space(namespace.as_fd(), None).unwrap();
            work()
        })
    }
}

pub(crate) fn as_user<T: Send>(user: u32, group: u32, work: impl FnOnce() -> T + Send) -> T {
    on_thread(|| {
        set_thread_gid(Gid::from_raw(group)).unwrap();
        set_thread_uid(Uid::from_raw(user)).unwrap();
        work()
    })
}

fn on_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

pub(crate) fn install(options: &Options) {
    Namespace::default().install(options).unwrap();
}

/// A socket that may take a foreign address, as a proxy's does under TPROXY.
pub(crate) fn transparent_socket(address: SocketAddr) -> OwnedFd {
    let socket = socket(address);
    socket2::SockRef::from(&socket).set_ip_transparent_v4(true).unwrap();
    socket
}

fn socket(address: SocketAddr) -> OwnedFd {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = net::socket(family, SocketType::STREAM, None).unwrap();
    sockopt::set_socket_reuseaddr(&socket, true).unwrap();
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(PATIENCE)).unwrap();
    socket
}

fn serve(port: u16, name: &'static str) {
    let address = SocketAddr::from(([0; 8], port));
    let socket = transparent_socket(address);
    net::bind(&socket, &address).unwrap();
    net::listen(&socket, 16).unwrap();
    thread::spawn(move || {
        for mut connection in TcpListener::from(socket).incoming().flatten() {
            writeln!(connection, "{name}").unwrap();
            // A reset leaves the entry that the kernel is slowest to give up.
            let _ = connection.peek(&mut [0]);
            sockopt::set_socket_linger(&connection, Some(Duration::ZERO)).unwrap();
        }
    });
}

fn serve_udp(address: &str, name: &'static str) {
    let socket = UdpSocket::bind(address).unwrap();
    thread::spawn(move || {
        while let Ok((_, client)) = socket.recv_from(&mut [0; 8]) {
            socket.send_to(name.as_bytes(), client).unwrap();
        }
    });
}

/// Who answers a connection.
pub(crate) fn reach(to: &str) -> String {
    converse(socket(to.parse().unwrap()), to)
}

pub(crate) fn reach_from(from: &str, to: &str) -> String {
    let from: SocketAddr = from.parse().unwrap();
    let socket = socket(from);
    net::bind(&socket, &from).unwrap();
    converse(socket, to)
}

pub(crate) fn reach_marked(mark: u32, to: &str) -> String {
    let socket = socket(to.parse().unwrap());
    socket2::SockRef::from(&socket).set_mark(mark).unwrap();
    converse(socket, to)
}

pub(crate) fn converse(socket: OwnedFd, to: &str) -> String {
    net::connect(&socket, &to.parse::<SocketAddr>().unwrap()).unwrap();
    let connection = TcpStream::from(socket);
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut name = String::new();
    BufReader::new(&connection).read_line(&mut name).unwrap();
    (&connection).write_all(b".").unwrap();
    assert!(connection.peek(&mut [0]).is_err(), "the server ends with a reset");
    name.trim().into()
}

/// Who answers a datagram. They all leave from one port, so that their entries would collide.
pub(crate) fn query(to: &str) -> String {
    let socket = UdpSocket::bind("10.0.0.1:4000").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.connect(to).unwrap();
    socket.send(b"?").unwrap();
    let mut name = [0; 8];
    let size = socket.recv(&mut name).unwrap();
    String::from_utf8_lossy(&name[..size]).into()
}
