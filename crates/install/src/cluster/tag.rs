//! Tags: second names for revisions, which move namespaces without relabelling them.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ResourceExt;
use serde_json::{Value, json};

use super::api::failed;
use super::{Event, Installer, some_of};
use crate::chart::CONTROL;
use crate::object::{self, COMPONENT, DEFAULT, Object, REVISION, TAG, Type};

/// Owns just the condition that switches the default revision's injector off, so that upgrades leave it in place.
const SUSPENDER: &str = "lateen-tag";

pub struct Tag {
    pub name: String,
    pub revision: String,
    /// Those whose labels ask for it.
    pub namespaces: Vec<String>,
}

impl Installer {
    /// Istio's too.
    pub async fn tags(&self) -> Result<Vec<Tag>> {
        let mut tags = Vec::new();
        for injector in self.injectors().await? {
            let Some(name) = injector.tag() else { continue };
            let namespaces = self.namespaces_of(name).await?;
            tags.push(Tag { name: name.into(), revision: injector.revision().into(), namespaces });
        }
        Ok(tags)
    }

    /// What [`Self::set_tag`] would write.
    pub async fn generate_tag(&self, name: &str, revision: &str) -> Result<String> {
        object::to_yaml(&self.tag_objects(name, revision).await?)
    }

    pub async fn set_tag(&self, name: &str, revision: &str, overwrite: bool) -> Result<()> {
        self.require("set a tag", &["get", "list", "create", "update", "patch"], Type::WEBHOOKS.into_iter()).await?;
        let objects = self.tag_objects(name, revision).await?;
        let injectors = self.injectors().await?;
        let earlier = injectors.iter().find(|injector| injector.tag() == Some(name));
        if let Some(earlier) = earlier.filter(|earlier| earlier.revision() != revision) {
            ensure!(overwrite, "the tag `{name}` points at `{}`; to move it, add `--overwrite`", earlier.revision());
        }
        if let Some(rival) = injectors.iter().find(|it| it.is_injector() && it.revision() == name) {
            ensure!(name == DEFAULT, "`{name}` is a revision; give the tag another name");
            // Where Istio has the tag, it has switched that injector off.
            ensure!(
                rival.is_ours() || earlier.is_some(),
                "Istio's {rival} would inject the same pods; remove that revision, or have `istioctl tag set default` \
                 switch its injector off first"
            );
        }
        self.write_tags(objects).await?;
        self.settle_default().await
    }

    /// With `even_if_used`, the namespaces that ask for it get no more proxies.
    pub async fn remove_tag(&self, name: &str, even_if_used: bool) -> Result<()> {
        self.require("remove a tag", &["list", "patch", "delete"], Type::WEBHOOKS.into_iter()).await?;
        let injectors = self.injectors().await?;
        let tag = injectors.iter().find(|injector| injector.tag() == Some(name));
        let tag = tag.with_context(|| format!("there is no tag `{}`; see `lateen tag list`", name.escape_debug()))?;
        ensure!(tag.is_ours(), "the tag `{name}` is Istio's; remove it with istioctl");
        let has_heir = injectors.iter().any(|it| it.is_ours() && it.is_injector() && it.revision() == name);
        let users = self.namespaces_of(name).await?;
        if !(users.is_empty() || has_heir || even_if_used) {
            bail!("new pods in {} would get no proxy; relabel those namespaces, or add `--force`", some_of(users));
        }
        // First, so that no pod falls between the two.
        if name == DEFAULT {
            self.suspend_default(&injectors, false).await?;
        }
        for of in Type::WEBHOOKS {
            for object in self.list(of, &format!("{TAG}={name}")).await?.iter().filter(|object| object.is_ours()) {
                self.delete(object).await?;
            }
        }
        (self.tell)(Event::Done(format!("Removed the tag `{name}`")));
        Ok(())
    }

    pub(super) async fn write_tags(&self, objects: Vec<Object>) -> Result<()> {
        for object in &objects {
            let earlier = self.current(object).await?;
            self.overwrite(object).await?;
            let Some(name) = object.tag().filter(|_| object.of == Type::MutatingWebhookConfiguration) else { continue };
            (self.tell)(Event::Done(format!("The tag `{name}` points at `{}`", object.revision())));
            if let Some(release) = earlier.as_ref().and_then(Object::helm_release) {
                (self.tell)(Event::Warning(format!(
                    "the Helm release `{release}` made the tag `{name}`; take it out of that release's `revisionTags`"
                )));
            }
        }
        Ok(())
    }

