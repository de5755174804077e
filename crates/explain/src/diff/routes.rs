//! Which requests and connections are handled differently.

use std::collections::BTreeSet;

use lateen_model::{
    Binding, Chain, Handler, Listener, Origin, PathMatch, RequestMatch, Route, TextMatch, words::short_host,
};

use super::{
    Both, align,
    outlook::{Outlook, Site, unshared},
    report::{Finding, RouteChange, cite},
};
use crate::{phrases, world::World};

const UNKNOWN: &str = "is not known";
const OTHER_HOSTS: &str = "any other host";

pub(super) fn compare(outlooks: Both<&Outlook>, worlds: Both<&World>) -> BTreeSet<Finding> {
    let sites = unshared(outlooks.map(|it| &it.hosts[..])).map(|side| side.map(|it| ((&it.table, host(it)), it)));
    let requests = align(sites).into_values().filter(Both::differs).flat_map(|sites| of_site(sites, worlds));

    let chains = unshared(outlooks.map(|it| &it.listeners[..])).map(|side| {
        side.flat_map(|listener| listener.all_chains().map(move |chain| (&**listener, chain)))
            .filter(|(_, chain)| matches!(chain.handler, Handler::Tcp(_)))
            .map(|(listener, chain)| ((&listener.name, format!("{:?}", chain.matches)), (listener, chain)))
    });
    let connections = align(chains).into_values().filter_map(|chains| of_chain(chains, worlds));
    requests.chain(connections).map(Finding::Route).collect()
}

/// The one that takes every other name is called after the outbound policy.
fn host(site: &Site) -> String {
    match site.name.as_str() {
        "allow_any" | "block_all" => OTHER_HOSTS.into(),
        name => short_host(name),
    }
}

fn of_site(sites: Both<Option<&Site>>, worlds: Both<&World>) -> Vec<RouteChange> {
    // A port's table brings its own copy of the outbound policy, which changes nothing.
    let host = sites.after.or(sites.before).map(host).filter(|host| host != OTHER_HOSTS || sites.transpose().is_some());
    let Some(host) = host else { return Vec::new() };
    let change = |calls: String, effects, origins| RouteChange {
        host: host.clone(),
        calls,
        effects,
        source: cite(worlds, origins),
    };
    let mut changes = Vec::new();
    if let Some(redirects) = sites.transpose().map(|sites| sites.map(|it| it.redirects_to_https)).filter(Both::differs)
    {
        let effects = redirects.map(|it| vec![if it { "is redirected to HTTPS" } else { "is served" }.into()]);
        changes.push(change("plain HTTP".into(), effects, Both::default()));
    }
    let lists = sites.map(|site| site.map_or(&[][..], |site| &site.routes));
    let mut seen = std::collections::HashSet::new();
    for matches in lists.after.iter().chain(lists.before).map(|route| &route.matches).filter(|it| seen.insert(*it)) {
        let routes = lists.map(|routes| routes.iter().find(|route| covers(&route.matches, matches)));
        let effects = |site: Option<&Site>, route: Option<&Route>| match (site, route) {
            (None, _) => vec![UNKNOWN.into()],
            (_, None) => vec!["has no route".into()],
            (_, Some(route)) => phrases::effects(route),
        };
        let mut effects =
            Both { before: effects(sites.before, routes.before), after: effects(sites.after, routes.after) };
        if !effects.differs() && routes.map(|route| route.map(|it| (&it.action, &it.headers, &it.cors))).differs() {
            effects.after.push("has other settings".into());
        }
        if effects.differs() {
            let are_alike = !routes.map(|route| route.map(|it| std::mem::discriminant(&it.action))).differs();
            let origins: Both<Option<&Origin>> = routes.map(|route| route?.origin.as_ref());
            changes.push(change(phrases::requests(matches), without_common(effects, are_alike), origins));
        }
    }
    if is_reordered(lists) {
        let effects = Both {
            before: vec!["takes the first".into()],
            after: vec!["may take another, since their order changes".into()],
        };
        changes.push(change("a request that several routes match".into(), effects, Both::default()));
    }
    changes
}

