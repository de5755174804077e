//! A request without its body, in neither protocol's spelling.

use std::borrow::Cow;

use ::http::{
    Extensions, HeaderMap, HeaderValue, Method, Request, Uri, Version, header,
    uri::{Authority, PathAndQuery, Scheme},
};
use http_body::Body as _;
use lateen_model::{
    Host,
    evaluate::{self, Claims},
};

use super::{Body, grpc, headers};
use crate::{
    record::{Reason, Trouble},
    telemetry::{Introduction, Spelling},
};

#[derive(Clone)]
pub(crate) struct Head {
    pub(crate) method: Method,
    pub(crate) scheme: Scheme,
    pub(crate) authority: Authority,
    pub(crate) target: PathAndQuery,
    /// Without `host`, and without those that are about one connection.
    pub(crate) headers: HeaderMap,
    pub(crate) version: Version,
    /// hyper's note of how the names were written.
    pub(super) spelling: Extensions,
    pub(crate) claims: Claims,
    /// To WebSocket.
    pub(crate) is_upgrade: bool,
}

/// Headers that depend on the attempt and its connection.
pub(crate) struct Added<'a> {
    pub(crate) attempt_count: Option<u32>,
    pub(crate) introduction: Option<&'a Introduction>,
}

impl Head {
    pub(crate) fn new(method: Method, authority: Authority, target: PathAndQuery) -> Self {
        let (headers, spelling, claims) = Default::default();
        let (scheme, version) = (Scheme::HTTP, Version::HTTP_11);
        Self { method, scheme, authority, target, headers, version, spelling, claims, is_upgrade: false }
    }

    /// For a request of the proxy's own.
    pub(crate) fn to(method: Method, host: &Host, target: &str) -> Result<Self, Trouble> {
        let unusable = |error| Trouble::from(Reason::BadRequest).because(error);
        Ok(Self::new(method, host.as_str().parse().map_err(unusable)?, target.parse().map_err(unusable)?))
    }

    /// As HTTP/1.1 would write it.
    pub(super) fn size(&self) -> u64 {
        let first_lines = self.method.as_str().len() + self.target.as_str().len() + self.authority.as_str().len();
        headers::size(&self.headers) + (first_lines + "  HTTP/1.1\r\nhost: \r\n".len()) as u64
    }

    pub(crate) fn protocol(&self) -> &'static str {
        match self.version {
            Version::HTTP_2 => "HTTP/2",
            Version::HTTP_10 => "HTTP/1.0",
            _ => "HTTP/1.1",
        }
    }

    pub(crate) fn is_grpc(&self) -> bool {
        grpc::is_content_of(&self.headers)
    }

    pub(crate) fn set_target(&mut self, target: String) -> Result<(), Trouble> {
        self.target = target.try_into().map_err(|error| Trouble::from(Reason::BadRequest).because(error))?;
        Ok(())
    }

    pub(crate) fn edit_query(
        &mut self,
        is_gone: impl Fn(&str) -> bool,
        added: impl IntoIterator<Item = String>,
    ) -> Result<(), Trouble> {
        let pairs = self.target.query().into_iter().flat_map(|query| query.split('&'));
        let kept = pairs.filter(|pair| !is_gone(pair.split_once('=').map_or(pair, |(key, _)| key)));
        let pairs: Vec<_> = kept.map(String::from).chain(added).collect();
        self.set_target(format!("{}{}{}", self.target.path(), if pairs.is_empty() { "" } else { "?" }, pairs.join("&")))
    }

    /// With pseudo-headers, and once for each value.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let pseudo = [
            (":authority", self.authority.as_str()),
            (":method", self.method.as_str()),
            (":path", self.target.as_str()),
            (":scheme", self.scheme.as_str()),
        ];
        let others = self.headers.iter().map(|(name, value)| (name.as_str(), headers::text(value)));
        pseudo.into_iter().map(|(name, value)| (name, value.into())).chain(others)
    }

    fn to_request(&self, uri: Uri, added: Added, body: Body) -> Request<Body> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (self.method.clone(), uri);
        *request.headers_mut() = self.headers.clone();
        if let Some(count) = added.attempt_count {
            let value = if count == 1 { HeaderValue::from_static("1") } else { count.into() };
            request.headers_mut().insert(headers::ATTEMPT_COUNT, value);
        }
        if let Some(introduction) = added.introduction {
            introduction.add_to(request.headers_mut(), Spelling::Metadata);
        }
        request
    }

    /// A body always has framing, whatever the method.
    pub(crate) fn to_http1(&self, added: Added, body: Body) -> Request<Body> {
        let is_empty = body.is_end_stream();
        let mut request = self.to_request(self.target.clone().into(), added, body);
        request.extensions_mut().clone_from(&self.spelling);
        let fields = request.headers_mut();
        headers::set(fields, header::HOST, self.authority.as_str());
        if self.is_upgrade {
            headers::mark_upgrade(fields);
        }
        if is_empty && matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            fields.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
        } else if !is_empty && !fields.contains_key(header::CONTENT_LENGTH) {
            fields.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        request
    }

    pub(crate) fn to_http2(&self, added: Added, body: Body) -> Result<Request<Body>, Trouble> {
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        let uri = uri.path_and_query(self.target.clone()).build();
        let uri = uri.map_err(|error| Trouble::from(Reason::BadRequest).because(error))?;
        Ok(self.to_request(uri, added, body))
    }
}

impl evaluate::Request for Head {
    fn target(&self) -> &str {
        self.target.as_str()
    }

    fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        match name {
            ":authority" | "host" => Some(self.authority.as_str().into()),
            ":method" => Some(self.method.as_str().into()),
            ":path" => Some(self.target.as_str().into()),
            ":scheme" => Some(self.scheme.as_str().into()),
            _ => evaluate::joined(&self.headers, name),
        }
    }

    fn claims(&self) -> &Claims {
        &self.claims
    }
}
