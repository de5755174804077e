//! A file of expectations.

use std::{collections::BTreeMap, net::IpAddr};

use lateen_api::{JsonMap, closest_matches};
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::{Error, Question};

pub struct Expectations {
    pub(super) name: String,
    documents: Vec<Document>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    namespace: Option<String>,
    tests: Vec<Spanned<Written>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    name: Option<String>,
    from: String,
    to: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    claims: Option<JsonMap>,
    via: Option<String>,
    #[serde(default)]
    resolve: BTreeMap<String, IpAddr>,
    sni: Option<String>,
    client_cert: Option<String>,
    tls_version: Option<String>,
    proxy_protocol: Option<IpAddr>,
    expect: Expected,
}

/// But for `shares`, each must hold for every way that the call can take.
#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Expected {
    pub(super) allowed: Option<bool>,
    pub(super) status: Option<u16>,
    pub(super) workload: Option<String>,
    pub(super) service: Option<String>,
    pub(super) subset: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) mutual_tls: Option<bool>,
    pub(super) host: Option<String>,
    pub(super) path: Option<String>,
    /// Percentages, by subset, workload, service or status.
    #[serde(default)]
    pub(super) shares: BTreeMap<String, f64>,
}

pub(super) struct Test<'f> {
    pub(super) name: String,
    pub(super) line: u64,
    pub(super) question: Question,
    pub(super) expected: &'f Expected,
}

impl Expectations {
    /// Room for some 50,000 tests.
    pub const MAX_BYTES: usize = 8 << 20;

    /// `name` is the file's, for messages.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Error::new(format!("{name} is larger than {} MiB; split it", Self::MAX_BYTES >> 20)));
        }
        let text =
            str::from_utf8(bytes).map_err(|_| Error::new(format!("{name} is not UTF-8 text; save it as UTF-8")))?;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_nodes: Self::MAX_BYTES, max_events: Self::MAX_BYTES, enforce_alias_anchor_ratio: false },
            with_snippet: false,
        };
        let documents: Vec<Document> =
            serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| unreadable(name, &error))?;
        let mut tests = documents.iter().flat_map(|document| &document.tests).peekable();
        if tests.peek().is_none() {
            return Err(Error::new(format!("{name} has no tests; list them under `tests`")));
        }
        if let Some(test) = tests.find(|test| test.value.expect == Expected::default()) {
            let line = test.referenced.line();
            return Err(Error::new(format!(
                "{name}:{line}: the test expects nothing; try `expect: {{allowed: true}}`"
            )));
        }
        Ok(Self { name: name.into(), documents })
    }

    pub(super) fn tests<'f>(&'f self, namespace: &'f str) -> impl Iterator<Item = Test<'f>> {
        self.documents.iter().flat_map(move |document| {
            document.tests.iter().map(move |test| {
                let it = &test.value;
                let question = Question {
                    from: it.from.clone(),
                    namespace: document.namespace.as_deref().unwrap_or(namespace).into(),
                    url: it.to.clone(),
                    method: it.method.clone(),
                    headers: it.headers.clone().into_iter().collect(),
                    claims: it.claims.clone(),
                    via: it.via.clone(),
                    resolve: it.resolve.clone(),
                    sni: it.sni.clone(),
                    client_cert: it.client_cert.clone(),
                    tls_version: it.tls_version.clone(),
                    proxy_protocol: it.proxy_protocol,
                };
                let name = it.name.clone().unwrap_or_else(|| format!("{} to {}", it.from, it.to));
                Test { name, line: test.referenced.line(), question, expected: &it.expect }
            })
        })
    }
}

fn unreadable(name: &str, error: &serde_saphyr::Error) -> Error {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let near = match error {
        serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => closest_matches(field, expected),
        _ => Vec::new(),
    };
    match (near.first(), error.location()) {
        (Some(near), Some(place)) => {
            Error::new(format!("{name}:{}: there is no such field; did you mean `{near}`?", place.line()))
        }
        _ => Error::new(format!("{name}: {message}")),
    }
}
