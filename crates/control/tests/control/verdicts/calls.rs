//! Random calls, put to the model and to Envoy.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::{IpAddr, SocketAddr, TcpStream},
};

use fastrand::Rng;
use lateen_model::{
    PathNormalization, Text,
    access::{Access, Attempt, Request},
};
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};
use tokio_rustls::rustls::{ClientConnection, StreamOwned};

use super::{
    HTTP_PORT, TCP_PORT,
    credentials::{Credentials, SERVER_NAMES},
    policies::ISSUERS,
};
use crate::support::PATIENCE;

const PEERS: &[&str] = &[
    "spiffe://cluster.local/ns/one/sa/web",
    "spiffe://old.example/ns/one/sa/web",
    "spiffe://cluster.local/ns/two/sa/db",
    "spiffe://cluster.local/ns/a.b/sa/web",
    "spiffe://cluster.local/ns/axb/sa/web",
    "spiffe://other.example/cell/x/ns/two/role/y/sa/db",
    "spiffe://cluster.local/ns/ns/sa/one",
    "https://client.test/ns/one/sa/web",
];
const HOSTS: &[&str] =
    &["www.test", "WWW.Test", "www.test:8443", "www.test.", "www.test.:1", "api.test", "www.test.example"];
const PATHS: &[&str] = &[
    "/",
    "/a",
    "/a/",
    "/a/b",
    "/a/b?x=/c.png",
    "/a/b/c.png",
    "/c.png",
    "//a",
    "/a//b",
    "/x/../a",
    "/%61/b",
    "/a%2fb",
    "/a%5Cb",
    "/a\\b",
    "/a/./b",
    "/a/b/..",
    "/a/%2e%2e/a",
    "/axb/c",
    "/a.b/c",
    "/A",
    "/x%2f..%2fa",
];
const ROLES: &[&[&str]] =
    &[&[], &[], &["admin"], &["user"], &["user", "admin"], &["admin", "user"], &[" admin "], &[""]];

#[derive(Debug)]
pub(super) struct Call {
    peer: Option<&'static str>,
    source: IpAddr,
    pub(super) destination: SocketAddr,
    server_name: &'static str,
    forwarded_for: Option<IpAddr>,
    method: &'static str,
    host: &'static str,
    path: &'static str,
    roles: &'static [&'static str],
    claims: Option<Value>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    *random.choice(choices).unwrap()
}

impl Call {
    pub(super) fn random(random: &mut Rng) -> Self {
        let port = pick(random, &[HTTP_PORT, HTTP_PORT, HTTP_PORT, TCP_PORT]);
        let claims = json!({
            "iss": pick(random, &ISSUERS),
            "sub": pick(random, &["kim", "tenant/kim", "a/b", "lee"]),
            "aud": random.choice([json!("shop"), json!(["bank", "shop"]), json!("other")]),
            "azp": pick(random, &["app", "other"]),
            "groups": random.choice([json!(["staff", "devops"]), json!("staff"), json!([]), json!(7)]),
            "org": {"unit": pick(random, &["sales", "legal"])},
            "scope": pick(random, &["read write", "read", "readwrite"]),
        });
        Self {
            peer: (random.u8(..5) > 0).then(|| pick(random, PEERS)),
            source: [127, 0, 0, pick(random, &[1, 2, 5])].into(),
            destination: ([127, 0, 0, pick(random, &[1, 9])], port).into(),
            server_name: pick(random, &SERVER_NAMES),
            forwarded_for: (port == HTTP_PORT && random.bool()).then(|| [192, 0, 2, pick(random, &[7, 8])].into()),
            method: pick(random, &["GET", "POST", "PUT"]),
            host: pick(random, HOSTS),
            path: pick(random, PATHS),
            roles: pick(random, ROLES),
            claims: (random.u8(..3) > 0).then_some(claims),
        }
    }

    pub(super) fn evaluate(&self, access: &Access, normalization: PathNormalization) -> bool {
        let roles = self.roles.iter().map(|role| ("x-role", role.trim()));
        let headers: Vec<_> = [(":method", self.method), (":authority", self.host)].into_iter().chain(roles).collect();
        let (path, mut claims) = (normalization.apply(self.path), BTreeMap::new());
        self.claims.iter().for_each(|token| flatten(token, &[], &mut claims));
        let attempt = Attempt {
            peer: self.peer,
            source: self.source,
            remote: self.forwarded_for.unwrap_or(self.source),
            destination: self.destination,
            server_name: self.server_name,
            request: (self.destination.port() == HTTP_PORT).then_some(Request {
                path: &path,
                headers: &headers,
                claims: &claims,
            }),
        };
        access.verdict(&attempt).is_allowed()
    }

    /// Whether Envoy lets it through.
    pub(super) fn send(&self, credentials: &Credentials) -> bool {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::new(self.source, 0).into()).unwrap();
        socket.connect(&self.destination.into()).unwrap();
        let socket = TcpStream::from(socket);
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let tls = ClientConnection::new(credentials.client(self.peer), self.server_name.try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(tls, socket);
        if self.destination.port() == TCP_PORT {
            let mut greeting = [0; 5];
            return stream.write_all(b"hi").and_then(|()| stream.read_exact(&mut greeting)).is_ok();
        }
        let mut request =
            format!("{} {} HTTP/1.1\r\nhost: {}\r\ncontent-length: 0\r\n", self.method, self.path, self.host);
        request.extend(self.roles.iter().map(|role| format!("x-role: {role}\r\n")));
        request.extend(self.forwarded_for.map(|ip| format!("x-forwarded-for: {ip}\r\n")));
        request.extend(
            self.claims.as_ref().map(|claims| format!("authorization: Bearer {}\r\n", credentials.token(claims))),
        );
        stream.write_all(format!("{request}\r\n").as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        match &status {
            b"HTTP/1.1 200" => true,
            b"HTTP/1.1 403" => false,
            other => panic!("{} for {self:?}", String::from_utf8_lossy(other)),
        }
    }
}

fn flatten(value: &Value, path: &[Text], claims: &mut BTreeMap<Vec<Text>, Vec<Text>>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| flatten(field, &[path, &[name.into()]].concat(), claims))
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(item, path, claims)),
        Value::String(words) if path == ["scope"] => {
            claims.entry(path.into()).or_default().extend(words.split(' ').map(Text::from))
        }
        Value::String(text) => claims.entry(path.into()).or_default().push(text.into()),
        _ => {}
    }
}
