//! A proxy's own settings: the mesh's, its ProxyConfig and its switches together.

use std::{sync::Arc, time::Duration};

use lateen_api::mesh::{self, InterceptionMode, MeshConfig, MetadataExchangeMode, Normalization, ProxyHeaders};
use lateen_model::{CertDetails, ForwardClientCert, HttpSettings, PathNormalization, Text};
use smol_str::format_smolstr;

use super::Claims;
use crate::store::{non_empty, non_zero};

/// How an application's connections reach its sidecar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Capture {
    #[default]
    Redirect,
    /// As `Redirect`, but the application sees its callers' addresses.
    Transparent,
    /// The application dials the sidecar on purpose.
    None,
}

impl Capture {
    /// From an interception mode, as a pod or a proxy writes it.
    pub fn named(mode: &str) -> Self {
        match mode {
            "TPROXY" => Self::Transparent,
            "NONE" => Self::None,
            _ => Self::Redirect,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    pub(crate) capture: Capture,
    pub(crate) outbound: Arc<HttpSettings>,
    pub(crate) inbound: Arc<HttpSettings>,
    pub(crate) gateway: Arc<HttpSettings>,
    pub(crate) attempt_count: bool,
    pub(crate) forwarded_host: bool,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) sniff_timeout: Option<Duration>,
    pub(crate) gateway_proxy_protocol: bool,
    pub(crate) http_proxy_port: Option<u16>,
    /// It cannot listen on ports below 1024.
    pub(crate) unprivileged: bool,
    /// It asks for the endpoints of its own deployment, to balance by zone.
    pub(crate) self_discovery: bool,
    /// Its agent answers the application's DNS queries.
    pub(crate) captures_dns: bool,
    pub(crate) tunnels: bool,
    pub(crate) exchange: MetadataExchangeMode,
    /// The address of the collector that its ProxyConfig names.
    pub(crate) zipkin: Option<Text>,
}

impl Options {
    pub(super) fn new(mesh: &MeshConfig, claims: &Claims) -> Self {
        let config = claims.config.as_deref().unwrap_or(&mesh.default_config);
        let switch = |name: &str| {
            claims.switches.get(name).or_else(|| config.proxy_metadata.get(&format_smolstr!("ISTIO_META_{name}")))
        };
        let is_on = |name| switch(name).is_some_and(|value| matches!(value.as_str(), "1" | "true"));
        let headers = config.proxy_headers.clone().unwrap_or_default();
        let topology = config.gateway_topology.clone().unwrap_or_default();
        let idle_timeout = switch("IDLE_TIMEOUT").and_then(|text| lateen_api::parse_duration(text));

        let common = HttpSettings {
            path: path_normalization(mesh.path_normalization.normalization),
            request_id: !is_disabled(&headers.request_id),
            debug_headers: !is_disabled(&headers.envoy_debug_headers),
            forwarded_port: is_enabled(&headers.x_forwarded_port),
            preserve_header_case: headers.preserve_http1_header_case == Some(true),
            accept_http_10: is_on("HTTP10"),
            idle_timeout,
            server_name: server_name(&headers, "istio-envoy"),
            ..HttpSettings::default()
        };
        let inbound = HttpSettings {
            client_cert: client_cert(headers.forwarded_client_cert).unwrap_or(ForwardClientCert::Append),
            cert_details: cert_details(&headers, false),
            invites_retry: true,
            ..common.clone()
        };
        let gateway = HttpSettings {
            trusted_hops: Some(topology.num_trusted_proxies),
            client_cert: client_cert(topology.forward_client_cert_details).unwrap_or(ForwardClientCert::Replace),
            cert_details: cert_details(&headers, true),
            ..common.clone()
        };
        Self {
            capture: claims.capture.unwrap_or(match config.interception_mode {
                InterceptionMode::Redirect => Capture::Redirect,
                InterceptionMode::Tproxy => Capture::Transparent,
                InterceptionMode::None => Capture::None,
            }),
            outbound: Arc::new(HttpSettings { server_name: server_name(&headers, "envoy"), ..common }),
            inbound: Arc::new(inbound),
            gateway: Arc::new(gateway),
            attempt_count: !is_disabled(&headers.attempt_count),
            forwarded_host: is_enabled(&headers.x_forwarded_host),
            idle_timeout,
            sniff_timeout: non_zero(mesh.protocol_detection_timeout),
            gateway_proxy_protocol: topology.proxy_protocol.is_some(),
            http_proxy_port: non_zero(
                switch("HTTP_PROXY_PORT").and_then(|port| port.parse().ok()).unwrap_or(mesh.proxy_http_port),
            ),
            unprivileged: is_on("UNPRIVILEGED_POD"),
            self_discovery: is_on("ENABLE_SELF_DISCOVERY"),
            captures_dns: is_on("DNS_CAPTURE"),
            tunnels: !is_on("DISABLE_HBONE_SEND"),
            exchange: headers.metadata_exchange_headers.unwrap_or_default().mode,
            zipkin: config.tracing.zipkin.as_ref().map(|zipkin| zipkin.address.clone()),
        }
    }

    pub(crate) fn can_listen_on(&self, port: u16) -> bool {
        !self.unprivileged || port >= 1024
    }
}

fn is_disabled(setting: &Option<mesh::Disabled>) -> bool {
    setting.as_ref().is_some_and(|setting| setting.disabled == Some(true))
}

fn is_enabled(setting: &Option<mesh::Enabled>) -> bool {
    setting.as_ref().is_some_and(|setting| setting.enabled == Some(true))
}

fn server_name(headers: &ProxyHeaders, default: &'static str) -> Option<Text> {
    let server = headers.server.clone().unwrap_or_default();
    (server.disabled != Some(true)).then(|| non_empty(&server.value).unwrap_or(Text::new_static(default)))
}

fn path_normalization(normalization: Normalization) -> PathNormalization {
    match normalization {
        Normalization::None => PathNormalization::None,
        Normalization::Default | Normalization::Base => PathNormalization::Base,
        Normalization::MergeSlashes => PathNormalization::MergeSlashes,
        Normalization::DecodeAndMergeSlashes => PathNormalization::DecodeAndMergeSlashes,
    }
}

fn client_cert(mode: mesh::ForwardClientCert) -> Option<ForwardClientCert> {
    match mode {
        mesh::ForwardClientCert::Undefined => None,
        mesh::ForwardClientCert::Sanitize => Some(ForwardClientCert::Remove),
        mesh::ForwardClientCert::ForwardOnly => Some(ForwardClientCert::Forward),
        mesh::ForwardClientCert::AppendForward => Some(ForwardClientCert::Append),
        mesh::ForwardClientCert::SanitizeSet => Some(ForwardClientCert::Replace),
        mesh::ForwardClientCert::AlwaysForwardOnly => Some(ForwardClientCert::AlwaysForward),
    }
}

fn cert_details(headers: &ProxyHeaders, whole_cert: bool) -> CertDetails {
    let details = headers.set_current_client_cert_details.clone().unwrap_or_default();
    CertDetails {
        subject: details.subject.unwrap_or(true),
        uri: details.uri.unwrap_or(true),
        dns: details.dns.unwrap_or(true),
        cert: details.cert.unwrap_or(whole_cert),
        chain: details.chain.unwrap_or(false),
    }
}
