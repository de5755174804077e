//! How the Istio resources that a cluster already has would fare.

use anyhow::Result;
use kube::api::{ApiResource, GroupVersionKind, ListParams, ResourceExt, TypeMeta};
use lateen_api::Kind;

use super::api::for_each;
use super::{Event, Installer, some_of};
use crate::object::REVISION;

impl Installer {
    pub(super) async fn review_resources(&self, revision: &str) -> Result<()> {
        for kind in Kind::ALL.iter().filter(|kind| kind.is_istios()) {
            // The oldest version, which every release of Istio serves.
            let version = kind.versions().last().copied().unwrap_or_default();
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), version, kind.name()));
            let (mut inert, mut unread) = (Vec::new(), Vec::new());
            for_each(&self.api(&resource, None), ListParams::default(), |mut object| {
                let name = format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any());
                if kind.is_inert() {
                    return inert.push(name);
                }
                if object.labels().get(REVISION).is_some_and(|other| other != revision) {
                    return unread.push(name);
                }
                object.types = Some(TypeMeta { api_version: resource.api_version.clone(), kind: kind.name().into() });
                for error in errors(&serde_json::to_vec(&object).unwrap_or_default()) {
                    (self.tell)(Event::Warning(format!("{kind} {name} has an error: {error}")));
                }
            })
            .await?;
            if !unread.is_empty() {
                (self.tell)(Event::Warning(format!(
                    "the revision `{revision}` will not read {kind} {}, whose label `{REVISION}` names another",
                    some_of(unread)
                )));
            }
            if !inert.is_empty() {
                (self.tell)(Event::Warning(format!("lateen gives no effect to {kind} {}", some_of(inert))));
            }
        }
        Ok(())
    }
}

fn errors(manifest: &[u8]) -> Vec<String> {
    match lateen_api::parse(manifest) {
        Err(notes) => notes.into_iter().map(|note| note.message).collect(),
        Ok(read) => {
            let problems = read.resources.iter().flat_map(|located| located.resource.problems());
            problems.filter(|it| it.is_error()).map(|error| format!("`{}`: {}", error.path, error.message)).collect()
        }
    }
}
