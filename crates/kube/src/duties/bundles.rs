//! Keeps the mesh's roots in the `caBundle` of this revision's webhooks, its tags' too.

use k8s_openapi::ByteString;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    runtime::watcher::Config,
};
use lateen_ca::Ca;
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::{rest, rewrites::Rewrites};
use crate::{Revision, calls::promptly, follow::follow, revision::REVISION_LABEL};

pub(super) const KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub(super) async fn run(client: Client, kind: &str, revision: Revision, ca: Ca, mut leads: watch::Receiver<bool>) {
    let of = ApiResource::from_gvk(&GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind));
    let api = Api::<DynamicObject>::all_with(client, &of);
    let mut ours = follow(api.clone(), Config::default().labels(&format!("{REVISION_LABEL}={}", revision.name)));
    let (mut bundle, mut rewrites) = (ca.trust_bundle(), Rewrites::new());
    while leads.wait_for(|leads| *leads).await.is_ok() {
        let roots = json!(ByteString(ca.roots_pem()));
        let configurations = ours.borrow_and_update().clone().unwrap_or_default();
        let mut has_failed = false;
        rewrites.forget_old(Instant::now());
        for configuration in configurations.values() {
            let name = configuration.name_any();
            let (shown, content) = (format!("{kind} {name}"), (configuration.uid(), roots.clone()));
            // A tool that applies the webhooks again may drop the bundle. That is no quarrel, and no pod starts without.
            let may_write = has_no_bundle(configuration) || rewrites.allows(&shown, &content);
            if let Some(patch) = patch(configuration, &roots).filter(|_| may_write) {
                let outcome = promptly(api.patch(&name, &PatchParams::default(), &Patch::Strategic(patch))).await;
                has_failed |= rewrites.conclude(shown, content, outcome.map(drop));
            }
        }
        let news = async {
            tokio::select! {
                _ = ours.changed() => {}
                _ = bundle.changed() => {}
            }
        };
        rest(has_failed, news).await;
    }
}

fn has_no_bundle(configuration: &DynamicObject) -> bool {
    configuration.data["webhooks"][0]["clientConfig"]["caBundle"].is_null()
}

/// With the version, so that a tag that has just moved to another revision is not touched.
fn patch(configuration: &DynamicObject, roots: &Value) -> Option<Value> {
    let webhooks = configuration.data["webhooks"].as_array()?;
    let stale = webhooks.iter().filter(|webhook| webhook["clientConfig"]["caBundle"] != *roots);
    let patches: Vec<_> = stale.map(|it| json!({"name": it["name"], "clientConfig": {"caBundle": roots}})).collect();
    let metadata = json!({"resourceVersion": configuration.resource_version()});
    (!patches.is_empty()).then(|| json!({"metadata": metadata, "webhooks": patches}))
}
