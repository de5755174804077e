use super::load_balancer::load_balancer;
use super::scope::{export_to, match_labels};
use super::virtual_service::port_selector;
use crate::FieldPath;
use crate::check::{Checker, Flaw, ensure, http, if_some, names, numbers, tls};
use crate::istio::*;

pub(crate) fn destination_rule(c: &mut Checker, at: &FieldPath, rule: &DestinationRule) {
    c.field(at, "host", names::wildcard_host(&rule.host));
    c.optional(at, "trafficPolicy", &rule.traffic_policy, traffic_policy);
    c.each(at, "subsets", &rule.subsets, |c, at, subset| {
        c.field(at, "name", names::label(&subset.name));
        c.entries(at, "labels", &subset.labels, names::label_pair);
        c.optional(at, "trafficPolicy", &subset.traffic_policy, traffic_policy);
    });
    c.unique(at, "subsets", &rule.subsets, "name", |subset| Some(&subset.name).filter(|name| !name.is_empty()));
    export_to(c, at, &rule.export_to, false);
    c.optional(at, "workloadSelector", &rule.workload_selector, match_labels);
    if rule.workload_selector.is_some() {
        let own = c.namespace.clone();
        let exported = || Flaw::new("a rule with a `workloadSelector` applies only in its own namespace");
        c.strings(at, "exportTo", &rule.export_to, |target| ensure(target == "." || target == own, exported));
    }
}

fn traffic_policy(c: &mut Checker, at: &FieldPath, policy: &TrafficPolicy) {
    c.require_content(*policy != TrafficPolicy::default(), at, "the traffic policy is empty");
    let detects_outliers = policy.outlier_detection.is_some();
    c.optional(at, "loadBalancer", &policy.load_balancer, |c, at, lb| load_balancer(c, at, lb, detects_outliers));
    c.optional(at, "connectionPool", &policy.connection_pool, connection_pool);
    c.optional(at, "outlierDetection", &policy.outlier_detection, outlier_detection);
    c.optional(at, "tls", &policy.tls, client_tls);
    c.at_most(at, "portLevelSettings", &policy.port_level_settings, 4096);
    c.each(at, "portLevelSettings", &policy.port_level_settings, port_policy);
    c.exclusive(at, &[("tunnel", policy.tunnel.is_some()), ("proxyProtocol", policy.proxy_protocol.is_some())]);
    c.optional(at, "tunnel", &policy.tunnel, |c, at, tunnel| {
        let is_known = matches!(tunnel.protocol.as_str(), "" | "CONNECT" | "POST");
        c.require(is_known, at, "protocol", "the protocol must be `CONNECT` or `POST`");
        c.field(at, "targetHost", names::host_or_ip(&tunnel.target_host));
        c.field(at, "targetPort", numbers::port(tunnel.target_port));
    });
    c.optional(at, "retryBudget", &policy.retry_budget, |c, at, budget| {
        c.field(at, "percent", if_some(budget.percent, numbers::percent));
        c.field(at, "budgetInterval", if_some(budget.budget_interval, numbers::duration_or_zero));
    });
}

fn port_policy(c: &mut Checker, at: &FieldPath, policy: &PortTrafficPolicy) {
    c.require(policy.port.is_some(), at, "port", "`port` is required");
    let only_port = PortTrafficPolicy { port: policy.port.clone(), ..PortTrafficPolicy::default() };
    c.require_content(*policy != only_port, at, "the port's traffic policy is empty");
    c.optional(at, "port", &policy.port, port_selector);
    let detects_outliers = policy.outlier_detection.is_some();
    c.optional(at, "loadBalancer", &policy.load_balancer, |c, at, lb| load_balancer(c, at, lb, detects_outliers));
    c.optional(at, "connectionPool", &policy.connection_pool, connection_pool);
    c.optional(at, "outlierDetection", &policy.outlier_detection, outlier_detection);
    c.optional(at, "tls", &policy.tls, client_tls);
}

