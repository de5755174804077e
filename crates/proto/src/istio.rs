//! The few messages of Istio's own that lateen exchanges, declared from their field numbers.

use std::collections::BTreeMap;

use prost::Message;

/// The gRPC method that takes an [`IstioCertificateRequest`].
pub const CREATE_CERTIFICATE: &str = "/istio.v1.auth.IstioCertificateService/CreateCertificate";

#[derive(Clone, PartialEq, Message)]
pub struct IstioCertificateRequest {
    /// A signing request in PEM.
    #[prost(string, tag = "1")]
    pub csr: String,
    /// In seconds. Zero leaves it to the CA.
    #[prost(int64, tag = "3")]
    pub validity_duration: i64,
    #[prost(message, optional, tag = "4")]
    pub metadata: Option<prost_types::Struct>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct IstioCertificateResponse {
    /// PEM, leaf first. The last element holds all trusted roots.
    #[prost(string, repeated, tag = "1")]
    pub cert_chain: Vec<String>,
}

/// What an agent's DNS proxy answers, by host name.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct NameTable {
    #[prost(btree_map = "string, message", tag = "1")]
    pub table: BTreeMap<String, NameInfo>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct NameInfo {
    #[prost(string, repeated, tag = "1")]
    pub ips: Vec<String>,
    /// `Kubernetes` for a Service, which also answers to short names.
    #[prost(string, tag = "2")]
    pub registry: String,
    #[prost(string, tag = "3")]
    pub shortname: String,
    #[prost(string, tag = "4")]
    pub namespace: String,
}

/// The part of `istio.mesh.v1alpha1.ProxyConfig` that carries the trust bundle.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct ProxyConfig {
    /// One root each, starting with the one that now signs.
    #[prost(string, repeated, tag = "34")]
    pub ca_certificates_pem: Vec<String>,
}
