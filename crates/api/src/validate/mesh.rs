use super::istio::{client_tls, connection_pool, export_target, locality_lb, outlier_detection, retry};
use super::istio::{tcp_keepalive, zone_aware_lb};
use super::kube::label_selector;
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_some, names, numbers, tls};
use crate::istio::TlsVersion;
use crate::mesh::*;

pub(crate) fn mesh_config(c: &mut Checker, at: &FieldPath, mesh: &MeshConfig) {
    c.field(at, "rootNamespace", names::kube_label(&mesh.root_namespace));
    c.field(at, "trustDomain", trust_domain(&mesh.trust_domain));
    c.strings(at, "trustDomainAliases", &mesh.trust_domain_aliases, trust_domain);
    c.optional(at, "tlsDefaults", &mesh.tls_defaults, tls_config);
    c.optional(at, "meshMTLS", &mesh.mesh_mtls, |c, at, config| {
        c.forbid(at, "for mutual TLS in the mesh", &[("ecdhCurves", !config.ecdh_curves.is_empty())]);
        tls_config(c, at, config);
    });
    c.each(at, "extensionProviders", &mesh.extension_providers, super::provider::extension_provider);
    c.each(at, "extensionProviders", &mesh.extension_providers, super::telemetry::provider);
    c.unique(at, "extensionProviders", &mesh.extension_providers, "name", |provider| Some(&provider.name));
    traffic(c, at, mesh);
    visibility(c, at, mesh);
    c.field(at, "accessLogFile", http::line(&mesh.access_log_file));
    proxy_config(c, &at.field("defaultConfig"), &mesh.default_config);
}

pub(crate) fn proxy_config(c: &mut Checker, at: &FieldPath, config: &ProxyConfig) {
    c.field(&at.field("tracing"), "sampling", numbers::percent(config.tracing.sampling));
    super::istio::custom_tags(c, &at.field("tracing"), &config.tracing.custom_tags);
    c.optional(at, "proxyHeaders", &config.proxy_headers, |c, at, headers| {
        c.optional(at, "server", &headers.server, |c, at, server| c.field(at, "value", http::line(&server.value)));
    });
}

fn traffic(c: &mut Checker, at: &FieldPath, mesh: &MeshConfig) {
    c.field(at, "proxyListenPort", numbers::port(mesh.proxy_listen_port));
    c.field(at, "proxyInboundListenPort", numbers::port(mesh.proxy_inbound_listen_port));
    let differs = mesh.proxy_inbound_listen_port != mesh.proxy_listen_port;
    c.require(differs, at, "proxyInboundListenPort", "it must differ from `proxyListenPort`");
    c.field(at, "connectTimeout", numbers::duration(mesh.connect_timeout));
    c.field(at, "protocolDetectionTimeout", numbers::duration_or_zero(mesh.protocol_detection_timeout));
    c.field(at, "hboneIdleTimeout", if_some(mesh.hbone_idle_timeout, numbers::duration_or_zero));
    c.field(at, "dnsRefreshRate", numbers::duration_or_zero(mesh.dns_refresh_rate));
    c.require(mesh.dns_refresh_rate.as_millis() > 1, at, "dnsRefreshRate", "the duration must be over 1ms");
    c.optional(at, "tcpKeepalive", &mesh.tcp_keepalive, tcp_keepalive);
    c.optional(&at.field("outboundTrafficPolicy"), "tls", &mesh.outbound_traffic_policy.tls, client_tls);
    c.optional(at, "defaultHttpRetryPolicy", &mesh.default_http_retry_policy, retry);
    c.optional(at, "defaultTrafficPolicy", &mesh.default_traffic_policy, |c, at, policy| {
        c.optional(at, "connectionPool", &policy.connection_pool, connection_pool);
        c.optional(at, "outlierDetection", &policy.outlier_detection, outlier_detection);
    });
    locality_lb(c, &at.field("localityLbSetting"), &mesh.locality_lb_setting);
    c.optional(at, "zoneAwareLbSetting", &mesh.zone_aware_lb_setting, zone_aware_lb);
}

fn visibility(c: &mut Checker, at: &FieldPath, mesh: &MeshConfig) {
    c.each(at, "discoverySelectors", &mesh.discovery_selectors, label_selector);
    for (name, targets) in [
        ("defaultServiceExportTo", &mesh.default_service_export_to),
        ("defaultVirtualServiceExportTo", &mesh.default_virtual_service_export_to),
        ("defaultDestinationRuleExportTo", &mesh.default_destination_rule_export_to),
    ] {
        c.strings(at, name, targets, |target| export_target(target, true));
    }
    c.each(at, "serviceSettings", &mesh.service_settings, |c, at, settings| {
        c.strings(at, "hosts", &settings.hosts, names::wildcard_host);
    });
}

fn trust_domain(domain: &str) -> Verdict {
    let is_valid = domain.strip_suffix('.').unwrap_or(domain).split('.').all(|part| names::label(part).is_ok());
    ensure(is_valid, || Flaw::not(domain, "a trust domain").help("write it like `cluster.local`"))
}

fn tls_config(c: &mut Checker, at: &FieldPath, config: &TlsConfig) {
    let is_old = matches!(config.min_protocol_version, TlsVersion::V1_0 | TlsVersion::V1_1);
    c.require(!is_old, at, "minProtocolVersion", "the mesh's lowest version is `TLSV1_2` or `TLSV1_3`");
    tls::cipher_suites(c, at, &config.cipher_suites);
    c.strings(at, "ecdhCurves", &config.ecdh_curves, tls::curve);
    c.unique(at, "ecdhCurves", &config.ecdh_curves, "name", Some);
}
