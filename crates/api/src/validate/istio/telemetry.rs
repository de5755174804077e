use std::collections::BTreeMap;

use super::authorization::targets;
use crate::check::{Checker, Flaw, cel, ensure, header_format, http, if_set, if_some, numbers};
use crate::istio::*;
use crate::{FieldPath, Text};

pub(crate) fn telemetry(c: &mut Checker, at: &FieldPath, telemetry: &Telemetry) {
    targets(c, at, &telemetry.selector, &telemetry.target_ref, &telemetry.target_refs);
    c.each(at, "tracing", &telemetry.tracing, tracing);
    c.each(at, "metrics", &telemetry.metrics, |c, at, metrics| {
        providers(c, at, &metrics.providers);
        c.each(at, "overrides", &metrics.overrides, metric_override);
        c.field(at, "reportingInterval", if_some(metrics.reporting_interval, numbers::duration));
    });
    c.each(at, "accessLogging", &telemetry.access_logging, |c, at, logging| {
        providers(c, at, &logging.providers);
        c.optional(at, "filter", &logging.filter, |c, at, it| {
            c.field(at, "expression", if_set(&it.expression, cel::check))
        });
    });
}

fn providers(c: &mut Checker, at: &FieldPath, providers: &[ProviderRef]) {
    c.each(at, "providers", providers, |c, at, provider| c.field(at, "name", numbers::filled(&provider.name)));
}

fn tracing(c: &mut Checker, at: &FieldPath, tracing: &Tracing) {
    providers(c, at, &tracing.providers);
    c.field(at, "randomSamplingPercentage", if_some(tracing.random_sampling_percentage, numbers::percent));
    custom_tags(c, at, &tracing.custom_tags);
}

pub(crate) fn custom_tags(c: &mut Checker, at: &FieldPath, tags: &BTreeMap<Text, CustomTag>) {
    for (name, tag) in tags {
        let at = &at.field("customTags").key(name);
        c.here(at, numbers::filled(name));
        let texts = [("literal", &tag.literal), ("formatter", &tag.formatter)];
        let sources = [("environment", &tag.environment), ("header", &tag.header)];
        let given = [texts.map(|(name, it)| (name, it.is_some())), sources.map(|(name, it)| (name, it.is_some()))];
        c.exclusive(at, given.as_flattened());
        c.optional(at, "literal", &tag.literal, |c, at, it| c.field(at, "value", numbers::filled(&it.value)));
        c.optional(at, "formatter", &tag.formatter, |c, at, it| {
            c.field(at, "value", numbers::filled(&it.value).and(header_format::check(&it.value)));
        });
        c.optional(at, "environment", &tag.environment, |c, at, it| c.field(at, "name", numbers::filled(&it.name)));
        c.optional(at, "header", &tag.header, |c, at, it| c.field(at, "name", http::read_header_name(&it.name)));
    }
}

fn metric_override(c: &mut Checker, at: &FieldPath, entry: &MetricOverride) {
    c.optional(at, "match", &entry.condition, |c, at, it| {
        c.exclusive(at, &[("metric", it.metric.is_some()), ("customMetric", it.custom_metric.is_some())]);
        c.field(at, "customMetric", if_some(it.custom_metric.as_deref(), numbers::filled));
    });
    for (name, tag) in &entry.tag_overrides {
        let at = &at.field("tagOverrides").key(name);
        c.here(at, numbers::filled(name));
        c.here(at, ensure(name != "le" && !name.starts_with("__"), || Flaw::new("Prometheus reserves this name")));
        match tag.operation {
            TagOperation::Upsert => {
                c.require_content(!tag.value.is_empty(), at, "`UPSERT` needs a `value`");
                c.field(at, "value", if_set(&tag.value, cel::check));
            }
            TagOperation::Remove => c.forbid(at, "with `REMOVE`", &[("value", !tag.value.is_empty())]),
        }
    }
}
