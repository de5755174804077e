//! An HTTP server on the loopback address.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustls::ServerConfig;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub(crate) enum Reply {
    Body(String),
    Redirect(String),
    Failure,
    Silence,
}

pub(crate) struct Web {
    pub(crate) url: String,
    connections: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Web {
    pub(crate) async fn start(
        tls: Option<Arc<ServerConfig>>,
        reply: impl Fn(&str) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = if tls.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        let url = format!("{origin}:{}", listener.local_addr().unwrap().port());
        let (connections, mut task) = (Arc::<AtomicUsize>::default(), JoinSet::new());
        let count = connections.clone();
        task.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::SeqCst);
                // Clients hang up on purpose.
                let _ = match tls.clone().map(tokio_rustls::TlsAcceptor::from) {
                    Some(tls) => async { answer(tls.accept(socket).await?, &reply).await }.await,
                    None => answer(socket, &reply).await,
                };
            }
        });
        Self { url, connections, _task: task }
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

async fn answer(socket: impl AsyncRead + AsyncWrite + Unpin, reply: &impl Fn(&str) -> Reply) -> std::io::Result<()> {
    let (mut socket, mut head) = (BufReader::new(socket), String::new());
    while socket.read_line(&mut head).await? > 2 {}
    let (status, body) = match reply(head.split(' ').nth(1).unwrap_or_default()) {
        Reply::Body(body) => ("200 OK".into(), body),
        Reply::Redirect(to) => (format!("302 Found\r\nlocation: {to}"), String::new()),
        Reply::Failure => ("503 Service Unavailable".into(), String::new()),
        Reply::Silence => return socket.read_line(&mut head).await.map(drop),
    };
    socket.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    socket.shutdown().await
}
