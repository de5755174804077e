//! Pieces of the model in words, each with the failures that it can cause.

use lateen_compile::{MutualTls, describe::OTHER_PORTS};
use lateen_console::report::{Reference, Rule};
use lateen_model::{
    Abort, Action, Balancer, Discovery, Forward, Fraction, Headers, Origin, PathMatch, RequestMatch, Route, TcpForward,
    Upstream, UpstreamId, UpstreamTls, ValueMatch,
    access::{Access, AccessRule},
    words::short_host,
};

pub fn reference(origin: &Origin) -> Reference {
    let (namespace, name) = (origin.namespace().to_string(), origin.name().to_string());
    Reference { kind: origin.kind().into(), namespace, name, field: origin.field().into() }
}

struct Draft(Rule);

impl Draft {
    fn new(when: impl Into<String>, origin: Option<&Origin>) -> Self {
        Self(Rule { when: when.into(), origin: origin.map(reference), ..Rule::default() })
    }

    fn say(&mut self, effect: impl Into<String>) -> &mut Self {
        self.0.then.push(effect.into());
        self
    }

    fn may_flag(&mut self, flag: &str) {
        self.0.flags.push(flag.into());
    }

    fn may_answer(&mut self, status: u16) {
        self.0.statuses.push(status);
    }
}

fn percent(share: Fraction) -> String {
    format!("{}%", share.as_percent())
}

fn condition(subject: &str, test: &ValueMatch, negated: bool) -> String {
    let test = if let ValueMatch::Text(test) = test { test.to_string() } else { "is present".into() };
    if negated { format!("not ({subject} {test})") } else { format!("{subject} {test}") }
}

fn conditions(matches: &RequestMatch) -> Vec<String> {
    let path = (matches.path != PathMatch::default()).then(|| match &matches.path {
        PathMatch::Text(test) => format!("path {test}"),
        PathMatch::Segments(path) => format!("path is under {path}/"),
    });
    let headers = matches.headers.iter().map(|it| condition(it.name.trim_start_matches(':'), &it.value, it.negated));
    let query = matches.query.iter().map(|(name, value)| condition(&format!("?{name}"), value, false));
    let claims =
        matches.claims.iter().map(|it| condition(&format!("claim {}", it.path.join(".")), &it.value, it.negated));
    path.into_iter().chain(headers).chain(query).chain(claims).collect()
}

fn destination(id: &UpstreamId) -> String {
    if matches!(id, UpstreamId::Outbound { .. } | UpstreamId::Unresolved) { id.in_words() } else { id.to_string() }
}

fn legs(draft: &mut Draft, legs: &[(&UpstreamId, u32)]) {
    let total: f64 = legs.iter().map(|(_, weight)| f64::from(*weight)).sum();
    for (id, weight) in legs {
        let share = Fraction::percent((f64::from(*weight) * 1000.0 / total).round() / 10.0);
        let share = if legs.len() > 1 { format!("{} ", percent(share)) } else { String::new() };
        draft.say(format!("Sends {share}to {}", destination(id)));
    }
}

pub(super) fn route(host: &str, route: &Route) -> Rule {
    let when = match &conditions(&route.matches)[..] {
        [] => format!("{}, any request", short_host(host)),
        conditions => format!("{}, if {}", short_host(host), conditions.join(" and ")),
    };
    let mut draft = Draft::new(when, route.origin.as_ref());
    if let Some(delay) = route.fault.as_ref().and_then(|fault| fault.delay) {
        draft.say(format!("Delays {} by {:?}", percent(delay.share), delay.time)).may_flag("DI");
    }
    match route.fault.as_ref().and_then(|fault| fault.abort) {
        Some((Abort::Http(status), share)) => {
            draft.say(format!("Aborts {} with {status}", percent(share))).may_flag("FI")
        }
        Some((Abort::Grpc(status), share)) => {
            draft.say(format!("Aborts {} with the gRPC status {status}", percent(share))).may_flag("FI");
        }
        None => {}
    }
    match &route.action {
        Action::Forward(forward) => forwarding(&mut draft, forward, route.origin.is_some()),
        Action::Redirect(redirect) => drop(draft.say(format!("Redirects with {}", redirect.status))),
        Action::Respond { status, .. } => draft.say(format!("Answers {status}")).may_answer(*status),
    }
    let extras = [(route.headers != Headers::default(), "Edits headers"), (route.cors.is_some(), "Answers CORS")];
    draft.0.then.extend(extras.into_iter().filter(|(holds, _)| *holds).map(|(_, effect)| effect.into()));
    draft.0
}

