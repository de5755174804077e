//! Which injection webhooks the API server would call for a pod, and why.

use lateen_api::kube::{LabelSelector, MutatingWebhooks, Operator, Requirement, Webhook};
use lateen_api::{Labels, Object, Text};
use lateen_survey::Survey;

use crate::mesh::{REVISION, objects};

/// What one MutatingWebhookConfiguration does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InjectorVerdict {
    pub name: Text,
    pub revision: Text,
    pub injects: bool,
    pub reason: String,
}

pub(crate) fn injectors(survey: &Survey) -> impl Iterator<Item = &Object<MutatingWebhooks>> {
    let all = objects!(survey, MutatingWebhooks).map(|(_, configuration)| configuration);
    all.filter(|it| it.spec.webhooks.iter().any(|webhook| webhook.name.ends_with("istio.io")))
}

pub(crate) fn is_called(webhook: &Webhook, namespace: &Labels, pod: &Labels) -> bool {
    webhook.namespace_selector.matches(namespace) && webhook.object_selector.matches(pod)
}

/// For a pod and a namespace with these labels, in the order of the configurations' names.
pub fn check_injection(survey: &Survey, namespace: &Labels, pod: &Labels) -> Vec<InjectorVerdict> {
    let judge = |Object { meta, spec, .. }: &Object<MutatingWebhooks>| {
        let conditions: Vec<_> = spec.webhooks.iter().map(|it| conditions(it, namespace, pod)).collect();
        let called = conditions.iter().find(|all| all.iter().all(|it| it.holds));
        InjectorVerdict {
            name: meta.name.clone(),
            revision: meta.labels.get(REVISION).cloned().unwrap_or_default(),
            injects: called.is_some(),
            reason: called.map_or_else(|| why_not(&conditions), |called| why(called)),
        }
    };
    injectors(survey).map(judge).collect()
}

/// One requirement of a webhook's selectors, against the label that it is about.
struct Condition<'a> {
    of: &'static str,
    requirement: Requirement,
    label: Option<&'a Text>,
    holds: bool,
}

impl Condition<'_> {
    fn found(&self) -> Option<String> {
        Some(format!("the {}'s label {}={}", self.of, self.requirement.key, self.label?))
    }

    fn wanted(&self) -> String {
        let Requirement { key, values, .. } = &self.requirement;
        let value = if values.is_empty() { String::new() } else { format!("={}", values.join("|")) };
        format!("{key}{value} on the {}", self.of)
    }

    /// No label of the pod's own stands against the webhook; it is only not asked for.
    fn is_unasked(&self) -> bool {
        self.label.is_none() || self.requirement.operator == Operator::In
    }
}

fn conditions<'a>(webhook: &Webhook, namespace: &'a Labels, pod: &'a Labels) -> Vec<Condition<'a>> {
    let of = |of, selector: &LabelSelector, labels: &'a Labels| {
        let exact = selector.match_labels.clone().into_iter();
        let exact = exact.map(|(key, value)| Requirement { key, operator: Operator::In, values: vec![value] });
        let judge = |requirement: Requirement| {
            let alone = LabelSelector { match_expressions: vec![requirement.clone()], ..LabelSelector::default() };
            Condition { of, label: labels.get(&requirement.key), holds: alone.matches(labels), requirement }
        };
        exact.chain(selector.match_expressions.iter().cloned()).map(judge).collect::<Vec<_>>()
    };
    let mut all = of("namespace", &webhook.namespace_selector, namespace);
    all.extend(of("pod", &webhook.object_selector, pod));
    all
}

fn why(called: &[Condition]) -> String {
    let asking = called.iter().filter(|it| matches!(it.requirement.operator, Operator::In | Operator::Exists));
    match asking.filter_map(Condition::found).collect::<Vec<_>>() {
        labels if labels.is_empty() => "Every namespace is injected by default".into(),
        labels => format!("Asked for by {}", labels.join(" and ")),
    }
}

fn why_not(webhooks: &[Vec<Condition>]) -> String {
    let failed = || webhooks.iter().map(|all| all.iter().filter(|it| !it.holds));
    if failed().all(|mut failed| failed.any(|it| it.requirement.key == "istio.io/deactivated")) {
        return "It is deactivated, since a tag stands for its revision".into();
    }
    // A webhook that would be called, were it not for labels that are there.
    let prevented =
        failed().filter(|failed| failed.clone().all(|it| !it.is_unasked())).min_by_key(|it| it.clone().count());
    let is_switched_off =
        |it: &&Condition| it.requirement.key == "istio-injection" && it.label.is_some_and(|it| it != "enabled");
    let against = prevented.and_then(|mut failed| failed.next()).or_else(|| failed().flatten().find(is_switched_off));
    if let Some(label) = against.and_then(Condition::found) {
        return format!("Prevented by {label}");
    }
    let mut wanted: Vec<_> = failed().flatten().filter(|it| it.is_unasked()).map(Condition::wanted).collect();
    wanted.sort();
    wanted.dedup();
    format!("No label asks for it; it looks for {}", wanted.join(" or "))
}