pub(crate) fn connection_pool(c: &mut Checker, at: &FieldPath, pool: &ConnectionPool) {
    c.require_content(pool.tcp.is_some() || pool.http.is_some(), at, "a connection pool needs `tcp` or `http`");
    c.optional(at, "tcp", &pool.tcp, |c, at, tcp| {
        c.field(at, "connectTimeout", if_some(tcp.connect_timeout, numbers::duration));
        c.field(at, "maxConnectionDuration", if_some(tcp.max_connection_duration, numbers::duration));
        c.field(at, "idleTimeout", if_some(tcp.idle_timeout, numbers::duration_or_zero));
        c.optional(at, "tcpKeepalive", &tcp.tcp_keepalive, tcp_keepalive);
    });
    c.optional(at, "http", &pool.http, |c, at, http| {
        c.field(at, "idleTimeout", if_some(http.idle_timeout, numbers::duration));
        c.field(at, "maxConcurrentStreams", numbers::within(http.max_concurrent_streams, 0..=i32::MAX as u32));
        if http.h2_upgrade_policy == H2UpgradePolicy::Upgrade {
            c.forbid(at, "when `h2UpgradePolicy` is `UPGRADE`", &[("useClientProtocol", http.use_client_protocol)]);
        }
        c.optional(at, "http2KeepAlive", &http.http2_keep_alive, |c, at, keep_alive| {
            for (name, value) in [("interval", keep_alive.interval), ("timeout", keep_alive.timeout)] {
                let value = value.ok_or_else(|| Flaw::new(format!("`{name}` is required")));
                c.field(at, name, value.and_then(numbers::duration));
            }
        });
    });
}

pub(crate) fn tcp_keepalive(c: &mut Checker, at: &FieldPath, keepalive: &TcpKeepalive) {
    c.field(at, "time", if_some(keepalive.time, numbers::duration));
    c.field(at, "interval", if_some(keepalive.interval, numbers::duration));
}

pub(crate) fn outlier_detection(c: &mut Checker, at: &FieldPath, outlier: &OutlierDetection) {
    c.field(at, "interval", if_some(outlier.interval, numbers::duration));
    c.field(at, "baseEjectionTime", if_some(outlier.base_ejection_time, numbers::duration));
    c.field(at, "maxEjectionPercent", numbers::percent(outlier.max_ejection_percent));
    c.field(at, "minHealthPercent", numbers::percent(outlier.min_health_percent));
    let deprecated = "this is deprecated; use `consecutiveGatewayErrors` or `consecutive5xxErrors`";
    c.warn_if(outlier.consecutive_errors != 0, at, "consecutiveErrors", deprecated);
    if !outlier.split_external_local_origin_errors {
        let is_set = outlier.consecutive_local_origin_failures.is_some_and(|failures| failures > 0);
        c.forbid(at, "without `splitExternalLocalOriginErrors`", &[("consecutiveLocalOriginFailures", is_set)]);
    }
    c.each(at, "outlierDetectionHttpErrorCodes", &outlier.outlier_detection_http_error_codes, |c, at, code| {
        c.here(at, numbers::within(*code, 100..=599));
    });
}

pub(crate) fn client_tls(c: &mut Checker, at: &FieldPath, settings: &ClientTls) {
    let paths = [
        ("clientCertificate", &settings.client_certificate),
        ("privateKey", &settings.private_key),
        ("caCertificates", &settings.ca_certificates),
        ("caCrl", &settings.ca_crl),
    ];
    for (name, path) in paths {
        c.field(at, name, http::line(path));
    }
    let files = paths.map(|(name, path)| (name, !path.is_empty()));
    let has_credential = !settings.credential_name.is_empty();
    c.field(at, "credentialName", http::line(&settings.credential_name));
    c.field(at, "sni", tls::server_name(&settings.sni));
    c.strings(at, "subjectAltNames", &settings.subject_alt_names, tls::subject_alt_name);
    if let Some((namespace, _)) = settings.credential_name.strip_prefix("configmap://").and_then(|n| n.split_once('/'))
    {
        c.require(namespace == c.namespace, at, "credentialName", "the ConfigMap must be in the same namespace");
    }
    if !matches!(settings.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual) {
        return;
    }
    if settings.insecure_skip_verify == Some(true) {
        let verifies = [
            ("caCertificates", !settings.ca_certificates.is_empty()),
            ("subjectAltNames", !settings.subject_alt_names.is_empty()),
            ("credentialName", has_credential && settings.mode == ClientTlsMode::Simple),
        ];
        c.forbid(at, "with `insecureSkipVerify`", &verifies);
    }
    if has_credential {
        c.forbid(at, "with `credentialName`", &files);
    } else if settings.mode == ClientTlsMode::Mutual {
        for (name, is_set) in &files[..2] {
            c.require(*is_set, at, name, "`MUTUAL` needs `credentialName`, or `clientCertificate` and `privateKey`");
        }
    }
}