fn forwarding(draft: &mut Draft, forward: &Forward, is_written: bool) {
    legs(draft, &forward.legs.iter().map(|leg| (&leg.target.upstream, leg.weight)).collect::<Vec<_>>());
    if is_written {
        draft.may_flag("NC");
    }
    for mirror in &forward.mirrors {
        draft.say(format!("Mirrors {} to {}", percent(mirror.share), destination(&mirror.target.upstream)));
    }
    if forward.path.is_some() || forward.authority.is_some() {
        draft.say("Rewrites the URL");
    }
    if let Some(timeout) = forward.timeout.filter(|timeout| !timeout.is_zero()) {
        draft.say(format!("Gives up after {timeout:?}")).may_flag("UT");
    }
    if let Some(retry) = forward.retry.as_ref().filter(|retry| retry.attempts > 0) {
        draft.say(format!("Retries up to {} times", retry.attempts));
        if let Some(timeout) = retry.per_try_timeout.filter(|timeout| !timeout.is_zero()) {
            draft.say(format!("Gives each try {timeout:?}")).may_flag("UT");
        }
    }
}

pub(super) fn stream(port: u16, forward: &TcpForward, origin: &Origin) -> Rule {
    let mut draft = Draft::new(format!("A connection to port {port}"), Some(origin));
    legs(&mut draft, &forward.legs.iter().map(|(id, weight)| (id, *weight)).collect::<Vec<_>>());
    draft.0
}

pub(super) fn upstream(upstream: &Upstream) -> Rule {
    let mut draft = Draft::new(format!("To {}", destination(&upstream.id)), upstream.origin.as_ref());
    match upstream.tls {
        UpstreamTls::Automatic(_) => drop(draft.say("Mutual TLS to workloads with a proxy")),
        UpstreamTls::None => draft.say("Plaintext").may_flag("UC"),
        UpstreamTls::Mesh(_) => draft.say("Mutual TLS").may_flag("UF"),
        UpstreamTls::Originate(_) => draft.say("Originates TLS").may_flag("UF"),
    }
    draft.say(match (&upstream.discovery, upstream.balancer) {
        (Discovery::Nowhere, _) => "Every call fails",
        (Discovery::Dialled { .. }, _) => "Goes to the address that was dialled",
        (_, None | Some(Balancer::LeastRequest)) => "Picks the least busy",
        (_, Some(Balancer::RoundRobin)) => "Picks in turn",
        (_, Some(Balancer::Random)) => "Picks at random",
        (_, Some(Balancer::RingHash { .. } | Balancer::Maglev { .. })) => "Picks by a hash",
    });
    let pool = &upstream.pool;
    let limits = [
        (pool.max_connections, "connections"),
        (pool.max_requests, "requests"),
        (pool.max_pending_requests, "waiting"),
    ];
    let limits: Vec<_> = limits.iter().filter_map(|(limit, what)| Some(format!("{} {what}", (*limit)?))).collect();
    if !limits.is_empty() {
        draft.say(format!("At most {}", limits.join(", "))).may_flag("UO");
    }
    if let Some(outliers) = &upstream.outliers {
        draft.say(format!("Ejects a failing workload for {:?}", outliers.base_ejection_time)).may_flag("UH");
    } else if matches!(&upstream.id, UpstreamId::Outbound { subset, .. } if !subset.is_empty()) {
        draft.may_flag("UH");
    }
    draft.0
}

pub(super) fn mode(port: u16, mode: MutualTls, origin: Option<&Origin>) -> Rule {
    let port = if port == OTHER_PORTS { "any other port".into() } else { format!("its port {port}") };
    let mut draft = Draft::new(format!("A connection to {port}"), origin);
    match mode {
        MutualTls::Strict => draft.say("Must use mutual TLS").may_flag("NR"),
        MutualTls::Permissive => drop(draft.say("May use mutual TLS or plaintext")),
        MutualTls::Disabled => drop(draft.say("Does not use mutual TLS")),
    }
    draft.0
}

/// In the order of their checks.
pub(super) fn access(access: &Access) -> Vec<Rule> {
    let rule = |when: String, then: String, origin: Option<&Origin>, status: Option<u16>| Rule {
        then: vec![then],
        statuses: status.into_iter().collect(),
        ..Draft::new(when, origin).0
    };
    let each = |rules: &[AccessRule], then: &str, status| {
        rules
            .iter()
            .map(|it| rule("A call that this rule matches".into(), then.into(), Some(&it.origin), status))
            .collect::<Vec<_>>()
    };
    let mut rules = Vec::new();
    for delegation in &access.delegations {
        rules.extend(each(&delegation.rules, &format!("Is put to {}", delegation.authorizer.name), Some(403)));
    }
    for token in &access.tokens {
        let then = if token.keys.is_some() { "Must be valid" } else { "Is refused, since the keys are not known" };
        rules.push(rule(format!("A token from {}", token.issuer), then.into(), token.origin.as_ref(), Some(401)));
    }
    rules.extend(each(&access.audit, "Is marked for audit", None));
    for (list, [denied, allowed], status) in [
        (&access.enforced, ["Is denied", "Is allowed"], Some(403)),
        (&access.trial, ["Would be denied, but this is a dry run", "Would be allowed"], None),
    ] {
        rules.extend(each(&list.deny, denied, status));
        rules.extend(each(list.allow.as_deref().unwrap_or_default(), allowed, None));
        rules.extend(list.allowing.iter().map(|it| rule("Any other call".into(), denied.into(), Some(it), status)));
    }
    rules
}
