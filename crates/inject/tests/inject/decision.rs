//! Which pods get a sidecar.

use lateen_inject::{Outcome, Skip};

use crate::case::Case;

fn skip(case: &Case) -> Option<Skip> {
    match case.outcome().unwrap() {
        Outcome::Skipped(reason) => Some(reason),
        Outcome::Injected { .. } => None,
    }
}

fn labelled(labels: &str) -> Case {
    Case::new().with(&format!("metadata: {{labels: {{{labels}}}}}"))
}

#[test]
fn labels_of_the_namespace_and_the_pod_decide() {
    for (namespace, pod, expected) in [
        ("istio-injection: enabled", "", None),
        ("istio.io/rev: stable", "", None),
        ("team: a", "", Some(Skip::NotAskedFor)),
        ("team: a", "sidecar.istio.io/inject: 'true'", None),
        ("team: a", "istio.io/rev: stable", None),
        ("istio-injection: disabled", "sidecar.istio.io/inject: 'true'", Some(Skip::NamespaceOptedOut)),
        ("istio-injection: enabled", "sidecar.istio.io/inject: 'false'", Some(Skip::PodOptedOut)),
        ("", "", None),
    ] {
        assert_eq!(skip(&labelled(pod).namespace(&format!("{{{namespace}}}"))), expected, "{namespace}; {pod}");
    }
    let by_default = "sidecarInjectorWebhook: {enableNamespacesByDefault: true}";
    assert_eq!(skip(&Case::new().namespace("{team: a}").values(by_default)), None);
}

#[test]
fn the_label_goes_before_the_annotation() {
    let key = "sidecar.istio.io/inject";
    assert_eq!(skip(&Case::new().annotated(key, "false")), Some(Skip::PodOptedOut));
    assert_eq!(skip(&labelled("sidecar.istio.io/inject: 'true'").annotated(key, "false")), None);
    assert!(Case::new().annotated(key, "no").injected().warnings[0].contains("is \"no\", which has no effect"));
}

#[test]
fn the_host_s_network_and_system_namespaces_are_left_alone() {
    let mut case = labelled("sidecar.istio.io/inject: 'true'");
    case.surroundings.namespace = "kube-system".into();
    assert_eq!(skip(&case), Some(Skip::SystemNamespace));
    assert_eq!(skip(&Case::new().with("spec: {hostNetwork: true}")), Some(Skip::HostNetwork));
}

#[test]
fn the_pod_goes_before_never_before_always_before_the_policy() {
    let values = "
        global: {proxy: {autoInject: disabled}}
        sidecarInjectorWebhook:
          neverInjectSelector: [{}, {matchExpressions: [{key: build, operator: Exists}]}]
          alwaysInjectSelector: [{matchLabels: {tier: front}}]";
    for (labels, expected) in [
        ("", Some(Skip::PolicyDisabled)),
        ("tier: front", None),
        ("tier: front, build: x", Some(Skip::NeverInjectSelector)),
        ("build: x, sidecar.istio.io/inject: 'true'", None),
    ] {
        assert_eq!(skip(&labelled(labels).values(values)), expected, "{labels}");
    }
}
