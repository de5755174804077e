//! A call to be explained, as it is written and as it is read.

use std::{collections::BTreeMap, net::IpAddr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use lateen_api::{JsonMap, Text};
use lateen_model::TlsVersion;

use crate::Error;

/// What a token that is made from claims has for a signature.
pub(crate) const PRESUMED_SIGNATURE: &str = "cHJlc3VtZWQ";

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// `NAMESPACE/NAME`, a name in `namespace`, an address, or `outside`.
    pub from: String,
    pub namespace: String,
    pub url: String,
    pub method: Option<String>,
    pub headers: Vec<(String, String)>,
    /// Of a bearer token that is taken to be properly signed.
    pub claims: Option<JsonMap>,
    /// What to dial in place of the URL's host: an address, or a Service or workload as `NAMESPACE/NAME`.
    pub via: Option<String>,
    /// The addresses of names that the cluster does not have.
    pub resolve: BTreeMap<String, IpAddr>,
    pub sni: Option<String>,
    /// The name in a client certificate that is taken to be from a trusted root.
    pub client_cert: Option<String>,
    pub tls_version: Option<String>,
    /// The client that a PROXY header names.
    pub proxy_protocol: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
    Grpc,
    /// A gRPC library that is its own proxy.
    Xds,
    Tcp,
    Tls,
}

pub(crate) struct Target {
    pub(crate) scheme: Scheme,
    /// Without brackets.
    pub(crate) host: Text,
    pub(crate) port: u16,
    /// As written.
    pub(crate) authority: Text,
    pub(crate) path: String,
}

impl Question {
    pub(crate) fn target(&self) -> Result<Target, Error> {
        let written = self.url.trim();
        let bad = |why: &str| Error::new(format!("cannot use the URL `{written}`: {why}"));
        let (scheme, rest) = written.split_once("://").unwrap_or(("http", written));
        let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Scheme::Http, Some(80)),
            "https" => (Scheme::Https, Some(443)),
            "grpc" => (Scheme::Grpc, None),
            "xds" => (Scheme::Xds, None),
            "tcp" => (Scheme::Tcp, None),
            "tls" => (Scheme::Tls, Some(443)),
            _ => return Err(bad("its scheme must be http, https, grpc, xds, tcp or tls")),
        };
        let rest = if scheme == Scheme::Xds { rest.trim_start_matches('/') } else { rest };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let uri: Uri = format!("http://{authority}").parse().map_err(|_| bad("it needs a host, as in http://api/"))?;
        let host = uri.host().filter(|host| !host.is_empty() && !authority.contains('@'));
        let host = host.ok_or_else(|| bad("it needs a host, and can have no user"))?;
        let port = match authority.strip_prefix(host).and_then(|rest| rest.strip_prefix(':')) {
            Some(port) => {
                port.parse().ok().filter(|port| *port != 0).ok_or_else(|| bad("a port is from 1 to 65535"))?
            }
            None => default_port.ok_or_else(|| bad(&format!("it needs a port, as in {host}:9000")))?,
        };
        let path = path.split('#').next().unwrap_or_default();
        if path.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            return Err(bad("write a space in its path as %20"));
        }
        let path = if path.starts_with('/') { path.into() } else { format!("/{path}") };
        Ok(Target { scheme, host: host.trim_matches(['[', ']']).into(), port, authority: authority.into(), path })
    }

    pub(crate) fn method(&self, scheme: Scheme) -> Result<Method, Error> {
        let Some(written) = &self.method else {
            return Ok(if matches!(scheme, Scheme::Grpc | Scheme::Xds) { Method::POST } else { Method::GET });
        };
        written.parse().map_err(|_| Error::new(format!("`{written}` is not a method; try GET or POST")))
    }

    pub(crate) fn header_map(&self, scheme: Scheme) -> Result<HeaderMap, Error> {
        let mut map = HeaderMap::new();
        let bearer =
            self.claims.as_ref().map(|claims| ("authorization".to_owned(), format!("Bearer {}", token(claims))));
        for (name, value) in self.headers.iter().chain(&bearer) {
            let bad = |part| Error::new(format!("the header `{name}` has a {part} that HTTP does not allow"));
            let name = HeaderName::try_from(name.trim()).map_err(|_| bad("name"))?;
            let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| bad("value"))?;
            map.try_append(name, value).map_err(|_| Error::new("there are too many headers"))?;
        }
        if matches!(scheme, Scheme::Grpc | Scheme::Xds) {
            map.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/grpc"));
        }
        Ok(map)
    }

    pub(crate) fn tls_version(&self) -> Result<Option<TlsVersion>, Error> {
        let read = |text: &String| match text.as_str() {
            "1.0" => Ok(TlsVersion::V1_0),
            "1.1" => Ok(TlsVersion::V1_1),
            "1.2" => Ok(TlsVersion::V1_2),
            "1.3" => Ok(TlsVersion::V1_3),
            _ => Err(Error::new(format!("`{text}` is not a version of TLS; expected 1.0, 1.1, 1.2 or 1.3"))),
        };
        self.tls_version.as_ref().map(read).transpose()
    }

    /// An option that the scheme has no use for would mislead.
    pub(crate) fn check_fit(&self, scheme: Scheme) -> Result<(), Error> {
        let is_http = !matches!(scheme, Scheme::Tcp | Scheme::Tls);
        let is_tls = matches!(scheme, Scheme::Https | Scheme::Tls);
        if !is_http && (self.method.is_some() || !self.headers.is_empty() || self.claims.is_some()) {
            return Err(Error::new("a method, headers and claims need an http, https, grpc or xds URL"));
        }
        if !is_tls && (self.sni.is_some() || self.client_cert.is_some() || self.tls_version.is_some()) {
            return Err(Error::new(
                "a server name, a client certificate and a version of TLS need an https or tls URL",
            ));
        }
        match &self.claims {
            Some(claims) if !claims.get("iss").is_some_and(|it| it.is_string()) => {
                Err(Error::new("the claims need `iss`, the token's issuer"))
            }
            _ => Ok(()),
        }
    }
}

fn token(claims: &JsonMap) -> String {
    let [head, payload] = [r#"{"alg":"RS256"}"#.to_owned(), serde_json::Value::from(claims.clone()).to_string()]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    format!("{head}.{payload}.{PRESUMED_SIGNATURE}")
}
