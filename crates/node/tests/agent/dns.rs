//! The DNS proxy.

use lateen_proto::istio::{NameInfo, NameTable};
use lateen_xds::{ResourceType, SINGLETON};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use crate::plane::{Plane, new_root};
use crate::workload::{Workload, eventually, in_pod};

fn query(name: &str) -> Vec<u8> {
    let labels = name.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    [b"id\x01\0\0\x01\0\0\0\0\0\0", &labels.collect::<Vec<_>>()[..], b"\0\0\x01\0\x01"].concat()
}

async fn read(stream: &mut TcpStream) -> Vec<u8> {
    let mut message = vec![0; stream.read_u16().await.unwrap().into()];
    stream.read_exact(&mut message).await.unwrap();
    message
}

async fn write(stream: &mut TcpStream, message: &[u8]) {
    stream.write_u16(message.len().try_into().unwrap()).await.unwrap();
    stream.write_all(message).await.unwrap();
}

/// The responses over UDP and over TCP.
async fn ask(name: &str) -> [Vec<u8>; 2] {
    let (socket, mut datagram) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), Vec::with_capacity(512));
    for message in [&b"junk"[..], &query(name)] {
        socket.send_to(message, "127.0.0.1:15053").await.unwrap();
    }
    socket.recv_buf(&mut datagram).await.unwrap();
    let mut stream = TcpStream::connect("[::1]:15053").await.unwrap();
    write(&mut stream, &query(name)).await;
    [datagram, read(&mut stream).await]
}

/// A name server that answers one query over each transport, with this code.
async fn serve_once(ip: &str, code: u8) {
    let (udp, tcp) = (UdpSocket::bind((ip, 53)).await.unwrap(), TcpListener::bind((ip, 53)).await.unwrap());
    let respond = move |query: &[u8]| [&query[..2], &[0x81, code], &query[4..]].concat();
    tokio::spawn(async move {
        let mut query = Vec::with_capacity(512);
        let (_, client) = udp.recv_buf_from(&mut query).await.unwrap();
        udp.send_to(&respond(&query), client).await.unwrap();
        let (mut stream, _) = tcp.accept().await.unwrap();
        let query = read(&mut stream).await;
        write(&mut stream, &respond(&query)).await;
    });
}

#[test]
fn the_meshs_names_are_answered_and_others_forwarded() {
    in_pod(async {
        let root = new_root();
        let plane = Plane::start(&root).await;
        let publish = |ip: &str| {
            let info = NameInfo { ips: vec![ip.into()], registry: "External".into(), ..Default::default() };
            let table = NameTable { table: [("db.test".into(), info)].into() };
            plane.publish(ResourceType::NameTable, SINGLETON, &table);
        };
        publish("240.240.0.1");
        let mut workload = Workload::new(&root, 0);
        workload.write("resolv.conf", "search shop.svc.cluster.local\nnameserver 127.0.0.2\nnameserver 127.0.0.3");
        workload.start(&["ISTIO_META_DNS_CAPTURE=true", "LATEEN_RESOLV_CONF=%/resolv.conf"]);
        workload.ready().await;
        let resolves = async |name, last| ask(name).await.iter().all(|answer| answer.ends_with(&[240, 240, 0, last]));
        assert!(resolves("DB.test", 1).await && resolves("db.test.shop.svc.cluster.local", 1).await);
        publish("240.240.0.2");
        eventually("the address changes", async || resolves("db.test", 2).await).await;

        let (server_failure, no_such_name, refused) = (2, 3, 5);
        let codes = async || ask("other.test").await.map(|response| response[3] & 0x0f);
        assert_eq!(codes().await, [server_failure; 2]);
        serve_once("127.0.0.2", refused).await;
        serve_once("127.0.0.3", no_such_name).await;
        assert_eq!(codes().await, [no_such_name; 2]);
    });
}
