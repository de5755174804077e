//! Pieces of the model in words.

use std::fmt::Display;

use lateen_model::{
    Abort, Action, Fault, Forward, Fraction, HeaderEdits, PathRewrite, RequestMatch, Route, UpstreamId, UpstreamTls,
};

/// Users' text must not move the cursor or change colours.
pub(crate) fn inert(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter }).collect()
}

/// A share from 0 to 1.
pub(crate) fn percent(share: f64) -> String {
    match (share * 1000.0).round() / 10.0 {
        0.0 if share > 0.0 => "<0.1%".into(),
        100.0 if share < 1.0 - 1e-9 => ">99.9%".into(),
        rounded => format!("{rounded}%"),
    }
}

pub(crate) fn part(fraction: Fraction) -> f64 {
    fraction.as_percent() / 100.0
}

/// The first few, and how many more there are.
pub(crate) fn some_of(items: &[impl Display]) -> String {
    const MAX_NAMED: usize = 4;
    let shown = if items.len() > MAX_NAMED { MAX_NAMED - 1 } else { items.len() };
    let mut words: Vec<_> = items[..shown].iter().map(ToString::to_string).collect();
    words.extend((shown < items.len()).then(|| format!("{} more", items.len() - shown)));
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

pub(crate) fn requests(matches: &RequestMatch) -> String {
    if matches.takes_everything() { "any request".into() } else { matches.to_string() }
}

pub(crate) fn legs<'a>(legs: impl Iterator<Item = (&'a UpstreamId, u32)> + Clone) -> String {
    let (count, total) = (legs.clone().count(), legs.clone().map(|(_, weight)| f64::from(weight)).sum::<f64>());
    let mut last_service = String::new();
    let each = legs.map(|(id, weight)| {
        let words = id.in_words();
        let (service, subset) = words.split_once(", ").unwrap_or((&words, ""));
        let is_again = std::mem::replace(&mut last_service, service.into()) == service && !subset.is_empty();
        let place = if is_again { subset } else { &words };
        if count == 1 { place.into() } else { format!("{place} ({})", percent(f64::from(weight) / total)) }
    });
    each.collect::<Vec<_>>().join(" and ")
}

pub(crate) fn tls(tls: &UpstreamTls) -> &'static str {
    match tls {
        UpstreamTls::None => "plaintext",
        UpstreamTls::Automatic(_) => "mutual TLS to workloads with a proxy",
        UpstreamTls::Mesh(_) => "mutual TLS",
        UpstreamTls::Originate(_) => "TLS that the proxy originates",
    }
}

/// Its retries, and its timeout.
pub(crate) fn patience(forward: &Forward) -> [String; 2] {
    let limit = |time: Option<std::time::Duration>| time.filter(|time| !time.is_zero());
    let timeout = limit(forward.timeout).map_or("no timeout".into(), |time| format!("a timeout of {time:?}"));
    let Some(retry) = &forward.retry else { return ["no retries".into(), timeout] };
    let causes = retry.conditions.iter().map(ToString::to_string).chain(retry.statuses.iter().map(u16::to_string));
    let each = limit(retry.per_try_timeout).map(|time| format!(", {time:?} for each try")).unwrap_or_default();
    let retries = counted(retry.attempts as usize, "retry", "retries");
    [format!("{retries} on {}{each}", causes.collect::<Vec<_>>().join(", ")), timeout]
}

pub(crate) fn edits(HeaderEdits { remove, set, add }: &HeaderEdits) -> Vec<String> {
    let removed = remove.iter().map(|name| format!("removes {name}"));
    let set = set.iter().map(|(name, value)| format!("sets {name}: {value}"));
    removed.chain(set).chain(add.iter().map(|(name, value)| format!("adds {name}: {value}"))).collect()
}

pub(crate) fn abort(abort: Abort) -> String {
    match abort {
        Abort::Http(status) => status.to_string(),
        Abort::Grpc(status) => format!("the gRPC status {status}"),
    }
}

fn rewrite(rewrite: &PathRewrite) -> String {
    match rewrite {
        PathRewrite::Matched(new) | PathRewrite::Segments(new) => format!("the matched path with {new}"),
        PathRewrite::Whole(new) => format!("the path with {new}"),
        PathRewrite::Regex { pattern, substitution } => format!("{pattern} in the path with {substitution}"),
    }
}

/// All that a route does, the main thing first.
pub(crate) fn effects(route: &Route) -> Vec<String> {
    let mut effects = Vec::new();
    match &route.action {
        Action::Respond { status, body } => {
            effects.push(format!("answers {status}"));
            effects.extend(body.iter().map(|body| format!("with the body {:?}", String::from_utf8_lossy(body))));
        }
        Action::Redirect(to) => {
            effects.push(format!("redirects with {}", to.status));
            effects.extend(to.scheme.iter().chain(&to.authority).map(|part| format!("to {part}")));
            effects.extend(to.path.iter().map(|path| format!("replaces {}", rewrite(path))));
        }
        Action::Forward(forward) => {
            let targets = forward.legs.iter().map(|leg| (&leg.target.upstream, leg.weight));
            effects.push(format!("goes to {}", legs(targets)));
            effects.extend(patience(forward));
            effects.extend(forward.path.iter().map(|path| format!("replaces {}", rewrite(path))));
            effects.extend(forward.authority.iter().map(|host| format!("replaces the host with {host}")));
            let mirrors = forward.mirrors.iter().map(|it| (percent(part(it.share)), it.target.upstream.in_words()));
            effects.extend(mirrors.map(|(share, to)| format!("mirrors {share} to {to}")));
        }
    }
    let Fault { delay, abort: aborts } = route.fault.clone().unwrap_or_default();
    effects.extend(delay.map(|it| format!("delays {} by {:?}", percent(part(it.share)), it.time)));
    effects.extend(aborts.map(|(with, share)| format!("aborts {} with {}", percent(part(share)), abort(with))));
    effects.extend(edits(&route.headers.request));
    effects.extend(edits(&route.headers.response).into_iter().map(|edit| format!("in the response, {edit}")));
    let origins = route.cors.iter().flat_map(|cors| &cors.origins);
    effects.extend(origins.map(|origin| format!("allows an origin that {origin}")));
    effects
}
