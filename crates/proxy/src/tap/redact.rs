//! Keeps credentials out of a tap: those whose names suggest one, and those where a token rule looks.

use ::http::HeaderMap;
use lateen_model::access::TokenRule;
use percent_encoding::percent_decode_str;

use crate::telemetry::shortened;

const REDACTED: &str = "[redacted]";
/// A longer name, value or path is cut.
pub(super) const MAX_TEXT_BYTES: usize = 512;
const TELLING_PARTS: [&str; 13] = [
    "assertion",
    "auth",
    "cookie",
    "credential",
    "csrf",
    "jwt",
    "key",
    "pass",
    "secret",
    "session",
    "sig",
    "token",
    "xsrf",
];
/// OAuth's and CAS's.
const TELLING_PARAMETERS: [&str; 3] = ["code", "ticket", "pwd"];

pub(super) struct Redactor<'a>(pub(super) &'a [TokenRule]);

fn is_telling(name: &str) -> bool {
    TELLING_PARTS.iter().any(|part| name.contains(part))
}

impl Redactor<'_> {
    pub(super) fn headers(&self, headers: &HeaderMap) -> Vec<(String, String)> {
        let shown = headers.iter().map(|(name, value)| {
            let (name, value) = (name.as_str(), String::from_utf8_lossy(value.as_bytes()));
            // Any header may hold a URL.
            let value = if self.hides_header(name) { REDACTED.into() } else { self.url(&value) };
            (shortened(name, MAX_TEXT_BYTES).into(), value)
        });
        shown.collect()
    }

    /// Parameters may be in the query or the fragment, and in a URL that is another's value.
    pub(super) fn url(&self, url: &str) -> String {
        let url = shortened(url, MAX_TEXT_BYTES);
        let (path, parameters) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
        let shown = parameters.split('&').map(|pair| {
            let mut names = pair.match_indices('=').map(|(at, _)| &pair[..at]);
            let hidden = names.find(|start| start.rsplit(['?', '#']).next().is_some_and(|it| self.hides_parameter(it)));
            hidden.map_or_else(|| pair.into(), |start| format!("{start}={REDACTED}"))
        });
        path.to_owned() + &shown.collect::<Vec<_>>().join("&")
    }

    fn hides_header(&self, name: &str) -> bool {
        let mut named =
            self.0.iter().flat_map(|rule| rule.from_headers.iter().map(|it| &it.0).chain(&rule.payload_header));
        is_telling(name) || named.any(|it| it.eq_ignore_ascii_case(name))
    }

    fn hides_parameter(&self, name: &str) -> bool {
        let name = percent_decode_str(name).decode_utf8_lossy().to_ascii_lowercase();
        let named = self.0.iter().flat_map(|rule| &rule.from_parameters).map(|it| it.as_str());
        is_telling(&name) || named.chain(TELLING_PARAMETERS).any(|it| it.eq_ignore_ascii_case(&name))
    }
}
