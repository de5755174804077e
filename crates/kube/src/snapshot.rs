//! Everything that a survey reads, listed once with a user's own rights.

use std::{path::Path, time::Duration};

use anyhow::{Result, anyhow, bail};
use futures_util::future::try_join_all;
use kube::{api::ListParams, config::Kubeconfig, core::Request};
use lateen_api::{Kind, Located};
use serde::Deserialize;

use crate::{
    Cluster, Revision,
    calls::{Failure, promptly},
    object::{Object, SETTINGS},
    watch::USEFUL_SECRETS,
};

const SURROUNDINGS: [Kind; 3] = [Kind::MutatingWebhooks, Kind::ValidatingWebhooks, Kind::CustomResourceDefinition];

#[derive(Debug, thiserror::Error)]
#[error("cannot reach the cluster at {address} ({reason}); check that `kubectl get pods` works")]
pub struct Unreachable {
    address: String,
    reason: String,
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub resources: Vec<Located>,
    /// The kinds that the user may not list, and that a survey can do without.
    pub unknown: Vec<Kind>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct List {
    items: Option<Vec<Object>>,
}

/// A kind, and its name in the API.
#[derive(Clone, Copy)]
struct Listing(Kind, &'static str);

impl Listing {
    fn all() -> impl Iterator<Item = Self> {
        // The mesh's settings are one of the ConfigMaps.
        let ours = Kind::ALL.iter().filter(|kind| **kind != Kind::MeshConfig);
        let ours = ours.chain(&SURROUNDINGS).map(|kind| Self(*kind, kind.name()));
        ours.chain(["Deployment", "StatefulSet", "DaemonSet"].map(|name| Self(Kind::Workload, name)))
    }

    fn plural(self) -> String {
        if self.0 == Kind::Workload { format!("{}s", self.1.to_ascii_lowercase()) } else { self.0.plural() }
    }

    /// No rule is lost without it.
    fn is_optional(self) -> bool {
        matches!(self.0, Kind::Secret | Kind::Node | Kind::Workload) || SURROUNDINGS.contains(&self.0)
    }
}

impl Cluster {
    /// The namespace that kubectl would use, given these flags. `None` if it has no such context.
    pub fn namespace_for_user(kubeconfig: Option<&Path>, context: Option<&str>) -> Option<String> {
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
        let name = context.or(file.current_context.as_deref())?;
        let context = file.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
        Some(context.namespace.clone().filter(|name| !name.is_empty()).unwrap_or("default".into()))
    }

    /// What the control plane of `revision` would read, and what else a survey does.
    pub async fn snapshot(&self, revision: &Revision, patience: Duration) -> Result<Snapshot> {
        // One call first, so that a cluster that is down is told promptly, however long the lists may take.
        if let Err(failure @ (Failure::Unanswered(_) | Failure::Refused { code: 401, .. })) =
            promptly(self.client.apiserver_version()).await
        {
            bail!(Unreachable { address: self.address.clone(), reason: failure.to_string() });
        }
        let lists = try_join_all(Listing::all().map(|listing| self.list(listing, revision)));
        let late = |_| anyhow!("the cluster at {} did not list its resources within {patience:?}", self.address);
        let mut whole = Snapshot::default();
        for part in tokio::time::timeout(patience, lists).await.map_err(late)?? {
            whole.resources.extend(part.resources);
            whole.unknown.extend(part.unknown);
            whole.warnings.extend(part.warnings);
        }
        Ok(whole)
    }

    async fn list(&self, listing: Listing, revision: &Revision) -> Result<Snapshot> {
        let (kind, plural) = (listing.0, listing.plural());
        let which = ListParams::default();
        let which = if kind == Kind::Secret { which.fields(USEFUL_SECRETS) } else { which };
        // An older CRD may lack the newer versions, which all have one schema.
        for version in kind.versions() {
            let (root, api_version) = match kind.group() {
                "" => ("api", version.to_string()),
                group => ("apis", format!("{group}/{version}")),
            };
            let request = Request::new(format!("/{root}/{api_version}/{plural}"));
            // A CRD's schema is large, and of no use here.
            let is_large = kind == Kind::CustomResourceDefinition;
            let request = if is_large { request.list_metadata(&which) } else { request.list(&which) }?;
            match self.client.request::<List>(request).await {
                Ok(list) => return read(list.items.unwrap_or_default(), listing, &api_version, revision),
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                Err(kube::Error::Api(status)) if status.code == 403 && listing.is_optional() => {
                    let warnings = vec![format!("you may not list {plural}, so nothing is known of them")];
                    return Ok(Snapshot { unknown: vec![kind], warnings, ..Snapshot::default() });
                }
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    bail!("you may not list {plural} at {}; ask for that right in all namespaces", self.address)
                }
                Err(error) => bail!("cannot list {plural} at {}: {error}", self.address),
            }
        }
        Ok(Snapshot::default())
    }
}

fn read(items: Vec<Object>, Listing(kind, name): Listing, api_version: &str, revision: &Revision) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    let settings = revision.name_of(SETTINGS.1);
    for mut object in items {
        let id = [&object.meta.namespace, &object.meta.name].map(|part| part.clone().unwrap_or_default());
        let is_settings = kind == Kind::ConfigMap && id == [revision.namespace.as_str(), &settings];
        if is_settings {
            object.mark_as_settings();
        } else if kind == Kind::ConfigMap && id == [SETTINGS.0, SETTINGS.1]
            || kind.is_istios() && !revision.reads(object.revision.as_deref())
        {
            continue;
        }
        let shown = || format!("{name} {}", id.join("/").trim_start_matches('/'));
        match lateen_api::parse_for_survey(&object.into_manifest(api_version, name)?, "default") {
            Ok(manifests) => snapshot.resources.extend(manifests.resources),
            Err(notes) => {
                let reasons: Vec<_> = notes.into_iter().map(|note| note.message).collect();
                let fault = format!("cannot read {}: {}", shown(), reasons.join("; "));
                if is_settings { bail!(fault) } else { snapshot.warnings.push(fault) }
            }
        }
    }
    Ok(snapshot)
}
