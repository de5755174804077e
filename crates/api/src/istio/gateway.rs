use crate::{Labels, Text};

records! {
    pub struct Gateway {
        pub servers: Vec<Server>,
        pub selector: Labels,
    }

    pub struct Server {
        pub port: Port => required,
        pub bind: Text,
        pub hosts: Vec<Text> => required,
        pub tls: Option<ServerTls>,
        pub default_endpoint: Text,
        pub name: Text,
    }

    /// A port of a Gateway, ServiceEntry or Sidecar.
    pub struct Port {
        pub number: u16,
        /// A name for [`Protocol::parse`](super::Protocol::parse), or empty.
        pub protocol: Text,
        pub name: Text,
        pub target_port: u16 => non_empty,
    }

    pub struct ServerTls {
        pub https_redirect: bool,
        pub mode: ServerTlsMode,
        pub server_certificate: Text,
        pub private_key: Text,
        pub ca_certificates: Text,
        pub ca_crl: Text,
        pub credential_name: Text,
        pub credential_names: Vec<Text> => non_empty,
        pub ca_cert_credential_name: Text,
        pub tls_certificates: Vec<TlsCertificate> => non_empty,
        pub subject_alt_names: Vec<Text>,
        pub verify_certificate_spki: Vec<Text>,
        pub verify_certificate_hash: Vec<Text>,
        pub min_protocol_version: TlsVersion,
        pub max_protocol_version: TlsVersion,
        pub cipher_suites: Vec<Text>,
        pub insecure_skip_verify: Option<bool>,
    }

    pub struct TlsCertificate {
        pub server_certificate: Text,
        pub private_key: Text,
        pub ca_certificates: Text,
    }
}

enums! {
    pub enum ServerTlsMode {
        Passthrough = "PASSTHROUGH",
        Simple = "SIMPLE",
        Mutual = "MUTUAL",
        AutoPassthrough = "AUTO_PASSTHROUGH",
        IstioMutual = "ISTIO_MUTUAL",
        OptionalMutual = "OPTIONAL_MUTUAL",
    }
    pub enum TlsVersion { Auto = "TLS_AUTO", V1_0 = "TLSV1_0", V1_1 = "TLSV1_1", V1_2 = "TLSV1_2", V1_3 = "TLSV1_3" }
}
