use std::time::Duration;

use super::{BackendRef, Filter, ParentRef};
use crate::Text;

records! {
    pub struct HttpRoute {
        pub parent_refs: Vec<ParentRef>,
        pub hostnames: Vec<Text>,
        pub rules: Vec<HttpRule> = vec![HttpRule::default()],
    }

    pub struct HttpRule {
        pub name: Option<Text>,
        /// Never empty: the default matches every request.
        pub matches: Vec<HttpMatch> = vec![HttpMatch::default()],
        pub filters: Vec<Filter>,
        pub backend_refs: Vec<BackendRef>,
        pub timeouts: Option<Timeouts>,
        /// From the experimental channel.
        pub retry: Option<Retry>,
        /// From the experimental channel.
        pub session_persistence: Option<serde_json::Value>,
    }

    pub struct HttpMatch {
        pub path: PathMatch,
        pub headers: Vec<NamedMatch>,
        pub query_params: Vec<NamedMatch>,
        pub method: Option<Method>,
    }

    pub struct PathMatch {
        pub match_type as "type": PathMatchType,
        pub value: Text = "/".into(),
    }

    /// A condition on a header or a query parameter.
    pub struct NamedMatch {
        pub match_type as "type": MatchType,
        pub name: Text => required,
        pub value: Text => required,
    }

    pub struct Timeouts {
        pub request: Option<Duration>,
        pub backend_request: Option<Duration>,
    }

    pub struct Retry {
        pub codes: Vec<u16>,
        pub attempts: Option<u32>,
        pub backoff: Option<Duration>,
    }
}

impl HttpRoute {
    /// `matches: []` means the same as leaving it out.
    pub(crate) fn fill_empty_matches(&mut self) {
        for rule in self.rules.iter_mut().filter(|rule| rule.matches.is_empty()) {
            rule.matches.push(HttpMatch::default());
        }
    }
}

enums! {
    pub enum PathMatchType { PathPrefix = "PathPrefix", Exact = "Exact", RegularExpression = "RegularExpression" }
    pub enum MatchType { Exact = "Exact", RegularExpression = "RegularExpression" }
    pub enum Method {
        Get = "GET",
        Head = "HEAD",
        Post = "POST",
        Put = "PUT",
        Delete = "DELETE",
        Connect = "CONNECT",
        Options = "OPTIONS",
        Trace = "TRACE",
        Patch = "PATCH",
    }
}
