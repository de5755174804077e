//! What the webhooks have decided.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::review::Verdict;

#[derive(Default)]
pub(super) struct Metrics {
    reviews: Family<[(&'static str, &'static str); 2], Counter>,
    injected: Counter,
    not_injected: Counter,
    /// These two count only upwards. As counters their names would gain `_total`.
    valid: Gauge,
    invalid: Gauge,
}

impl Metrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let it = Self::default();
        registry.register(
            "lateen_webhook_reviews",
            "Objects that the API server has sent for review",
            it.reviews.clone(),
        );
        registry.register("sidecar_injection_success", "Pods that were given a proxy", it.injected.clone());
        registry.register("sidecar_injection_failure", "Pods that could not be given one", it.not_injected.clone());
        registry.register("galley_validation_passed", "Resources that were admitted", it.valid.clone());
        registry.register("galley_validation_failed", "Resources that were refused", it.invalid.clone());
        it
    }

    pub(super) fn count(&self, webhook: &'static str, verdict: &Verdict) {
        self.reviews.get_or_create(&[("webhook", webhook), ("outcome", verdict.outcome())]).inc();
        if webhook == "inject" {
            self.injected.inc_by(verdict.patch.is_some().into());
            self.not_injected.inc_by(verdict.refusal.is_some().into());
        } else {
            if verdict.refusal.is_some() { &self.invalid } else { &self.valid }.inc();
        }
    }
}
