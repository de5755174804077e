//! `proxy-config` and `authz check`: parts of a dump, with istioctl's filters and columns.

mod clusters;
mod routing;

use anyhow::Result;
pub use clusters::{ClusterFilter, EndpointFilter, clusters, endpoints};
use jiff::Timestamp;
pub use routing::{ListenerFilter, listeners, routes};

use crate::{
    dump::{AccessRule, Certificate, Dump, Secret},
    text::{Format, inert_lines, table},
};

/// What `all` shows.
pub struct Filters {
    pub clusters: ClusterFilter,
    pub listeners: ListenerFilter,
    pub route: Option<String>,
    pub is_verbose: bool,
    pub has_titles: bool,
}

/// As a document it is the whole dump, which `--file` can read.
pub fn all(dump: &Dump, filters: &Filters, now: Timestamp, format: Format) -> Result<String> {
    if format != Format::Short {
        return format.document(&dump.raw);
    }
    let sections = [
        ("BOOTSTRAP", bootstrap(dump, format)?),
        ("CLUSTER", clusters(dump, &filters.clusters, format)?),
        ("LISTENER", listeners(dump, &filters.listeners, filters.is_verbose, format)?),
        ("ROUTE", routes(dump, filters.route.as_deref(), filters.is_verbose, format)?),
        ("SECRET", secrets(dump, now, format)?),
        ("ENDPOINTS", endpoints(dump, &EndpointFilter::default(), format)?),
    ];
    let titled =
        |(title, text)| if filters.has_titles { format!("------ {title} INFO ------\n\n{text}") } else { text };
    Ok(sections.into_iter().filter(|(_, text)| !text.is_empty()).map(titled).collect::<Vec<_>>().join("\n"))
}

pub fn bootstrap(dump: &Dump, format: Format) -> Result<String> {
    if format != Format::Short {
        return format.document(&dump.spelled(dump.raw_bootstrap.clone()));
    }
    Ok(dump.versions.iter().map(|(what, version)| inert_lines(&format!("{what}:  {version}"))).collect())
}

pub fn secrets(dump: &Dump, now: Timestamp, format: Format) -> Result<String> {
    if format != Format::Short {
        return format.document(&dump.spelled(dump.raw_secrets.clone()));
    }
    let row = |secret: &Secret, certificate: Option<&Certificate>| {
        let show = |part: fn(&Certificate) -> String| certificate.map(part).unwrap_or_default();
        [
            secret.name.clone(),
            if secret.is_roots { "CA" } else { "Cert Chain" }.into(),
            if secret.is_warming { "WARMING" } else { "ACTIVE" }.into(),
            certificate.is_some_and(|it| (it.not_before..=it.not_after).contains(&now)).to_string(),
            show(|it| it.serial.clone()),
            show(|it| it.not_after.to_string()),
            show(|it| it.not_before.to_string()),
        ]
    };
    let rows = dump.secrets.iter().flat_map(|secret| {
        (0..secret.certificates.len().max(1)).map(move |index| row(secret, secret.certificates.get(index)))
    });
    Ok(table(["RESOURCE NAME", "TYPE", "STATUS", "VALID CERT", "SERIAL NUMBER", "NOT AFTER", "NOT BEFORE"], rows))
}

/// The policies that the proxy enforces, each with the number of its rules.
pub fn authorization(dump: &Dump) -> String {
    let rules: Vec<_> = dump.rules.iter().collect();
    let rows = rules.chunk_by(|a, b| (a.action, &a.policy) == (b.action, &b.policy)).filter_map(|rules| {
        let AccessRule { action, policy, .. } = rules.first()?;
        let policy = policy.clone().unwrap_or("_anonymous_match_nothing_".into());
        let count = rules.iter().filter(|it| it.rule.is_some()).count();
        Some([format!("{action:?}").to_uppercase(), policy, count.to_string()])
    });
    table(["ACTION", "AuthorizationPolicy", "RULES"], rows)
}

/// An absent filter lets everything through.
fn passes<T>(wanted: Option<T>, test: impl FnOnce(T) -> bool) -> bool {
    wanted.is_none_or(test)
}
