//! Callers and applications. They parse as little as they can, so that a test sees what was on the wire.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

pub(crate) const GET: &str = "GET / HTTP/1.1\r\nhost: app\r\n\r\n";
pub(crate) const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";
pub(crate) const UPGRADE: &str = "GET / HTTP/1.1\r\nhost: app\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n";
pub(crate) const SWITCH: &str = "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n";
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn eventually<T>(look: impl FnMut() -> Option<T>) -> T {
    within_patience(look).unwrap()
}

pub(crate) fn within_patience<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let mut tries = (0..2000).filter_map(|_| {
        look().or_else(|| {
            thread::sleep(PATIENCE / 2000);
            None
        })
    });
    tries.next()
}

pub(crate) fn status(message: &str) -> u16 {
    message.split(' ').nth(1).and_then(|code| code.parse().ok()).unwrap_or(0)
}

pub(crate) fn header<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let lines = message.lines().take_while(|line| !line.is_empty());
    lines
        .filter_map(|line| line.split_once(": "))
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

pub(crate) struct Wire(pub(crate) BufReader<TcpStream>);

impl Wire {
    fn new(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket))
    }

    pub(crate) fn to(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    /// Says whether the peer took it.
    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.0.get_mut().write_all(bytes.as_ref()).is_ok()
    }

    pub(crate) fn ask(&mut self, request: impl AsRef<[u8]>) -> String {
        self.send(request);
        self.message().unwrap_or_default()
    }

    pub(crate) fn take(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        match self.0.read_exact(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("the peer neither spoke nor closed"),
            outcome => outcome.ok().map(|()| bytes),
        }
    }

    fn line(&mut self) -> Option<String> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).ok()?;
        line.ends_with(b"\n").then(|| String::from_utf8_lossy(&line).into())
    }

    pub(crate) fn head(&mut self) -> Option<String> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line()?;
        }
        Some(head)
    }

    /// A head and its body, with chunks joined. `None` if the connection ends first.
    pub(crate) fn message(&mut self) -> Option<String> {
        let head = self.head()?;
        let mut body = self.take(header(&head, "content-length").map_or(0, |length| length.parse().unwrap()))?;
        while header(&head, "transfer-encoding").is_some() {
            let size = usize::from_str_radix(self.line()?.trim(), 16).unwrap();
            body.extend(&self.take(size + 2)?[..size]);
            if size == 0 {
                break;
            }
        }
        Some(head + &String::from_utf8_lossy(&body))
    }

    pub(crate) fn is_closed(&mut self) -> bool {
        self.take(1).is_none()
    }

    pub(crate) fn echo(mut self) {
        let mut back = self.0.get_ref().try_clone().unwrap();
        let _ = std::io::copy(&mut self.0, &mut back);
    }

    /// Repeats `bytes` until the peer stops taking them or `limit` is reached, and says how much it took.
    pub(crate) fn flood(&mut self, bytes: &[u8], limit: usize) -> usize {
        let batch = bytes.repeat((64 << 10) / bytes.len() + 1);
        self.0.get_ref().set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        (0..limit / batch.len()).take_while(|_| self.send(&batch)).count() * batch.len()
    }
}

pub(crate) struct App {
    pub(crate) address: SocketAddr,
    heard: Heard,
}

#[derive(Clone, Default)]
pub(crate) struct Heard(Arc<Mutex<Vec<String>>>);

impl Heard {
    pub(crate) fn note(&self, message: impl Into<String>) {
        self.0.lock().unwrap().push(message.into());
    }
}

impl App {
    pub(crate) fn new(serve: impl Fn(Wire, &Heard) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (app, serve) = (Self { address: listener.local_addr().unwrap(), heard: Heard::default() }, Arc::new(serve));
        let heard = app.heard.clone();
        thread::spawn(move || {
            for socket in listener.incoming() {
                let (serve, heard) = (serve.clone(), heard.clone());
                thread::spawn(move || serve(Wire::new(socket.unwrap()), &heard));
            }
        });
        app
    }

    /// It notes each whole request. One to WebSocket is accepted, and echoed from then on.
    pub(crate) fn answering(response: &'static str) -> Self {
        Self::new(move |mut wire, heard| {
            while let Some(request) = wire.message() {
                heard.note(&request);
                if response == OK && header(&request, "upgrade").is_some() {
                    wire.send(SWITCH);
                    return wire.echo();
                }
                wire.send(response);
            }
        })
    }

    pub(crate) fn ok() -> Self {
        Self::answering(OK)
    }

    pub(crate) fn heard(&self) -> Vec<String> {
        self.heard.0.lock().unwrap().clone()
    }
}
