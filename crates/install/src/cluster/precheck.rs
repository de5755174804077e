//! Whether a manifest can go into a cluster. Nothing here changes anything.

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;

use super::api::failed;
use super::{Event, Installer, some_of};
use crate::Manifest;
use crate::object::{Component, DEFAULT, Object, Type};

/// The charts' `kubeVersion`. It brought the `sleep` hook and webhooks' match conditions.
const OLDEST_KUBERNETES: (u32, u32) = (1, 30);

pub(super) struct Plan<'a> {
    /// Empty if the cluster has someone else's.
    pub(super) crds: Vec<&'a Object>,
}

impl Installer {
    /// Fails if installing would, and warns of the cluster's resources that would not work as written.
    pub async fn precheck(&self, manifest: &Manifest) -> Result<()> {
        self.plan(manifest).await?;
        self.review_resources(&manifest.revision).await?;
        (self.tell)(Event::Done(format!("The revision `{}` can be installed", manifest.revision)));
        Ok(())
    }

    pub(super) async fn plan<'a>(&self, manifest: &'a Manifest) -> Result<Plan<'a>> {
        self.check_version().await?;
        self.require("install", &["get", "list", "create", "patch", "delete"], Type::installed()).await?;
        let current = try_join_all(manifest.objects.iter().map(|object| self.current(object))).await?;
        let (crds, others): (Vec<_>, Vec<_>) =
            current.into_iter().flatten().partition(|object| object.of == Type::CustomResourceDefinition);
        check_revision(manifest, &self.injectors().await?)?;
        check_owners(manifest, &others)?;
        self.warn_of_moves(manifest, &others).await?;

        let Some(crd) = crds.iter().find(|crd| !crd.is_ours() || crd.helm_release().is_some()) else {
            return Ok(Plan { crds: manifest.of(Component::Base).collect() });
        };
        (self.tell)(Event::Note(format!("The CRDs belong to {}, and stay as they are", owner(crd))));
        Ok(Plan { crds: Vec::new() })
    }

    async fn check_version(&self) -> Result<()> {
        let version = self.client.apiserver_version().await.map_err(failed("read", "the version of Kubernetes"))?;
        // Some providers write `30+`.
        let number = |text: &str| text.trim_end_matches('+').parse().unwrap_or(u32::MAX);
        let (major, minor) = OLDEST_KUBERNETES;
        let is_recent = (number(&version.major), number(&version.minor)) >= OLDEST_KUBERNETES;
        ensure!(
            is_recent,
            "the cluster runs Kubernetes {}; upgrade it to {major}.{minor} or later",
            version.git_version
        );
        Ok(())
    }

    async fn warn_of_moves(&self, manifest: &Manifest, current: &[Object]) -> Result<()> {
        let Manifest { revision, namespace, .. } = manifest;
        for gateway in current.iter().filter(|it| it.of == Type::Deployment && it.revision() != revision) {
            let (name, old) = (gateway.name(), gateway.revision());
            (self.tell)(Event::Warning(format!(
                "the gateway `{name}` moves from the revision `{old}` to `{revision}`"
            )));
        }
        let istio = self.istio().await?;
        let homes: Vec<_> = istio.iter().filter_map(Object::namespace).collect();
        if let Some(home) = homes.first().filter(|_| manifest.has_control_plane() && !homes.contains(&&**namespace)) {
            (self.tell)(Event::Warning(format!(
                "Istio's root certificate is in the namespace `{home}`, so its proxies and these may not trust each \
                 other; to share the root, add `--set namespace={home}`"
            )));
        }
        Ok(())
    }
}

/// Two injectors must not answer to one name.
fn check_revision(manifest: &Manifest, injectors: &[Object]) -> Result<()> {
    let Manifest { revision, namespace, .. } = manifest;
    let is_named = |injector: &&Object| injector.tag().unwrap_or(injector.revision()) == revision;
    for injector in injectors.iter().filter(is_named).filter(|_| manifest.has_control_plane()) {
        ensure!(
            injector.is_ours(),
            "Istio already has the name `{revision}`; to install beside it, add `--revision NAME`"
        );
        if injector.tag().is_some() {
            ensure!(revision == DEFAULT, "`{revision}` is a tag; give the revision another name, or remove the tag");
        } else if let Some(home) = injector.service_namespace().filter(|home| home != namespace) {
            bail!("the revision `{revision}` is in the namespace `{home}`; add `--set namespace={home}` to upgrade it");
        }
    }
    Ok(())
}

fn check_owners(manifest: &Manifest, current: &[Object]) -> Result<()> {
    let is_taken = |object: &&Object| !object.is_ours() || (object.helm_release().is_some() && object.tag().is_none());
    let taken: Vec<_> = current.iter().filter(is_taken).collect();
    let Some(first) = taken.first() else { return Ok(()) };
    let is_gateway = manifest.of(Component::Gateway).any(|object| object.is(first));
    let advice = match (first.tag(), is_gateway) {
        (Some(_), _) => "install without the tag, and then move it with `lateen tag set --overwrite`",
        _ if manifest.of(Component::Node).any(|object| object.is(first)) => {
            "a node has room for one agent and one proxy, so remove those, or leave out `components.cni` and `components.ztunnel`"
        }
        (None, true) => "give the gateway another name, or leave it out with `--set profile=minimal`",
        (None, false) if first.is_ours() => "use `helm upgrade`, or install beside it with `--revision NAME`",
        (None, false) => "to install beside it, add `--revision NAME`",
    };
    bail!("this would replace what belongs to {}: {}; {advice}", owner(first), some_of(&taken))
}

fn owner(object: &Object) -> String {
    object.helm_release().map_or("another installation".into(), |release| format!("the Helm release `{release}`"))
}
