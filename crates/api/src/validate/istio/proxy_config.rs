use super::scope::match_labels;
use crate::FieldPath;
use crate::check::{Checker, if_some, numbers};
use crate::istio::ProxyConfig;

pub(crate) fn proxy_config(c: &mut Checker, at: &FieldPath, config: &ProxyConfig) {
    c.optional(at, "selector", &config.selector, match_labels);
    c.field(at, "concurrency", if_some(config.concurrency, numbers::int32));
    c.entries(at, "environmentVariables", &config.environment_variables, |name, value| {
        numbers::length(name, 1..=2048).and(numbers::length(value, 0..=2048))
    });
}
