//! A request at a proxy: from its head to the upstream that it is sent to.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use lateen_api::Text;
use lateen_compile::{Cx, Surface, host_domains, virtual_host};
use lateen_model::{
    Abort, Action, Direction, Forward, HeaderEdits, Host, HttpServer, HttpSettings, Route, Routes, UpstreamId,
    VirtualHost,
    evaluate::{Announced, Router, joined, without_port},
};

use super::{
    Call, Journey, Log, Request, Station, access,
    listener::{Admitted, table_name},
    tokens,
    upstream::Wish,
};
use crate::{
    explanation::{End, Fate, Topic},
    phrases::{self, part, percent},
};

const MAX_NEAR_MISSES: usize = 3;

/// An exact name is preferred, then the longest wildcard.
pub(super) fn host_for(cx: &Cx, surface: &Surface, routes: &Routes, authority: &str) -> Option<Arc<VirtualHost>> {
    let table = match routes {
        Routes::Fixed { host, .. } => return Some(host.clone()),
        Routes::Table(name) => surface.all_tables().find(|table| table.name == *name)?,
    };
    let name = if table.ignore_port { without_port(authority) } else { authority }.to_ascii_lowercase();
    let fit = |domain: &Text| match domain.strip_prefix('*') {
        Some(ending) => (name.len() > ending.len() && name.ends_with(ending)).then_some(ending.len()),
        None => (*domain == name).then_some(usize::MAX),
    };
    let plans = table.hosts.iter().flat_map(|page| page.iter());
    let fitting = plans.filter_map(|plan| Some((host_domains(cx, plan).iter().filter_map(fit).max()?, plan)));
    virtual_host(cx, fitting.max_by_key(|(fit, _)| *fit)?.1).map(Arc::new)
}

impl<'w> Journey<'w> {
    pub(super) fn serve(
        &self,
        cx: &Cx,
        log: &mut Log,
        admitted: &Admitted<'_, 'w>,
        server: &HttpServer,
        mut call: Call,
    ) -> End {
        let station = admitted.station;
        let Some(mut request) = call.request.take().filter(|_| call.layers.is_empty()) else {
            log.note(Topic::Listener, "what it gets is not HTTP");
            return if call.layers.is_empty() { call.is_cut(station.name(), false) } else { station.answers(400) };
        };
        if let Err(status) = tidy(log, &server.settings, &mut request) {
            return station.answers(status);
        }
        let remote = server.settings.reported_client(&request.headers).unwrap_or(admitted.remote);
        describe_caller(admitted, &server.settings, &mut request);
        let denied = |status| End::Fate(Fate::Answered { status, by: station.name(), is_denied: true });
        if let Some(rules) = &admitted.chain.access {
            access::with_attempt(admitted.names(), &call, remote, Some(&request), |it| {
                access::ask_authorizers(log, rules, it)
            });
            if !rules.tokens.is_empty()
                && let Err(status) = tokens::check(log, &rules.tokens, &mut request, self.now)
            {
                return denied(status);
            }
        }
        if !access::judge(log, admitted, &call, remote, Some(&request)) {
            return denied(403);
        }
        let Some(host) = host_for(cx, admitted.surface, &server.routes, &request.authority) else {
            let table = table_name(&server.routes);
            log.note(Topic::Route, format!("no route of the table {table} is for the host {}", request.authority));
            return station.answers(404);
        };
        if host.redirect_to_https && !request.is_https {
            log.cite(Topic::Route, "the server redirects to HTTPS", admitted.chain.origin.as_ref());
            return station.answers(301);
        }
        call.reader = Some(station.name());
        self.route(cx, log, station, (&Router::new(host), admitted.direction), call, request)
    }

