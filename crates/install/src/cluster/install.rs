//! Applies a manifest in stages, so that nothing is sent to a control plane before it can answer.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::readiness::Deadline;
use super::{Event, Installer, plural};
use crate::Manifest;
use crate::object::{Component, DEFAULT, INSTALLATION, Object, Type};

impl Installer {
    /// Installs or upgrades. With `patience`, it waits that long in all for everything to be ready.
    pub async fn install(&self, manifest: &Manifest, patience: Option<Duration>) -> Result<()> {
        let plan = self.plan(manifest).await?;
        let deadline = patience.map(Deadline::after);
        self.make_namespaces(manifest).await?;
        if !plan.crds.is_empty() {
            self.roll_out(&plan.crds, deadline).await?;
            (self.tell)(Event::Done(format!("Installed {}", plural(plan.crds.len(), "CRD"))));
        }
        if manifest.has_control_plane() {
            self.install_control_plane(manifest, deadline).await?;
        }
        // Before the gateways, whose pods may need the plugin.
        let nodes: Vec<_> = manifest.of(Component::Node).collect();
        self.roll_out(&nodes, deadline).await?;
        for set in nodes.iter().filter(|object| object.of == Type::DaemonSet) {
            (self.tell)(Event::Done(format!("Installed `{}` on every node", set.name())));
        }
        let gateways: Vec<_> = manifest.of(Component::Gateway).collect();
        self.roll_out(&gateways, deadline).await?;
        for gateway in gateways.iter().filter(|object| object.of == Type::Deployment) {
            (self.tell)(Event::Done(format!("Installed the gateway `{}`", gateway.name())));
        }
        for object in self.installed().await?.iter().rev().filter(|object| is_obsolete(object, manifest)) {
            self.delete(object).await?;
            (self.tell)(Event::Done(format!("Removed {object}")));
        }
        self.settle_default().await?;
        if manifest.has_control_plane() {
            (self.tell)(Event::Note(next_step(manifest)));
        }
        Ok(())
    }

    async fn install_control_plane(&self, manifest: &Manifest, deadline: Option<Deadline>) -> Result<()> {
        let (hooks, rest): (Vec<_>, Vec<_>) =
            manifest.of(Component::Control).partition(|object| Type::WEBHOOKS.contains(&object.of));
        let (tags, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|object| object.tag().is_some());
        self.roll_out(&rest, deadline).await?;
        self.roll_out(&hooks, deadline).await?;
        let Manifest { revision, namespace, .. } = manifest;
        (self.tell)(Event::Done(format!("Installed the control plane `{revision}` in `{namespace}`")));
        if !tags.is_empty() {
            let injector = self.injector_of(revision).await?;
            self.write_tags(tags.into_iter().map(|tag| tag.trusting(&injector)).collect()).await?;
        }
        Ok(())
    }

    async fn roll_out(&self, objects: &[&Object], deadline: Option<Deadline>) -> Result<()> {
        for alike in objects.chunk_by(|one, other| one.of == other.of) {
            try_join_all(alike.iter().map(|object| self.apply(object))).await?;
        }
        let Some(deadline) = deadline else { return Ok(()) };
        for object in objects {
            self.wait_for(&object.to_string(), deadline, async || self.obstacle(object).await).await?;
        }
        Ok(())
    }
}

/// Whether an earlier run for the same revision made it, and this one does not. A control plane as a whole is only
/// removed by uninstalling it.
fn is_obsolete(object: &Object, manifest: &Manifest) -> bool {
    let is_in_charge = match object.component() {
        Some(Component::Control) => manifest.has_control_plane(),
        Some(Component::Gateway | Component::Node) => object.label(INSTALLATION) == Some(&manifest.installation),
        _ => false,
    };
    is_in_charge
        && object.revision() == manifest.revision
        && object.helm_release().is_none()
        && !manifest.objects.iter().any(|wanted| wanted.is(object))
}

fn next_step(manifest: &Manifest) -> String {
    if manifest.of(Component::Node).any(|object| object.name() == "ztunnel") {
        return "To add a namespace, run `kubectl label namespace NAME istio.io/dataplane-mode=ambient`".into();
    }
    let revision = manifest.revision.as_str();
    let labels = match revision {
        DEFAULT => "istio-injection=enabled".into(),
        _ => format!("istio-injection- istio.io/rev={revision}"),
    };
    format!("To add a namespace, run `kubectl label namespace NAME {labels} --overwrite` and restart its pods")
}