    /// The default revision's injector rests while a tag has its name, or pods would be injected twice.
    pub(super) async fn settle_default(&self) -> Result<()> {
        let injectors = self.injectors().await?;
        self.suspend_default(&injectors, injectors.iter().any(|injector| injector.tag() == Some(DEFAULT))).await
    }

    pub(super) async fn suspend_default(&self, injectors: &[Object], is_suspended: bool) -> Result<()> {
        let is_default = |it: &&Object| it.is_ours() && it.is_injector() && it.revision() == DEFAULT;
        let Some(injector) = injectors.iter().find(is_default) else { return Ok(()) };
        let never = json!([{"name": "lateen.mesh/replaced-by-the-default-tag", "expression": "false"}]);
        let suspended = injector.webhooks().iter().filter(|_| is_suspended);
        let webhooks: Vec<_> = suspended.map(|hook| json!({"name": hook["name"], "matchConditions": never})).collect();
        let patch =
            json!({"kind": injector.of.resource().kind, "metadata": {"name": injector.name()}, "webhooks": webhooks});
        self.apply_as(SUSPENDER, &Object::rendered(patch)?).await
    }

    pub(super) async fn injector_of(&self, revision: &str) -> Result<Object> {
        let injectors: Vec<_> = self.injectors().await?.into_iter().filter(Object::is_injector).collect();
        match injectors.iter().find(|injector| injector.revision() == revision) {
            Some(injector) if injector.is_ours() => Ok(injector.clone()),
            Some(_) => bail!("the revision `{revision}` is Istio's; use istioctl for it"),
            None => Err(no_such_revision(revision, &injectors)),
        }
    }

    /// From the chart, with the values that the revision was installed with.
    async fn tag_objects(&self, name: &str, revision: &str) -> Result<Vec<Object>> {
        ensure!(
            name != revision,
            "the revision `{revision}` has that name already; if a tag has taken it, remove the tag"
        );
        let (mut tags, mut faults) = (json!([name]), Vec::new());
        CONTROL.schema()?.conform("revisionTags", &mut tags, "", &mut faults);
        ensure!(
            faults.is_empty(),
            "`{}` cannot be a tag; use lower-case letters, digits and inner `-`",
            name.escape_debug()
        );

        let injector = self.injector_of(revision).await?;
        let namespace = injector.service_namespace().with_context(|| format!("{injector} names no Service"))?;
        let settings = Api::<ConfigMap>::namespaced(self.client.clone(), namespace).get(injector.name()).await;
        let settings = settings.map_err(failed("read", format!("the settings of the revision `{revision}`")))?;
        let values = settings.data.unwrap_or_default().remove("values").unwrap_or_default();
        let values: Value = crate::tree::documents(&values)?.pop().unwrap_or_default();
        let mut own = json!({"revision": revision, "revisionTags": tags});
        for path in ["sidecarInjectorWebhook", "global.configValidation"] {
            if let Some(value) = crate::tree::take(&mut values.clone(), path) {
                crate::tree::put(&mut own, path, value);
            }
        }
        let mut objects = CONTROL.render("istiod", namespace, own)?;
        objects.retain(|object| object.tag().is_some());
        objects.iter_mut().for_each(|object| drop(object.body.labels_mut().insert(COMPONENT.into(), "tag".into())));
        Ok(objects.iter().map(|object| object.trusting(&injector)).collect())
    }

    async fn namespaces_of(&self, tag: &str) -> Result<Vec<String>> {
        let mut selectors = vec![format!("{REVISION}={tag},!istio-injection")];
        selectors.extend((tag == DEFAULT).then(|| "istio-injection=enabled".into()));
        let lists = try_join_all(selectors.iter().map(|labels| self.list(Type::Namespace, labels))).await?;
        let mut names: Vec<_> = lists.iter().flatten().map(|namespace| namespace.name().to_owned()).collect();
        names.sort();
        Ok(names)
    }
}

/// `objects` has one for each revision that exists.
pub(super) fn no_such_revision(revision: &str, objects: &[Object]) -> anyhow::Error {
    let known = some_of(objects.iter().filter(|it| it.is_ours()).map(|object| format!("`{}`", object.revision())));
    let others = if known.is_empty() { "lateen is not installed".into() } else { format!("installed: {known}") };
    anyhow::anyhow!("there is no revision `{}`; {others}", revision.escape_debug())
}
