//! Reading a pod's annotations as typed values, and telling which of them nothing read.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use lateen_api::{Labels, Text};
use lateen_handoff::{InvalidOption, parse_switch};

use crate::Refusal;

/// An annotation under one of these is meant for injection.
const DOMAINS: [&str; 3] = ["sidecar.istio.io", "proxy.istio.io", "inject.istio.io"];
const OTHERS: [&str; 3] =
    ["istio.io/reroute-virtual-interfaces", "prometheus.istio.io/merge-metrics", "prometheus.istio.io/scrape-targets"];

pub(crate) struct Annotations {
    all: Labels,
    used: BTreeSet<Text>,
    warnings: Vec<String>,
}

impl Annotations {
    pub(crate) fn new(all: Labels) -> Self {
        Self { all, used: BTreeSet::new(), warnings: Vec::new() }
    }

    pub(crate) fn text(&mut self, key: &str) -> Option<Text> {
        let (key, text) = self.all.get_key_value(key)?;
        self.used.insert(key.clone());
        Some(text.clone())
    }

    /// Notes that an annotation has its effect elsewhere, or is injection's own.
    pub(crate) fn accept(&mut self, key: &str) {
        self.text(key);
    }

    pub(crate) fn read_with<T, E: Display>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Refusal> {
        self.text(key).map(|text| parse(&text).map_err(|reason| Refusal::annotation(key, reason))).transpose()
    }

    pub(crate) fn read<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>, Refusal> {
        self.read_with(key, str::parse)
    }

    pub(crate) fn switch(&mut self, key: &str) -> Result<Option<bool>, Refusal> {
        self.read_with(key, |text| parse_switch(text).ok_or_else(|| InvalidOption::new(text, "true or false")))
    }

    pub(crate) fn number<T: FromStr>(&mut self, key: &str, expected: &'static str) -> Result<Option<T>, Refusal> {
        self.read_with(key, |text| text.trim().parse().map_err(|_| InvalidOption::new(text, expected)))
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// An annotation that nothing asked for is unknown, or does not apply to this kind of proxy.
    pub(crate) fn into_warnings(mut self) -> Vec<String> {
        let is_ours = |key: &str| {
            let domain = key.split('/').next().unwrap_or_default();
            DOMAINS.iter().any(|ours| domain.ends_with(ours)) || OTHERS.contains(&key)
        };
        let unused = self.all.keys().filter(|key| is_ours(key) && !self.used.contains(*key));
        self.warnings.extend(unused.map(|key| format!("the annotation `{key}` has no effect on this pod")));
        self.warnings
    }
}

/// One of Kubernetes' amounts, such as `100m` or `1.5Gi`.
pub(crate) fn quantity(text: &str) -> Result<&str, InvalidOption> {
    const UNITS: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let is_exponent = unit.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i8>().is_ok());
    let is_valid = number.parse::<f64>().is_ok_and(f64::is_sign_positive) && (UNITS.contains(&unit) || is_exponent);
    is_valid.then_some(text).ok_or_else(|| InvalidOption::new(text, "an amount such as 100m or 128Mi"))
}

/// Text of letters, digits and some `others` alone.
pub(crate) fn word(text: &str, others: &str, expected: &'static str) -> Result<Text, InvalidOption> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || others.contains(letter);
    let is_valid = !text.is_empty() && !text.starts_with('-') && text.chars().all(is_allowed);
    is_valid.then(|| text.into()).ok_or_else(|| InvalidOption::new(text, expected))
}