    pub(super) fn route(
        &self,
        cx: &Cx,
        log: &mut Log,
        station: &Station<'w>,
        (router, direction): (&Router, Direction),
        call: Call,
        request: Request,
    ) -> End {
        let position = router.find(&request);
        let route = position.map(|position| &router.host().routes[position]);
        match route {
            None => log.note(Topic::Route, format!("none of those for {} matches", request.authority)),
            Some(route) if direction == Direction::Outbound => {
                log.cite(Topic::Route, taken(route, &request), route.origin.as_ref())
            }
            Some(_) => {}
        }
        near_misses(log, router, position, &request);
        let Some(route) = route else { return station.answers(404) };
        let fault = route.fault.clone().unwrap_or_default();
        if let Some(delay) = fault.delay {
            log.note(Topic::Fault, format!("{} of calls wait {:?}", percent(part(delay.share)), delay.time));
        }
        let aborted = fault.abort.map_or(0.0, |(_, share)| part(share));
        log.fork(vec![(1.0 - aborted, None), (aborted, fault.abort)], |log, abort| {
            let Some((abort, _)) = abort else { return self.act(cx, log, station, (router, route), &call, &request) };
            log.note(Topic::Fault, format!("aborted with {}", phrases::abort(abort)));
            match abort {
                Abort::Http(status) => station.answers(status),
                Abort::Grpc(grpc_status) => End::Fate(Fate::Aborted { grpc_status, by: station.name() }),
            }
        })
    }

    fn act(
        &self,
        cx: &Cx,
        log: &mut Log,
        station: &Station<'w>,
        (router, route): (&Router, &Route),
        call: &Call,
        request: &Request,
    ) -> End {
        if route.cors.as_ref().is_some_and(|cors| router.answers_preflight(cors, request)) {
            log.note(Topic::Route, "it answers the CORS preflight itself");
            return station.answers(200);
        }
        let forward = match &route.action {
            Action::Forward(forward) => forward,
            Action::Respond { status, .. } => {
                let is_denied = route.origin.is_none() && *status == 502;
                return End::Fate(Fate::Answered { status: *status, by: station.name(), is_denied });
            }
            Action::Redirect(redirect) => {
                log.note(Topic::Rewrite, format!("to {}", router.location(redirect, &route.matches, request)));
                return station.answers(redirect.status);
            }
        };
        let is_inbound = |id: &UpstreamId| matches!(id, UpstreamId::Inbound { .. } | UpstreamId::InboundPassthrough);
        if !route.targets().all(|target| is_inbound(&target.upstream)) {
            log.note(Topic::Retries, phrases::patience(forward).join("; "));
        }
        for mirror in &forward.mirrors {
            let (share, to) = (percent(part(mirror.share)), mirror.target.upstream.in_words());
            log.note(Topic::Upstream, format!("a copy of {share} of calls goes to {to}, whose answer is dropped"));
        }
        let legs = forward.legs.iter().enumerate().map(|(position, leg)| (f64::from(leg.weight), position));
        log.fork(legs.collect(), |log, leg| {
            let request = rewrite(log, router, route, (forward, leg), request.clone());
            let wish = Wish {
                id: &forward.legs[leg].target.upstream,
                announced: Announced::Http,
                host: Some(Host::new(without_port(&request.authority).trim_matches(['[', ']'])).text()),
                port: request
                    .authority
                    .rsplit_once(':')
                    .and_then(|(_, it)| it.parse().ok())
                    .unwrap_or(call.destination.port()),
                tunnel: None,
                missing_status: Some(forward.missing_status),
            };
            self.send(cx, log, station, &wish, Call { request: Some(request), ..call.clone() })
        })
    }
}

/// Gives the status that refuses a request which no proxy takes.
fn tidy(log: &mut Log, settings: &HttpSettings, request: &mut Request) -> Result<(), u16> {
    if request.method.as_str().bytes().any(|byte| byte.is_ascii_lowercase()) {
        log.note(Topic::Listener, "a method must be in capitals");
        return Err(400);
    }
    if request.method == Method::CONNECT {
        log.note(Topic::Listener, "no route takes CONNECT");
        return Err(404);
    }
    let normal = settings.path.apply(&request.target);
    if normal != request.target {
        log.note(Topic::Rewrite, format!("the path is normalised to {normal}"));
        request.target = normal;
    }
    request.claims.clear();
    Ok(())
}

