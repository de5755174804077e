//! Runs this revision's Gateways of the classes that are deployed for their users. Kubernetes removes what a Gateway owns.

mod objects;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, ResourceExt, runtime::watcher::Config};
use lateen_api::ResourceId;
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::{RECHECK, rest};
use crate::calls::{Failure, promptly};
use crate::follow::follow;
use crate::revision::{OURS, REVISION_LABEL};
use crate::waypoints::gateways;
use crate::{Known, Revision};
use objects::Class;

const TAG_LABEL: &str = "istio.io/tag";

pub(super) async fn run(
    client: Client,
    revision: Revision,
    mut known: watch::Receiver<Known>,
    mut leads: watch::Receiver<bool>,
) {
    let ours = Config::default().labels(&format!("{REVISION_LABEL}={},{TAG_LABEL}", revision.name));
    let mut tags = follow(Api::<MutatingWebhookConfiguration>::all(client.clone()), ours);
    // What was last applied, and when. It is applied again after a while, in case it has been changed or removed.
    let mut applied = BTreeMap::<ResourceId, ([Value; 3], Instant)>::new();
    while leads.wait_for(|leads| *leads).await.is_ok() {
        let mut names = vec![revision.name.clone()];
        let hooks = tags.borrow_and_update().clone().unwrap_or_default();
        names.extend(hooks.values().filter_map(|hook| hook.labels().get(TAG_LABEL).cloned()));
        let wanted = wanted(&known.borrow_and_update(), &names);
        applied.retain(|id, (objects, when)| wanted.get(id) == Some(objects) && when.elapsed() < RECHECK);
        let mut has_failed = false;
        for (id, objects) in wanted {
            if applied.contains_key(&id) {
                continue;
            }
            if let Err(error) = deploy(&client, &id, &objects).await {
                if error.downcast_ref::<Failure>().is_some_and(|failure| !failure.is_lasting()) {
                    has_failed = true;
                    continue;
                }
                tracing::warn!("cannot deploy {id}: {error:#}");
            }
            applied.insert(id, (objects, Instant::now()));
        }
        let news = async {
            tokio::select! {
                _ = known.changed() => {}
                _ = tags.changed() => {}
            }
        };
        rest(has_failed, news).await;
    }
}

/// `names` are the revision's and those of its tags.
fn wanted(known: &Known, names: &[String]) -> BTreeMap<ResourceId, [Value; 3]> {
    let namespaces: BTreeMap<_, _> = known.mesh_namespaces().map(|meta| (&meta.name, &meta.labels)).collect();
    let ours = known.gateways.iter().filter_map(|(id, (gateway, uid))| {
        let (class, around) = (Class::of(&gateway.spec)?, namespaces.get(&id.namespace)?);
        let revision = gateway.meta.labels.get(REVISION_LABEL).or(around.get(REVISION_LABEL));
        let is_ours = names.iter().any(|name| name == revision.map_or(Revision::DEFAULT, |it| it.as_str()));
        (is_ours && !gateway.meta.deleting).then(|| (id.clone(), objects::objects(class, gateway, uid)))
    });
    ours.collect()
}

async fn deploy(client: &Client, id: &ResourceId, objects: &[Value; 3]) -> Result<()> {
    let mut writes = Vec::new();
    // All are looked at first: pods must not run under an account that is another's.
    for object in objects {
        let kind = object["kind"].as_str().unwrap_or_default();
        let of = GroupVersionKind::gvk(if kind == "Deployment" { "apps" } else { "" }, "v1", kind);
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), &id.namespace, &ApiResource::from_gvk(&of));
        if let Some(found) =
            promptly(api.get_opt(&id.name)).await.context("the control plane needs the profile `ambient`")?
        {
            let owner = &object["metadata"]["ownerReferences"][0]["uid"];
            let is_owned = found.owner_references().iter().any(|it| *owner == it.uid);
            let is_ours = found.labels().get(OURS.0).is_some_and(|manager| manager == OURS.1);
            ensure!(is_owned && is_ours, "a {kind} of that name exists, and was not made for it by lateen");
        }
        writes.push((api, object));
    }
    let mut addresses = Vec::new();
    for (api, object) in writes {
        let stored = promptly(api.patch(&id.name, &PatchParams::apply(OURS.1).force(), &Patch::Apply(object))).await?;
        let assigned = stored.data["spec"]["clusterIPs"].as_array().into_iter().flatten();
        addresses.extend(assigned.map(|address| json!({"type": "IPAddress", "value": address})));
    }
    // The conditions are the compiler's.
    let status = Patch::Merge(json!({"status": {"addresses": addresses}}));
    promptly(gateways(client.clone(), Some(&id.namespace)).patch_status(&id.name, &PatchParams::default(), &status))
        .await?;
    Ok(())
}
