use super::reference::{backend_object_ref, local_ref};
use crate::check::{Checker, Flaw, Verdict, ensure, http, if_some, names, numbers};
use crate::gateway_api::*;
use crate::{FieldPath, Text};

pub(super) fn filters(c: &mut Checker, at: &FieldPath, filters: &[Filter], is_grpc: bool) {
    c.at_most(at, "filters", filters, 16);
    c.each(at, "filters", filters, |c, at, item| {
        let is_http =
            matches!(item.filter_type, FilterType::RequestRedirect | FilterType::UrlRewrite | FilterType::Cors);
        c.require(!(is_grpc && is_http), at, "type", "this filter is only for an HTTPRoute");
        filter(c, at, item);
    });
    c.unique(at, "filters", filters, "purpose", |filter| match filter.filter_type {
        FilterType::RequestMirror | FilterType::ExtensionRef => None,
        FilterType::UrlRewrite => Some(FilterType::RequestRedirect),
        other => Some(other),
    });
}

pub(super) fn replaces_prefix(filter: &Filter) -> bool {
    let redirect = filter.request_redirect.as_ref().and_then(|redirect| redirect.path.as_ref());
    let rewrite = filter.url_rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref());
    redirect.or(rewrite).is_some_and(|path| path.replace_prefix_match.is_some())
}

/// Exactly the field that `type` names must be set.
fn union<T: PartialEq>(c: &mut Checker, at: &FieldPath, chosen: T, spelling: &str, fields: &[(T, &'static str, bool)]) {
    if c.has_undecoded_field(at) {
        return;
    }
    for (variant, name, is_set) in fields {
        let verb = if *is_set { "cannot be set" } else { "is required" };
        let flaw = || Flaw::new(format!("`{name}` {verb} when `type` is `{spelling}`"));
        c.field(at, name, ensure((*variant == chosen) == *is_set, flaw));
    }
}

fn filter(c: &mut Checker, at: &FieldPath, filter: &Filter) {
    let fields = [
        (FilterType::RequestHeaderModifier, "requestHeaderModifier", filter.request_header_modifier.is_some()),
        (FilterType::ResponseHeaderModifier, "responseHeaderModifier", filter.response_header_modifier.is_some()),
        (FilterType::RequestMirror, "requestMirror", filter.request_mirror.is_some()),
        (FilterType::RequestRedirect, "requestRedirect", filter.request_redirect.is_some()),
        (FilterType::UrlRewrite, "urlRewrite", filter.url_rewrite.is_some()),
        (FilterType::Cors, "cors", filter.cors.is_some()),
        (FilterType::ExtensionRef, "extensionRef", filter.extension_ref.is_some()),
    ];
    union(c, at, filter.filter_type, filter.filter_type.as_str(), &fields);
    c.optional(at, "requestHeaderModifier", &filter.request_header_modifier, |c, at, m| headers(c, at, m, true));
    c.optional(at, "responseHeaderModifier", &filter.response_header_modifier, |c, at, m| headers(c, at, m, false));
    c.optional(at, "requestMirror", &filter.request_mirror, mirror);
    c.optional(at, "requestRedirect", &filter.request_redirect, |c, at, redirect| {
        c.field(at, "hostname", if_some(redirect.hostname.as_deref(), names::subdomain));
        c.field(at, "port", if_some(redirect.port, numbers::port));
        c.field(at, "statusCode", http::redirect_code(redirect.status_code));
        c.optional(at, "path", &redirect.path, path_modifier);
    });
    c.optional(at, "urlRewrite", &filter.url_rewrite, |c, at, rewrite| {
        c.field(at, "hostname", if_some(rewrite.hostname.as_deref(), names::subdomain));
        c.optional(at, "path", &rewrite.path, path_modifier);
    });
    c.optional(at, "cors", &filter.cors, cors);
    c.optional(at, "extensionRef", &filter.extension_ref, local_ref);
}

fn headers(c: &mut Checker, at: &FieldPath, modifier: &HeaderModifier, is_request: bool) {
    for (field, headers) in [("set", &modifier.set), ("add", &modifier.add)] {
        c.at_most(at, field, headers, 16);
        c.unique(at, field, headers, "name", |header| Some(&header.name));
        c.each(at, field, headers, |c, at, Header { name, value }| {
            c.field(at, "name", numbers::length(name, 1..=256).and(http::header_name(name)));
            c.field(at, "value", numbers::length(value, 1..=4096));
            if http::is_token(name) {
                c.here(at, http::written_header(name, value, is_request));
            }
        });
    }
    c.at_most(at, "remove", &modifier.remove, 16);
    c.strings(at, "remove", &modifier.remove, http::modified_header_name);
    c.unique(at, "remove", &modifier.remove, "name", Some);
}

fn mirror(c: &mut Checker, at: &FieldPath, mirror: &RequestMirror) {
    backend_object_ref(c, &at.field("backendRef"), &mirror.backend_ref);
    c.exclusive(at, &[("percent", mirror.percent.is_some()), ("fraction", mirror.fraction.is_some())]);
    c.field(at, "percent", if_some(mirror.percent, numbers::percent));
    c.optional(at, "fraction", &mirror.fraction, |c, at, fraction| {
        c.field(at, "denominator", numbers::within(fraction.denominator, 1..=i32::MAX as u32));
        c.field(at, "numerator", numbers::within(fraction.numerator, 0..=fraction.denominator));
    });
}

fn path_modifier(c: &mut Checker, at: &FieldPath, path: &PathModifier) {
    let fields = [
        (PathModifierType::ReplaceFullPath, "replaceFullPath", &path.replace_full_path),
        (PathModifierType::ReplacePrefixMatch, "replacePrefixMatch", &path.replace_prefix_match),
    ];
    let presence = fields.map(|(variant, name, value)| (variant, name, value.is_some()));
    union(c, at, path.modifier_type, path.modifier_type.as_str(), &presence);
    for (_, name, value) in fields {
        c.field(at, name, if_some(value.as_deref(), |path| numbers::length(path, 0..=1024).and(http::line(path))));
    }
}

fn cors(c: &mut Checker, at: &FieldPath, cors: &Cors) {
    cors_list(c, at, "allowOrigins", &cors.allow_origins, origin);
    cors_list(c, at, "allowMethods", &cors.allow_methods, http::cors_method);
    cors_list(c, at, "allowHeaders", &cors.allow_headers, http::header_name);
    c.at_most(at, "exposeHeaders", &cors.expose_headers, 64);
    c.strings(at, "exposeHeaders", &cors.expose_headers, http::header_name);
    c.field(at, "maxAge", numbers::within(cors.max_age, 1..=i32::MAX as u32));
}

fn cors_list(c: &mut Checker, at: &FieldPath, name: &'static str, list: &[Text], rule: fn(&str) -> Verdict) {
    c.at_most(at, name, list, 64);
    c.unique(at, name, list, "value", Some);
    c.strings(at, name, list, |item| match item {
        "*" => ensure(list.len() == 1, || Flaw::new("`*` cannot be listed with other values")),
        _ => numbers::length(item, 1..=256).and(rule(item)),
    });
}

fn origin(text: &str) -> Verdict {
    let is_valid = text.strip_prefix("https://").or(text.strip_prefix("http://")).is_some_and(|authority| {
        let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
        port.parse::<u16>().is_ok() && (host == "*" || names::wildcard_subdomain(&host.to_ascii_lowercase()).is_ok())
    });
    ensure(is_valid, || Flaw::not(text, "an origin").help("write it like `https://example.com`, with no path"))
}