fn describe_caller(admitted: &Admitted, settings: &HttpSettings, request: &mut Request) {
    const PROTO: &str = "x-forwarded-proto";
    let headers = &mut request.headers;
    if settings.trusted_hops.is_some() {
        let clients = joined(headers, "x-forwarded-for").map(|it| format!("{it},")).unwrap_or_default();
        put(headers, "x-forwarded-for", &format!("{clients}{}", admitted.remote), true);
    }
    if settings.believed_hops() == 0 || !headers.contains_key(PROTO) {
        put(headers, PROTO, if admitted.is_secured { "https" } else { "http" }, true);
    }
    request.is_https = headers.get(PROTO).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"https"));
}

fn put(headers: &mut HeaderMap, name: &str, value: &str, replaces: bool) {
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        // A map that is full leaves the request as it is.
        let _ = if replaces {
            headers.try_insert(name, value).map(drop)
        } else {
            headers.try_append(name, value).map(drop)
        };
    }
}

fn taken(route: &Route, request: &Request) -> String {
    let (host, effect) = (&request.authority, phrases::effects(route).swap_remove(0));
    let is_known = route.targets().any(|target| matches!(target.upstream, UpstreamId::Outbound { .. }));
    match (&route.origin, &route.action) {
        (Some(_), _) if route.matches.takes_everything() => format!("any request {effect}"),
        (Some(_), _) => format!("{}, so it {effect}", route.matches),
        (None, Action::Respond { status: 502, .. }) => {
            format!("{host} is not a host that it knows, and the outbound policy blocks all others")
        }
        (None, _) if is_known => format!("no resource has a route for {host}, so it {effect}"),
        (None, _) => format!("{host} is not a host that it knows, so it {effect}"),
    }
}

/// The routes that miss by one condition, or by the fewest if none matched, and those that come too late.
fn near_misses(log: &mut Log, router: &Router, taken: Option<usize>, request: &Request) {
    let others = router.host().routes.iter().enumerate().filter(|(position, _)| Some(*position) != taken);
    let mut misses: Vec<_> = others
        .filter(|(_, route)| !route.matches.takes_everything())
        .map(|(position, route)| {
            let failing = route.matches.parts().filter(|part| !router.takes(part, request));
            (failing.map(|part| part.to_string()).collect::<Vec<_>>(), position, route)
        })
        .filter(|(failing, position, _)| match taken {
            Some(taken) if *position > taken => failing.is_empty(),
            Some(_) => failing.len() == 1,
            None => true,
        })
        .collect();
    // Of those that miss as little, one that has more conditions to spare is nearer.
    misses.sort_by_key(|(failing, _, route)| (failing.len(), std::cmp::Reverse(route.matches.parts().count())));
    for (failing, _, route) in misses.into_iter().take(MAX_NEAR_MISSES) {
        let text = match &failing[..] {
            [] => format!("{} too, but that route comes later", route.matches),
            _ => format!("another route needs: {}", failing.join("; ")),
        };
        log.cite(Topic::Missed, text, route.origin.as_ref());
    }
}

fn rewrite(
    log: &mut Log,
    router: &Router,
    route: &Route,
    (forward, leg): (&Forward, usize),
    mut request: Request,
) -> Request {
    for edits in route.edits(Some(leg)).map(|headers| &headers.request) {
        phrases::edits(edits).into_iter().for_each(|edit| log.note(Topic::Rewrite, edit));
        let HeaderEdits { remove, set, add } = edits;
        remove.iter().for_each(|name| drop(request.headers.remove(name.as_str())));
        for (pairs, replaces) in [(set, true), (add, false)] {
            pairs.iter().for_each(|(name, value)| put(&mut request.headers, name, &value.replace("%%", "%"), replaces));
        }
    }
    if let Some(authority) = forward.authority.as_ref().or(forward.legs[leg].authority.as_ref()) {
        log.note(Topic::Rewrite, format!("the host becomes {authority}"));
        request.authority = authority.clone();
    }
    if let Some(rewrite) = &forward.path {
        request.target = router.rewrite(rewrite, &route.matches, &request.target);
        log.note(Topic::Rewrite, format!("the path becomes {}", request.target));
    }
    request
}
