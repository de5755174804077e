//! One call: which method it is for, who makes it, and whether they may.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use lateen_identity::SpiffeId;
use rustls::pki_types::CertificateDer;
use tokio::time::timeout;

use super::connection::{Caller, Stopping};
use super::{Debugger, Peer, Server, ads, method_path};
use crate::Variant;
use crate::grpc::{self, Code, Frame, Reader, Status};

/// For authenticating a call, and again for the request of a unary one to arrive.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The result of a service's work.
pub type Outcome<'a, T> = Pin<Box<dyn Future<Output = Result<T, Status>> + Send + 'a>>;

/// What a caller on a TLS port presents.
pub struct Credentials<'a> {
    /// The method that it calls.
    pub path: &'a str,
    /// Leaf first, as accepted by a handshake that may be long past. Empty if it showed none.
    pub certificates: &'a [CertificateDer<'static>],
    pub token: Option<&'a str>,
}

/// What credentials prove.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    pub identity: SpiffeId,
    /// The name of the pod that a token is bound to.
    pub pod: Option<String>,
}

impl From<SpiffeId> for Proof {
    fn from(identity: SpiffeId) -> Self {
        Self { identity, pod: None }
    }
}

/// Says who makes each call on a TLS port.
pub trait Authenticator: Send + Sync {
    fn authenticate<'a>(&'a self, credentials: Credentials<'a>) -> Outcome<'a, Proof>;
}

/// A gRPC method with one request and one response, for authenticated callers on TLS ports.
pub trait UnaryMethod: Send + Sync {
    fn path(&self) -> &'static str;
    fn max_request_bytes(&self) -> usize;
    fn call(&self, caller: Proof, request: Bytes) -> Outcome<'_, Bytes>;
}

#[derive(Clone, Default)]
pub(super) struct Services {
    pub(super) authenticator: Option<Arc<dyn Authenticator>>,
    pub(super) debugger: Option<Arc<dyn Debugger>>,
    pub(super) methods: Vec<Arc<dyn UnaryMethod>>,
}

enum Admitted {
    Discovery(Variant, Option<SpiffeId>),
    Unary(Arc<dyn UnaryMethod>, Proof),
}

pub(super) async fn serve(
    server: Server,
    request: http::Request<h2::RecvStream>,
    mut respond: SendResponse<Frame>,
    caller: Caller,
    stopping: Stopping,
) {
    let (head, body) = request.into_parts();
    // Boxed, so that a long stream keeps neither its headers nor the size of this work.
    let admitted = Box::pin(server.services.admit(head, &caller)).await;
    match admitted {
        Ok(Admitted::Discovery(variant, identity)) => {
            ads::serve(server, variant, body, respond, Peer { address: caller.address, identity }, stopping).await;
        }
        Ok(Admitted::Unary(method, identity)) => match call(&*method, identity, body).await {
            Ok(response) => drop(grpc::answer(&mut respond, response)),
            Err(status) => grpc::refuse(&mut respond, &status),
        },
        Err(status) => grpc::refuse(&mut respond, &status),
    }
}

async fn call(method: &dyn UnaryMethod, caller: Proof, body: h2::RecvStream) -> Result<Bytes, Status> {
    let mut requests = Reader::new(body, method.max_request_bytes());
    let request = timeout(CALL_TIMEOUT, requests.next()).await;
    let request = request.map_err(|_| Status::new(Code::DeadlineExceeded, "no request came"))??;
    method.call(caller, request.ok_or_else(|| Status::new(Code::InvalidArgument, "the call has no request"))?).await
}

impl Services {
    async fn admit(&self, head: Parts, caller: &Caller) -> Result<Admitted, Status> {
        let media = head.headers.get(CONTENT_TYPE);
        let is_grpc = media.is_some_and(|media| media.as_bytes().starts_with(grpc::GRPC.as_bytes()));
        if head.method != http::Method::POST || !is_grpc {
            return Err(Status::new(Code::InvalidArgument, "this port speaks only gRPC"));
        }
        let path = head.uri.path();
        let variant = [Variant::Delta, Variant::StateOfTheWorld].into_iter().find(|each| method_path(*each) == path);
        let method = self.methods.iter().find(|method| method.path() == path);
        match (variant, method, &caller.certificates) {
            (Some(variant), _, None) => Ok(Admitted::Discovery(variant, None)),
            (Some(variant), _, Some(shown)) => {
                Ok(Admitted::Discovery(variant, Some(self.identify(&head, shown).await?.identity)))
            }
            (None, Some(method), Some(shown)) => {
                Ok(Admitted::Unary(method.clone(), self.identify(&head, shown).await?))
            }
            (None, Some(_), None) => Err(Status::new(Code::Unimplemented, format!("{path} is served only over TLS"))),
            (None, None, _) => Err(Status::new(Code::Unimplemented, format!("there is no method {path}"))),
        }
    }

    pub(super) async fn identify(
        &self,
        head: &Parts,
        certificates: &[CertificateDer<'static>],
    ) -> Result<Proof, Status> {
        let Some(authenticator) = &self.authenticator else {
            let identity = certificates.first().and_then(SpiffeId::from_certificate);
            return identity.map(Proof::from).ok_or_else(|| {
                Status::new(Code::Unauthenticated, "this port needs a mesh certificate with a SPIFFE id")
            });
        };
        let credentials = Credentials { path: head.uri.path(), certificates, token: bearer_token(head) };
        let outcome = timeout(CALL_TIMEOUT, authenticator.authenticate(credentials)).await;
        outcome.map_err(|_| Status::new(Code::Unavailable, "checking the credentials took too long"))?
    }
}

fn bearer_token(head: &Parts) -> Option<&str> {
    let (scheme, token) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}