/// Between actions of different kinds, only the main effect is of interest.
fn without_common(effects: Both<Vec<String>>, are_alike: bool) -> Both<Vec<String>> {
    let only = |own: &[String], other: &[String]| {
        own.iter().filter(|it| !other.contains(it)).take(if are_alike { usize::MAX } else { 1 }).cloned().collect()
    };
    Both { before: only(&effects.before, &effects.after), after: only(&effects.after, &effects.before) }
}

/// Whether `wide` takes every request that `narrow` takes. It may miss that it does.
fn covers(wide: &RequestMatch, narrow: &RequestMatch) -> bool {
    let start = match &narrow.path {
        PathMatch::Text(TextMatch::Exact(path) | TextMatch::Prefix(path)) | PathMatch::Segments(path) => path.as_str(),
        PathMatch::Text(TextMatch::Regex(_)) => "",
    };
    let has_path = |part: &RequestMatch| match &part.path {
        _ if part.path == PathMatch::default() || narrow.ignore_path_case && !part.ignore_path_case => false,
        PathMatch::Text(TextMatch::Prefix(prefix)) => start.starts_with(prefix.as_str()),
        PathMatch::Segments(path) => start.strip_prefix(path.as_str()).is_some_and(|rest| rest.starts_with('/')),
        PathMatch::Text(_) => false,
    };
    wide == narrow || wide.parts().all(|part| has_path(&part) || narrow.parts().any(|own| own == part))
}

/// Routes for different exact paths or prefixes can be in any order.
fn is_reordered(lists: Both<&[Route]>) -> bool {
    let literal = |it: &RequestMatch| match &it.path {
        PathMatch::Text(TextMatch::Exact(path) | TextMatch::Prefix(path)) | PathMatch::Segments(path) => {
            path.to_lowercase()
        }
        PathMatch::Text(TextMatch::Regex(_)) => String::new(),
    };
    let may_overlap = |a: &RequestMatch, b: &RequestMatch| {
        let is_reported = covers(a, b) || covers(b, a);
        !is_reported && (literal(a).starts_with(&literal(b)) || literal(b).starts_with(&literal(a)))
    };
    let place = |route: &Route| lists.after.iter().position(|it| it.matches == route.matches);
    let kept: Vec<_> = lists.before.iter().filter_map(|route| Some((place(route)?, &route.matches))).collect();
    kept.iter()
        .enumerate()
        .any(|(at, (first, a))| kept[at..].iter().any(|(second, b)| second < first && may_overlap(a, b)))
}

fn of_chain(chains: Both<Option<(&Listener, &Chain)>>, worlds: Both<&World>) -> Option<RouteChange> {
    let effects = chains.map(|side| match side.map(|(_, chain)| &chain.handler) {
        Some(handler) if *handler == Handler::close() => "is closed".into(),
        Some(Handler::Tcp(forward)) => {
            format!("goes to {}", phrases::legs(forward.legs.iter().map(|(id, weight)| (id, *weight))))
        }
        _ => UNKNOWN.into(),
    });
    let (listener, chain) = chains.after.or(chains.before).filter(|_| effects.differs())?;
    let is_capture = matches!(listener.binding, Binding::Capture { .. });
    if !is_capture && listener.fallback.as_ref() == Some(chain) {
        // It is a copy of the outbound policy, for which the capturing listener speaks.
        return None;
    }
    let service = listener.address.ip().and_then(|ip| worlds.after.service_at(ip).or(worlds.before.service_at(ip)));
    let place = match (&chain.matches.server_names[..], &chain.matches.addresses[..], service) {
        (names @ [_, ..], ..) => phrases::some_of(names),
        (_, blocks @ [_, ..], _) => phrases::some_of(blocks),
        (.., Some(service)) => format!("{}.{}", service.name, service.namespace),
        _ if listener.address.ip().is_some_and(|ip| ip.is_unspecified()) => "any other address".into(),
        _ => listener.address.to_string(),
    };
    let port = chain.matches.port.or((!is_capture).then_some(listener.port));
    Some(RouteChange {
        host: port.map_or(place.clone(), |port| format!("{place}:{port}")),
        calls: "any connection".into(),
        effects: effects.map(|effect| vec![effect]),
        source: cite(worlds, chains.map(|side| side?.1.origin.as_ref())),
    })
}
