//! Whom a resource applies to.

use crate::check::{Checker, Flaw, Verdict, ensure, names, numbers};
use crate::istio::{MatchLabels, PeerAuthentication, WorkloadSelector};
use crate::{FieldPath, Labels, Text};

pub(crate) fn export_target(target: &str, allow_nobody: bool) -> Verdict {
    ensure(matches!(target, "." | "*") || (allow_nobody && target == "~") || names::label(target).is_ok(), || {
        Flaw::not(target, "a namespace").help("name a namespace, or write `.` for this one or `*` for all")
    })
}

pub(super) fn export_to(c: &mut Checker, at: &FieldPath, targets: &[Text], allow_nobody: bool) {
    c.strings(at, "exportTo", targets, |target| {
        export_target(target, allow_nobody)?;
        ensure(targets.len() == 1 || !matches!(target, "*" | "~"), || {
            Flaw::new(format!("`{target}` cannot be listed with other namespaces"))
        })
    });
    let own = c.namespace.clone();
    c.unique(at, "exportTo", targets, "namespace", |target| Some(if target == "." { &own } else { target }));
}

fn selector(c: &mut Checker, at: &FieldPath, name: &'static str, labels: &Labels, max: usize) {
    if labels.is_empty() && !c.has_undecoded_field(at) {
        c.warn(at.clone(), "the selector has no labels, so it selects every workload");
    }
    c.field(at, name, numbers::count(labels.len(), max));
    c.entries(at, name, labels, |key, value| {
        ensure(!key.is_empty(), || Flaw::new("a label's key cannot be empty"))?;
        ensure(!key.contains('*') && !value.contains('*'), || Flaw::new("a selector cannot have wildcards"))?;
        numbers::length(value, 0..=63)
    });
}

pub(super) fn match_labels(c: &mut Checker, at: &FieldPath, value: &MatchLabels) {
    selector(c, at, "matchLabels", &value.match_labels, 4096);
}

pub(super) fn workload_selector(c: &mut Checker, at: &FieldPath, value: &WorkloadSelector) {
    selector(c, at, "labels", &value.labels, 256);
}

pub(crate) fn peer_authentication(c: &mut Checker, at: &FieldPath, policy: &PeerAuthentication) {
    c.optional(at, "selector", &policy.selector, match_labels);
    if policy.selector.as_ref().is_none_or(|selector| selector.match_labels.is_empty()) {
        c.forbid(at, "without a `selector`", &[("portLevelMtls", !policy.port_level_mtls.is_empty())]);
    }
}
