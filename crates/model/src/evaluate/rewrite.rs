//! The new path of a request that a route has taken, and the location of a redirect.

use super::{
    Router,
    request::{Request, split, without_port},
};
use crate::{PathMatch, PathRewrite, Redirect, RedirectPort, RequestMatch, TextMatch};

impl Router {
    /// `matches` must have taken `target`. Its query is kept.
    pub fn rewrite(&self, rewrite: &PathRewrite, matches: &RequestMatch, target: &str) -> String {
        let (path, query) = split(target);
        let rest = match &matches.path {
            PathMatch::Text(TextMatch::Prefix(prefix)) | PathMatch::Segments(prefix) => path.get(prefix.len()..),
            PathMatch::Text(_) => None,
        };
        let rest = rest.unwrap_or_default();
        let path = match rewrite {
            PathRewrite::Matched(new) => format!("{new}{rest}"),
            PathRewrite::Whole(new) => new.to_string(),
            PathRewrite::Regex { pattern, substitution } => self.regexes.replace(pattern, substitution, path),
            PathRewrite::Segments(new) => match (&matches.path, new.trim_end_matches('/')) {
                (PathMatch::Segments(_), "") if rest.is_empty() => "/".into(),
                (PathMatch::Segments(_), new) => format!("{new}{rest}"),
                // What was matched is the lone slash that every path starts with.
                (PathMatch::Text(_), new) => format!("{new}/{rest}"),
            },
        };
        let slash = if path.starts_with('/') { "" } else { "/" };
        format!("{slash}{path}{query}")
    }

    pub fn location(&self, redirect: &Redirect, matches: &RequestMatch, request: &impl Request) -> String {
        let [old_scheme, old_authority] =
            [":scheme", ":authority"].map(|name| request.header(name).unwrap_or_default());
        let scheme = redirect.scheme.as_deref().unwrap_or(&old_scheme);
        let port = match redirect.port {
            RedirectPort::Number(port) => format!(":{port}"),
            RedirectPort::Implied | RedirectPort::OfRequest => String::new(),
        };
        let had_own_port = old_authority.ends_with(if old_scheme == "https" { ":443" } else { ":80" });
        let authority = match &redirect.authority {
            Some(authority) => authority,
            None if !port.is_empty() || scheme != old_scheme && had_own_port => without_port(&old_authority),
            None => &old_authority,
        };
        let target = match &redirect.path {
            Some(PathRewrite::Whole(new)) if new.contains('?') => {
                self.rewrite(&PathRewrite::Whole(new.clone()), matches, "/")
            }
            Some(rewrite) => self.rewrite(rewrite, matches, request.target()),
            None => request.target().into(),
        };
        format!("{scheme}://{authority}{port}{target}")
    }
}
