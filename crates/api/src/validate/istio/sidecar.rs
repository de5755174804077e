use super::destination_rule::connection_pool;
use super::gateway::{bind, host_part, namespace_part, server_tls};
use super::scope::workload_selector;
use super::virtual_service::destination;
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, if_set, items, names, numbers};
use crate::istio::*;

pub(crate) fn sidecar(c: &mut Checker, at: &FieldPath, sidecar: &Sidecar) {
    let only_selector = Sidecar { workload_selector: sidecar.workload_selector.clone(), ..Sidecar::default() };
    c.require_content(*sidecar != only_selector, at, "the Sidecar configures nothing");
    c.optional(at, "workloadSelector", &sidecar.workload_selector, workload_selector);
    c.each(at, "ingress", &sidecar.ingress, ingress);
    c.unique(at, "ingress", &sidecar.ingress, "port", |listener| Some(listener.port.number).filter(|port| *port != 0));
    c.each(at, "egress", &sidecar.egress, egress);
    c.unique(at, "egress", &sidecar.egress, "port or socket", |listener| {
        let port = listener.port.as_ref()?.number;
        Some((port, (port == 0).then_some(&listener.bind)))
    });
    let before_last = &sidecar.egress[..sidecar.egress.len().saturating_sub(1)];
    for (at, listener) in items(at, "egress", before_last) {
        c.require(listener.port.is_some(), &at, "port", "only the last egress listener can be without a port");
    }
    c.optional(at, "inboundConnectionPool", &sidecar.inbound_connection_pool, connection_pool);
    c.optional(at, "outboundTrafficPolicy", &sidecar.outbound_traffic_policy, |c, at, policy| {
        c.optional(at, "egressProxy", &policy.egress_proxy, |c, at, proxy| {
            let needs_mode = || Flaw::new("an egress proxy needs the mode `ALLOW_ANY`");
            c.here(at, ensure(policy.mode == OutboundMode::AllowAny, needs_mode));
            c.require(!proxy.host.starts_with('*'), at, "host", "an egress proxy's host cannot be a wildcard");
            c.require(proxy.port.is_some(), at, "port", "`port` is required");
            destination(c, at, proxy);
        });
    });
}

fn port(c: &mut Checker, at: &FieldPath, port: &Port) {
    c.field(at, "name", if_set(&port.name, names::label));
    c.field(at, "protocol", if_set(&port.protocol, names::protocol));
    c.forbid(at, "in a Sidecar", &[("targetPort", port.target_port != 0)]);
}

fn ingress(c: &mut Checker, at: &FieldPath, listener: &IngressListener) {
    port(c, &at.field("port"), &listener.port);
    c.field(&at.field("port"), "number", numbers::port(listener.port.number));
    c.field(at, "bind", if_set(&listener.bind, names::listening_ip));
    c.field(at, "defaultEndpoint", if_set(&listener.default_endpoint, default_endpoint));
    c.optional(at, "connectionPool", &listener.connection_pool, connection_pool);
    c.optional(at, "tls", &listener.tls, |c, at, tls| {
        let is_tls = Protocol::parse(&listener.port.protocol).is_some_and(Protocol::is_tls);
        c.here(at, ensure(is_tls, || Flaw::new("to use TLS, the port's protocol must be HTTPS or TLS")));
        let is_mesh_mode = matches!(tls.mode, ServerTlsMode::IstioMutual | ServerTlsMode::AutoPassthrough);
        c.require(!is_mesh_mode, at, "mode", "this mode is only for gateways");
        let fields = [
            ("subjectAltNames", !tls.subject_alt_names.is_empty()),
            ("httpsRedirect", tls.https_redirect),
            ("credentialName", !tls.credential_name.is_empty()),
            ("credentialNames", !tls.credential_names.is_empty()),
            ("tlsCertificates", !tls.tls_certificates.is_empty()),
        ];
        c.forbid(at, "in a Sidecar", &fields);
        server_tls(c, at, tls);
    });
}

fn default_endpoint(endpoint: &str) -> Verdict {
    if let Some(path) = endpoint.strip_prefix(names::UNIX_PREFIX) {
        return names::socket_path(path);
    }
    let is_local = endpoint.rsplit_once(':').is_some_and(|(host, port)| {
        matches!(host, "" | "127.0.0.1" | "0.0.0.0" | "[::1]" | "[::]") && port.parse().is_ok_and(|port: u16| port != 0)
    });
    ensure(is_local, || {
        Flaw::not(endpoint, "an address in the pod")
            .help("use a port of `127.0.0.1`, `0.0.0.0`, `[::1]` or `[::]`, or a `unix://` socket")
    })
}

fn egress(c: &mut Checker, at: &FieldPath, listener: &EgressListener) {
    match &listener.port {
        Some(value) => {
            port(c, &at.field("port"), value);
            bind(c, at, &listener.bind, value.number);
            let captures_socket = value.number == 0 && listener.capture_mode == CaptureMode::Iptables;
            c.require(!captures_socket, at, "captureMode", "traffic to a Unix socket cannot be captured");
        }
        None => c.field(at, "bind", if_set(&listener.bind, names::listening_ip)),
    }
    c.require(!listener.hosts.is_empty(), at, "hosts", "an egress listener needs at least one host");
    c.strings(at, "hosts", &listener.hosts, |entry| {
        let Some((namespace, host)) = entry.split_once('/') else {
            return Err(Flaw::not(entry, "of the form `namespace/host`").help("write it like `./*` or `shop/*`"));
        };
        if namespace != "~" {
            namespace_part(namespace.strip_prefix('~').unwrap_or(namespace))?;
        }
        host_part(host)
    });
}
