//! A service's port, and what it speaks.

use lateen_api::{
    istio,
    kube::{self, IntOrString, Transport},
};
use lateen_model::Text;

use crate::store::non_zero;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    Http1,
    Http2,
    Grpc,
    GrpcWeb,
    /// HTTP with absolute URLs.
    HttpProxy,
    Tcp,
    Tls,
    /// Not declared: each connection's first bytes tell HTTP from the rest.
    Sniffed,
}

/// SMTP, DNS, MySQL and MongoDB. Some of their servers speak first, which sniffing would stall.
const NEVER_SNIFFED: [u16; 4] = [25, 53, 3306, 27017];

impl Protocol {
    /// From a name in an Istio resource; an unknown one is sniffed. UDP is `None`, as it never reaches a proxy.
    pub(crate) fn named(name: &str) -> Option<Self> {
        use istio::Protocol::*;
        Some(match istio::Protocol::parse(name) {
            Some(Http) => Self::Http1,
            Some(Http2) => Self::Http2,
            Some(Grpc) => Self::Grpc,
            Some(GrpcWeb) => Self::GrpcWeb,
            Some(HttpProxy) => Self::HttpProxy,
            Some(Https | Tls) => Self::Tls,
            Some(Tcp | Mongo | Redis | Mysql | Hbone | DoubleHbone) => Self::Tcp,
            Some(Udp) => return None,
            None => Self::Sniffed,
        })
    }

    fn of_kubernetes(port: &kube::ServicePort) -> Option<Self> {
        if port.protocol != Transport::Tcp {
            return None;
        }
        let name = port.app_protocol.as_ref().unwrap_or(&port.name).to_ascii_lowercase();
        let protocol = match name.as_str() {
            "kubernetes.io/h2c" => Self::Http2,
            "kubernetes.io/ws" => Self::Http1,
            "kubernetes.io/wss" => Self::Tls,
            name if name.starts_with("grpc-web") => Self::GrpcWeb,
            name => Self::named(name.split('-').next().unwrap_or(name))?,
        };
        Some(if protocol == Self::Sniffed { Self::undeclared(port.port) } else { protocol })
    }

    pub(crate) fn undeclared(port: u16) -> Self {
        if NEVER_SNIFFED.contains(&port) { Self::Tcp } else { Self::Sniffed }
    }

    pub(crate) fn is_http(self) -> bool {
        !matches!(self, Self::Tcp | Self::Tls | Self::Sniffed)
    }

    pub(crate) fn may_be_http(self) -> bool {
        self.is_http() || self == Self::Sniffed
    }

    pub(crate) fn is_http2(self) -> bool {
        matches!(self, Self::Http2 | Self::Grpc | Self::GrpcWeb)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub(crate) number: u16,
    pub(crate) name: Text,
    pub(crate) protocol: Protocol,
    pub(crate) target: IntOrString,
}

impl Port {
    pub(crate) fn of_kubernetes(port: &kube::ServicePort) -> Option<Self> {
        let protocol = Protocol::of_kubernetes(port)?;
        Some(Self { number: port.port, name: port.name.clone(), protocol, target: port.target_port.clone() })
    }

    pub(super) fn of_istio(port: &istio::Port) -> Option<Self> {
        Some(Self {
            number: non_zero(port.number)?,
            name: port.name.clone(),
            protocol: Protocol::named(&port.protocol)?,
            target: IntOrString::Int(non_zero(port.target_port).unwrap_or(port.number)),
        })
    }

    pub(crate) fn numeric_target(&self) -> Option<u16> {
        match self.target {
            IntOrString::Int(number) => Some(number),
            IntOrString::String(_) => None,
        }
    }
}
