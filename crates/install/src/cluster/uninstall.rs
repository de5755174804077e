//! Removing one revision, or everything.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use kube::api::ListParams;

use super::readiness::Deadline;
use super::tag::no_such_revision;
use super::{Event, Installer, plural, some_of};
use crate::object::{Component, DEFAULT, MANAGED_BY, MANAGER, Object, REVISION, Type};

pub enum Scope {
    /// Its control plane, its tags, and the gateways and DaemonSets that were installed with it.
    Revision(String),
    Everything,
}

/// What uninstalling would do.
pub struct Removal {
    /// What a user should know before agreeing.
    pub consequences: Vec<String>,
    objects: Vec<Object>,
    scope: Scope,
    /// Istio runs here, on the same CRDs and the same root.
    is_shared: bool,
}

impl Installer {
    pub async fn plan_removal(&self, scope: Scope) -> Result<Removal> {
        self.require("uninstall", &["get", "list", "delete"], Type::ALL.iter().copied()).await?;
        let (installed, is_shared) = (self.installed().await?, !self.istio().await?.is_empty());
        let is_doomed = |object: &&Object| match (&scope, object.component()) {
            (Scope::Everything, _) => !(is_shared && object.of == Type::CustomResourceDefinition),
            (Scope::Revision(_), Some(Component::Base)) => false,
            (Scope::Revision(_), Some(Component::Gateway | Component::Node)) if object.helm_release().is_some() => {
                false
            }
            (Scope::Revision(revision), _) => object.revision() == revision,
        };
        let objects: Vec<_> = installed.iter().filter(is_doomed).cloned().collect();
        if let (Scope::Revision(revision), []) = (&scope, &objects[..]) {
            let planes: Vec<_> = installed.into_iter().filter(Object::is_control_plane).collect();
            return Err(no_such_revision(revision, &planes));
        }
        Ok(Removal { consequences: self.consequences(&objects).await?, objects, scope, is_shared })
    }

    async fn consequences(&self, doomed: &[Object]) -> Result<Vec<String>> {
        let (mut found, proxies) = (Vec::new(), self.proxies().await?);
        for object in doomed {
            let (revision, name) = (object.revision(), object.name());
            let pods: usize = proxies.iter().filter(|it| it.revision == revision).map(|it| it.pods).sum();
            found.extend(match (object.of, object.tag()) {
                (Type::Deployment, _) if object.is_control_plane() => (pods > 0).then(|| {
                    format!(
                        "the revision `{revision}` serves {}, which will get no more configuration",
                        plural(pods, "pod")
                    )
                }),
                (Type::Deployment, _) => Some(format!("the gateway `{name}` will be removed")),
                (Type::DaemonSet, _) => {
                    Some(format!("`{name}` will be removed from every node, and pods that rely on it will fail"))
                }
                (Type::MutatingWebhookConfiguration, Some(tag)) => Some(format!("the tag `{tag}` will be removed")),
                _ => None,
            });
        }
        if doomed.iter().any(|object| object.of == Type::CustomResourceDefinition) {
            found.push("the CRDs will be removed, and every Istio resource with them".into());
        }
        Ok(found)
    }

    /// It can be run again after a failure, and goes on where it stopped.
    pub async fn remove(&self, removal: Removal, patience: Duration) -> Result<()> {
        let Removal { objects, scope, is_shared, .. } = removal;
        let deadline = Deadline::after(patience);
        let of = |wanted: fn(Type) -> bool| objects.iter().filter(|it| wanted(it.of)).cloned().collect::<Vec<_>>();
        if objects.iter().any(|object| object.tag() == Some(DEFAULT)) {
            self.suspend_default(&self.injectors().await?, false).await?;
        }
        // A webhook without its control plane would refuse pods, and a running control plane would remake its own.
        self.delete_all(&of(|it| Type::WEBHOOKS.contains(&it)), deadline).await?;
        self.delete_all(&of(Type::has_pods), deadline).await?;
        let made = self.made_at_run_time(&scope, is_shared).await?;
        self.delete_all(&made, deadline).await?;
        self.delete_all(&self.helm_records(&objects).await?, deadline).await?;
        self.delete_all(&of(|it| it != Type::Namespace), deadline).await?;
        for namespace in of(|it| it == Type::Namespace) {
            let belongings = self.belongings(namespace.name()).await?;
            if belongings.is_empty() {
                self.delete_all(&[namespace], deadline).await?;
            } else {
                (self.tell)(Event::Note(format!("{namespace} stays, since it holds {}", some_of(belongings))));
            }
        }

        (self.tell)(Event::Done(match &scope {
            Scope::Revision(revision) => format!("Removed the revision `{revision}`"),
            Scope::Everything if objects.is_empty() && made.is_empty() => "There was nothing to remove".into(),
            Scope::Everything => "Removed lateen".into(),
        }));
        if is_shared && matches!(scope, Scope::Everything) {
            (self.tell)(Event::Note("The CRDs and the root certificate stay, since Istio uses them".into()));
        }
        Ok(())
    }

    async fn made_at_run_time(&self, scope: &Scope, is_shared: bool) -> Result<Vec<Object>> {
        let ours = ListParams::default().labels(&format!("{MANAGED_BY}={MANAGER}"));
        let mut found = self.list_where(Type::Lease, ours.clone()).await?;
        if let Scope::Revision(revision) = scope {
            let leaders = format!("lateen-leader-{revision}");
            found.retain(|lease| lease.label(REVISION) == Some(revision) || lease.name() == leaders);
        } else if !is_shared {
            for (of, name) in [(Type::ConfigMap, "istio-ca-root-cert"), (Type::Secret, "istio-ca-secret")] {
                found.extend(self.list_where(of, ours.clone().fields(&format!("metadata.name={name}"))).await?);
            }
        }
        Ok(found)
    }

    async fn delete_all(&self, objects: &[Object], deadline: Deadline) -> Result<()> {
        for batch in objects.chunks(32) {
            try_join_all(batch.iter().map(|object| self.delete(object))).await?;
        }
        for object in objects {
            let obstacle = async || Ok(self.current(object).await?.map(|it| lingering(&it)));
            self.wait_for(&format!("the removal of {object}"), deadline, obstacle).await?;
        }
        Ok(())
    }
}

fn lingering(object: &Object) -> String {
    match (object.of, object.body.metadata.finalizers.as_deref()) {
        (of, _) if of.has_pods() => "its pods are stopping".into(),
        (_, Some(finalizers @ [_, ..])) => format!("it is held by {}", some_of(finalizers)),
        _ => "Kubernetes is removing it".into(),
    }
}
