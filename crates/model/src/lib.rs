//! The resolved mesh: what a proxy listens on, how it routes, and where it sends.
//!
//! Every question of precedence, visibility and defaulting is settled before a value of these types exists, so a back
//! end only spells them. They know neither Kubernetes nor Envoy, and are all `Eq + Hash`, so that a value can key the
//! work that is derived from it.

pub mod access;
mod address;
pub mod ambient;
mod endpoints;
pub mod evaluate;
mod fraction;
mod host;
mod http;
mod listener;
mod matching;
pub mod native;
mod origin;
mod path;
mod route;
pub mod telemetry;
mod tls;
mod upstream;
pub mod words;

pub use address::{Address, Families};
pub use endpoints::{Endpoint, EndpointGroup, Endpoints, HBONE_PORT, Hbone, Locality};
pub use fraction::Fraction;
pub use host::Host;
pub use http::{CertDetails, ForwardClientCert, HttpSettings};
pub use listener::{
    Application, Binding, Chain, ChainMatch, Direction, Handler, HttpServer, Inspection, Listener, Routes, TcpForward,
    Transport, Tunnel,
};
pub use matching::{ClaimMatch, HeaderMatch, PathMatch, RequestMatch, TextMatch, ValueMatch};
pub use origin::Origin;
pub use path::PathNormalization;
pub use route::{
    Abort, Action, Cors, Delay, Fault, Forward, HashKey, HeaderEdits, Headers, Leg, Mirror, PathRewrite, Redirect,
    RedirectPort, Retry, Route, Target, VirtualHost,
};
pub use tls::{
    ClientAuth, ClientTls, Credential, KeyPair, Private, Roots, ServerTls, Stored, StoredIn, TlsParameters, TlsVersion,
    UpstreamTls, Verification,
};
pub use upstream::{
    Balancer, Discovery, HttpVersion, Keepalive, Outliers, Pool, ProxyProtocol, RetryBudget, ServiceKey, Spread,
    Upstream, UpstreamId, Warmup,
};

/// A string that is cheap to clone.
pub type Text = smol_str::SmolStr;
