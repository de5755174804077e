//! A call on its way.

use std::{
    borrow::Cow,
    net::{IpAddr, SocketAddr},
};

use http::{HeaderMap, Method};
use lateen_api::Text;
use lateen_model::{
    TlsVersion, UpstreamId, Verification,
    evaluate::{self, Announced, Claims, Opening},
};

use crate::explanation::{End, Fate};

#[derive(Clone)]
pub(super) struct Call {
    pub(super) source: IpAddr,
    pub(super) destination: SocketAddr,
    /// What was looked up, if its address is not known.
    pub(super) outside_name: Option<Text>,
    /// What the request or stream is wrapped in, the outermost last.
    pub(super) layers: Vec<Layer>,
    pub(super) request: Option<Request>,
    pub(super) tunnel: Option<Tunnel>,
    /// The last proxy that read the request, and so would answer if the connection failed.
    pub(super) reader: Option<Text>,
    /// The last service that a proxy chose.
    pub(super) upstream: Option<UpstreamId>,
    /// The last leg that has ended had the mesh's mutual TLS.
    pub(super) was_mutual: bool,
    pub(super) hops: usize,
}

/// HBONE, around all of a call's layers.
#[derive(Clone)]
pub(super) struct Tunnel {
    pub(super) peer: Text,
    pub(super) destination: SocketAddr,
}

#[derive(Clone)]
pub(super) enum Layer {
    Tls(Box<Hello>),
    /// With the client that it names.
    ProxyHeader(IpAddr),
}

#[derive(Clone, Default)]
pub(super) struct Hello {
    pub(super) server_name: Option<Text>,
    /// Present in the mesh's own handshakes.
    pub(super) announced: Option<Announced>,
    /// The client's certificate, with its name if that is known.
    pub(super) certificate: Option<Option<Text>>,
    pub(super) verification: Option<Verification>,
    /// What an application wants the server's certificate to be for.
    pub(super) wanted_name: Option<Text>,
    /// The only one that the client speaks.
    pub(super) version: Option<TlsVersion>,
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: Method,
    pub(super) is_https: bool,
    pub(super) authority: Text,
    pub(super) target: String,
    pub(super) headers: HeaderMap,
    pub(super) claims: Claims,
}

impl Call {
    pub(super) fn opening(&self) -> Opening {
        match self.layers.last() {
            Some(Layer::Tls(hello)) => {
                Opening::Tls { server_name: hello.server_name.clone(), announced: hello.announced }
            }
            None if self.request.is_some() => Opening::Http,
            _ => Opening::Other,
        }
    }

    /// Its connection ends without an answer.
    pub(super) fn is_cut(&self, by: Text, is_denied: bool) -> End {
        End::Fate(match &self.reader {
            Some(reader) if !is_denied => Fate::Answered { status: 503, by: reader.clone(), is_denied },
            Some(_) => Fate::Answered { status: 503, by, is_denied },
            None => Fate::Closed { by, is_denied },
        })
    }
}

impl Request {
    /// With pseudo-headers, and once for each value.
    pub(super) fn fields(&self) -> Vec<(&str, Cow<'_, str>)> {
        let pseudo = [":authority", ":method", ":path", ":scheme"];
        let pseudo = pseudo.into_iter().filter_map(|name| Some((name, evaluate::Request::header(self, name)?)));
        let others =
            self.headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        pseudo.chain(others).collect()
    }
}

impl evaluate::Request for Request {
    fn target(&self) -> &str {
        &self.target
    }

    fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        Some(Cow::Borrowed(match name {
            ":authority" | "host" => &self.authority,
            ":method" => self.method.as_str(),
            ":path" => &self.target,
            ":scheme" if self.is_https => "https",
            ":scheme" => "http",
            _ => return evaluate::joined(&self.headers, name),
        }))
    }

    fn claims(&self) -> &Claims {
        &self.claims
    }
}
