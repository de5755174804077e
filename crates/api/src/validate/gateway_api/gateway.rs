use super::reference::{group_and_kind, local_ref, object_name, object_ref, secret_ref};
use crate::FieldPath;
use crate::check::{Checker, Flaw, Verdict, ensure, if_set, if_some, names, numbers};
use crate::gateway_api::*;
use crate::validate::kube::label_selector;

/// A name like `example.com/name`.
fn prefixed(text: &str) -> Verdict {
    let is_valid = text.split_once('/').is_some_and(|(domain, path)| {
        names::subdomain(domain).is_ok() && !path.is_empty() && path.bytes().all(|byte| byte.is_ascii_graphic())
    });
    ensure(is_valid && text.len() <= 253, || Flaw::not(text, "a name with a domain, like `example.com/name`"))
}

pub(crate) fn gateway_class(c: &mut Checker, at: &FieldPath, class: &GatewayClass) {
    c.field(at, "controllerName", prefixed(&class.controller_name));
    c.require(class.description.chars().count() <= 64, at, "description", "it can be at most 64 characters long");
    c.optional(at, "parametersRef", &class.parameters_ref, object_ref);
}

pub(crate) fn gateway(c: &mut Checker, at: &FieldPath, gateway: &Gateway) {
    c.field(at, "gatewayClassName", object_name(&gateway.gateway_class_name));
    c.require(!gateway.listeners.is_empty(), at, "listeners", "a Gateway needs at least one listener");
    c.at_most(at, "listeners", &gateway.listeners, 64);
    c.each(at, "listeners", &gateway.listeners, listener);
    c.unique(at, "listeners", &gateway.listeners, "name", |listener| Some(&listener.name));
    c.unique(at, "listeners", &gateway.listeners, "port, protocol and host name", |listener| {
        Some((listener.port, &listener.protocol, &listener.hostname))
    });
    c.at_most(at, "addresses", &gateway.addresses, 16);
    c.each(at, "addresses", &gateway.addresses, |c, at, address| match address.address_type.as_str() {
        "IPAddress" => c.field(at, "value", if_set(&address.value, names::ip)),
        "Hostname" => c.field(at, "value", if_set(&address.value, names::wildcard_subdomain)),
        "NamedAddress" => c.field(at, "value", numbers::length(&address.value, 0..=253)),
        other => c.field(at, "type", prefixed(other).map_err(|flaw| flaw.suggest(other, &["IPAddress", "Hostname"]))),
    });
    c.unique(at, "addresses", &gateway.addresses, "value", |address| {
        (!address.value.is_empty()).then_some((&address.address_type, &address.value))
    });
    c.optional(at, "infrastructure", &gateway.infrastructure, infrastructure);
    let namespaces = at.field("allowedListeners").field("namespaces");
    c.optional(&namespaces, "selector", &gateway.allowed_listeners.namespaces.selector, label_selector);
    c.optional(at, "tls", &gateway.tls, gateway_tls);
}

fn listener(c: &mut Checker, at: &FieldPath, listener: &Listener) {
    let protocol = listener.protocol.as_str();
    c.field(at, "name", names::subdomain(&listener.name));
    c.field(at, "hostname", if_some(listener.hostname.as_deref(), names::wildcard_subdomain));
    c.field(at, "port", numbers::port(listener.port));
    c.field(at, "protocol", prefixed(protocol).or_else(|_| names::label(protocol)));
    let misplaced = [
        ("tls", listener.tls.is_some() && matches!(protocol, "HTTP" | "TCP" | "UDP")),
        ("hostname", listener.hostname.is_some() && matches!(protocol, "TCP" | "UDP")),
    ];
    c.forbid(at, "for this protocol", &misplaced);
    c.require(protocol != "TLS" || listener.tls.is_some(), at, "tls", "a TLS listener needs `tls`");
    c.optional(at, "tls", &listener.tls, |c, at, tls| {
        let terminates = tls.mode == TlsMode::Terminate;
        c.require(terminates || protocol != "HTTPS", at, "mode", "to pass TLS through, use the protocol `TLS`");
        let has_certificate = !tls.certificate_refs.is_empty() || !tls.options.is_empty();
        c.require_content(has_certificate || !terminates, at, "ending TLS needs `certificateRefs` or `options`");
        c.at_most(at, "certificateRefs", &tls.certificate_refs, 64);
        c.each(at, "certificateRefs", &tls.certificate_refs, secret_ref);
        c.field(at, "options", numbers::count(tls.options.len(), 16));
        c.entries(at, "options", &tls.options, |_, value| numbers::length(value, 0..=4096));
    });
    let (at, routes) = (at.field("allowedRoutes"), &listener.allowed_routes);
    c.at_most(&at, "kinds", &routes.kinds, 8);
    c.each(&at, "kinds", &routes.kinds, |c, at, kind| group_and_kind(c, at, &kind.group, &kind.kind));
    c.optional(&at.field("namespaces"), "selector", &routes.namespaces.selector, label_selector);
}

fn infrastructure(c: &mut Checker, at: &FieldPath, infrastructure: &Infrastructure) {
    c.field(at, "labels", numbers::count(infrastructure.labels.len(), 8));
    c.entries(at, "labels", &infrastructure.labels, names::label_pair);
    c.field(at, "annotations", numbers::count(infrastructure.annotations.len(), 16));
    c.entries(at, "annotations", &infrastructure.annotations, |key, value| {
        names::label_key(key).and(numbers::length(value, 0..=4096))
    });
    c.optional(at, "parametersRef", &infrastructure.parameters_ref, local_ref);
}

fn gateway_tls(c: &mut Checker, at: &FieldPath, tls: &GatewayTls) {
    c.optional(at, "backend", &tls.backend, |c, at, backend| {
        c.optional(at, "clientCertificateRef", &backend.client_certificate_ref, secret_ref);
    });
    c.optional(at, "frontend", &tls.frontend, |c, at, frontend| {
        frontend_tls(c, &at.field("default"), &frontend.default);
        c.at_most(at, "perPort", &frontend.per_port, 64);
        c.unique(at, "perPort", &frontend.per_port, "port", |entry| Some(entry.port));
        c.each(at, "perPort", &frontend.per_port, |c, at, entry| {
            c.field(at, "port", numbers::port(entry.port));
            frontend_tls(c, &at.field("tls"), &entry.tls);
        });
    });
}

fn frontend_tls(c: &mut Checker, at: &FieldPath, config: &FrontendTlsConfig) {
    c.optional(at, "validation", &config.validation, |c, at, validation| {
        let authorities = &validation.ca_certificate_refs;
        c.require(!authorities.is_empty(), at, "caCertificateRefs", "checking clients needs at least one CA");
        c.at_most(at, "caCertificateRefs", authorities, 16);
        c.each(at, "caCertificateRefs", authorities, object_ref);
    });
}
