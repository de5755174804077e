//! A virtual host, first as a plan and then with its routes.
//!
//! A plan names the route resources that compete for a host, and does not change when their rules do. It is the key
//! under which the virtual host is derived, so every scope with the same plan shares the result.

use std::cmp::Reverse;

use lateen_model::{Action, PathMatch, Route, ServiceKey, Text, TextMatch, VirtualHost};
use lateen_reactive::Hashed;

use super::{
    Bound, Family, Site,
    bind::{http_routes, service_route},
};
use crate::{Cx, proxy::Namespaces};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct HostPlan {
    pub(crate) name: Text,
    pub(crate) domains: Vec<Text>,
    /// More domains, each for the proxies of one namespace.
    pub(crate) short_names: Vec<(Text, Text)>,
    pub(crate) content: Content,
    pub(crate) attempt_count: bool,
    pub(crate) forwarded_host: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    /// The first source with a rule for the proxy decides, with those that merge with it. If none has one, requests go
    /// to the service's port; without a service there is no such virtual host.
    Contested {
        sources: Vec<Source>,
        service: Option<(ServiceKey, u16)>,
    },
    /// Every source adds its routes.
    Shared {
        sources: Vec<Source>,
        redirect_to_https: bool,
    },
    Fixed(Box<Route>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) routes: Hashed<Bound>,
    pub(crate) site: Site,
}

impl HostPlan {
    pub(crate) fn new(name: Text, domains: Vec<Text>, content: Content, options: &crate::proxy::Options) -> Self {
        let (attempt_count, forwarded_host) = (options.attempt_count, options.forwarded_host);
        Self { name, domains, short_names: Vec::new(), content, attempt_count, forwarded_host }
    }

    pub fn name(&self) -> &Text {
        &self.name
    }

    pub fn takes_any_host(&self) -> bool {
        self.domains.iter().any(|domain| domain == "*")
    }

    pub fn redirects_to_https(&self) -> bool {
        matches!(self.content, Content::Shared { redirect_to_https: true, .. })
    }

    fn domains_of_proxy(&self, cx: &Cx) -> Vec<Text> {
        let own = self.short_names.iter().map(|(namespace, _)| namespace.clone()).collect::<Namespaces>().of_proxy(cx);
        let short_names = self.short_names.iter().filter(|(namespace, _)| Some(namespace) == own.as_ref());
        self.domains.iter().chain(short_names.map(|(_, name)| name)).cloned().collect()
    }
}

/// The domains of the [`virtual_host`], or none if there is no such host. No edit to a rule reruns the caller.
pub fn host_domains(cx: &Cx, plan: &Hashed<HostPlan>) -> Vec<Text> {
    fn exists(cx: &Cx, plan: &Hashed<HostPlan>) -> bool {
        virtual_host(cx, plan).is_some()
    }
    let depends_on_rules = matches!(plan.content, Content::Contested { service: None, .. });
    if depends_on_rules && !cx.get(exists, plan) { Vec::new() } else { plan.domains_of_proxy(cx) }
}

pub fn virtual_host(cx: &Cx, plan: &HostPlan) -> Option<VirtualHost> {
    let (routes, domains) = (host_routes(cx, plan)?, plan.domains_of_proxy(cx));
    let (name, attempt_count, redirect_to_https) = (plan.name.clone(), plan.attempt_count, plan.redirects_to_https());
    (!domains.is_empty()).then_some(VirtualHost { name, domains, routes, redirect_to_https, attempt_count })
}

/// Unlike its domains, a host's routes are the same for most namespaces.
pub fn host_routes(cx: &Cx, plan: &HostPlan) -> Option<Vec<Route>> {
    let routes_of = |source: &Source| http_routes(cx, &source.routes, &source.site);
    let mut routes = match &plan.content {
        Content::Fixed(route) => vec![Route::clone(route)],
        Content::Shared { sources, .. } => {
            merge(sources.iter().map(|source| (source.routes.family, routes_of(source))))
        }
        Content::Contested { sources, service } => {
            let mut applying =
                sources.iter().map(|it| (&it.routes, routes_of(it))).filter(|(_, routes)| !routes.is_empty());
            match applying.next() {
                None => service.as_ref().map(|(service, port)| vec![service_route(cx, service, *port)])?,
                Some((first, routes)) if first.family == (Family::Istio { merge: false }) => routes,
                Some((first, routes)) => {
                    let joins = |other: &Bound| {
                        other.family == first.family
                            && (first.family != Family::GatewayApi || other.id.namespace == first.id.namespace)
                    };
                    let others = applying.filter(|(other, _)| joins(other)).map(|(_, routes)| routes);
                    merge([routes].into_iter().chain(others).map(|routes| (first.family, routes)))
                }
            }
        }
    };
    for route in &mut routes {
        if let Action::Forward(forward) = &mut route.action {
            forward.forwarded_host = plan.forwarded_host;
        }
    }
    Some(routes)
}

/// Gateway API's routes go by how specific they are, and Istio's follow in the order written. Ties go to the older
/// resource. Routes that take everything come last, and only the first of them can ever match.
fn merge(lists: impl Iterator<Item = (Family, Vec<Route>)>) -> Vec<Route> {
    let mut routes: Vec<_> =
        lists.flat_map(|(family, routes)| routes.into_iter().map(move |route| (family, route))).collect();
    routes.sort_by_key(|(family, route)| {
        (route.matches.takes_everything(), Reverse((*family == Family::GatewayApi).then(|| specificity(route))))
    });
    let reachable =
        routes.iter().position(|(_, route)| route.matches.takes_everything()).map_or(routes.len(), |last| last + 1);
    routes.into_iter().take(reachable).map(|(_, route)| route).collect()
}

fn specificity(route: &Route) -> impl Ord + use<> {
    let matches = &route.matches;
    let path = match &matches.path {
        PathMatch::Text(TextMatch::Exact(path)) => (2, path.len()),
        PathMatch::Text(TextMatch::Prefix(path)) | PathMatch::Segments(path) => (1, path.len()),
        PathMatch::Text(TextMatch::Regex(pattern)) => (0, pattern.len()),
    };
    let method = matches.headers.iter().any(|header| header.name == ":method");
    (path, method, matches.headers.len(), matches.query.len())
}
