//! Gateway API's filters.

use std::time::Duration;

use lateen_api::{
    ResourceId,
    gateway_api::{self as api, Filter, HeaderModifier, PathModifier, RequestMirror, RequestRedirect},
};
use lateen_model::{
    Cors, Fraction, HeaderEdits, Headers, Mirror, PathRewrite, Redirect, RedirectPort, Text, TextMatch,
};

use super::destination;
use crate::{
    Cx,
    routing::{Destination, istio_http::header_edits},
};

#[derive(Default)]
pub(super) struct Effects {
    pub(super) headers: Headers,
    pub(super) authority: Option<Text>,
    pub(super) path: Option<PathRewrite>,
    pub(super) redirect: Option<Redirect>,
    pub(super) mirrors: Vec<Mirror<Destination>>,
    pub(super) cors: Option<Cors>,
}

impl Effects {
    pub(super) fn suit_a_backend(&self) -> bool {
        self.path.is_none() && self.redirect.is_none() && self.mirrors.is_empty() && self.cors.is_none()
    }
}

/// `None` if a filter is unknown. It may be what protects the route, so it cannot be skipped.
pub(super) fn effects(cx: &Cx, route: &ResourceId, filters: &[Filter]) -> Option<Effects> {
    let mut effects = Effects::default();
    for filter in filters {
        if filter.extension_ref.is_some() {
            return None;
        }
        if let Some(modifier) = &filter.request_header_modifier {
            let (request, authority) = edits(modifier);
            effects.headers.request = request;
            effects.authority = effects.authority.or(authority);
        }
        if let Some(modifier) = &filter.response_header_modifier {
            effects.headers.response = edits(modifier).0;
        }
        if let Some(rewrite) = &filter.url_rewrite {
            effects.authority = rewrite.hostname.clone().or(effects.authority);
            effects.path = rewrite.path.as_ref().and_then(path);
        }
        effects.redirect = effects.redirect.or(filter.request_redirect.as_ref().map(redirect));
        effects.cors = effects.cors.or(filter.cors.as_ref().map(cors));
        effects.mirrors.extend(filter.request_mirror.as_ref().and_then(|it| mirror(cx, route, it)));
    }
    Some(effects)
}

fn edits(modifier: &HeaderModifier) -> (HeaderEdits, Option<Text>) {
    let pairs =
        |headers: &[api::Header]| -> Vec<_> { headers.iter().map(|it| (it.name.clone(), it.value.clone())).collect() };
    header_edits(pairs(&modifier.set), pairs(&modifier.add), modifier.remove.clone())
}

fn path(modifier: &PathModifier) -> Option<PathRewrite> {
    let whole = modifier.replace_full_path.clone().map(|path| if path.is_empty() { "/".into() } else { path });
    whole.map(PathRewrite::Whole).or(modifier.replace_prefix_match.clone().map(PathRewrite::Segments))
}

fn redirect(redirect: &RequestRedirect) -> Redirect {
    Redirect {
        status: redirect.status_code,
        scheme: redirect.scheme.map(|scheme| Text::new_static(scheme.as_str())),
        authority: redirect.hostname.clone(),
        port: match (redirect.port, redirect.scheme) {
            (Some(port), _) => RedirectPort::Number(port),
            (None, Some(_)) => RedirectPort::Implied,
            (None, None) => RedirectPort::OfRequest,
        },
        path: redirect.path.as_ref().and_then(path),
    }
}

fn mirror(cx: &Cx, route: &ResourceId, mirror: &RequestMirror) -> Option<Mirror<Destination>> {
    let backend = &mirror.backend_ref;
    let fraction =
        mirror.fraction.as_ref().map(|it| 100.0 * f64::from(it.numerator) / f64::from(it.denominator.max(1)));
    let share = mirror.percent.map(f64::from).or(fraction).map_or(Fraction::ALL, Fraction::percent);
    let target = destination(
        cx,
        route,
        (&backend.group, &backend.kind),
        backend.namespace.as_ref(),
        &backend.name,
        backend.port,
    );
    (share > Fraction::NONE).then_some(Mirror { target, share })
}

fn cors(cors: &api::Cors) -> Cors {
    let origin = |origin: &Text| match origin.split_once('*') {
        Some((before, after)) if origin != "*" => {
            TextMatch::Regex(format!("{}[^/]+{}", regex_syntax::escape(before), regex_syntax::escape(after)).into())
        }
        _ => TextMatch::Exact(origin.clone()),
    };
    Cors {
        origins: cors.allow_origins.iter().map(origin).collect(),
        methods: cors.allow_methods.clone(),
        headers: cors.allow_headers.clone(),
        exposed: cors.expose_headers.clone(),
        max_age: Some(Duration::from_secs(cors.max_age.into())),
        credentials: cors.allow_credentials,
        forward_unmatched: false,
    }
}
