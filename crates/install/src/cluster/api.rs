//! Single calls to the API server, with errors that name the object.

use anyhow::{Result, anyhow};
use futures_util::future::try_join_all;
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use serde::de::DeserializeOwned;

use super::Installer;
use crate::object::{MANAGER, Object, PART_OF, Type};

const PAGE: u32 = 500;

impl Installer {
    /// Without a namespace, it is that of the whole cluster.
    pub(super) fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    pub(super) fn api_of(&self, object: &Object) -> Api<DynamicObject> {
        self.api(&object.of.resource(), object.namespace())
    }

    /// In every namespace.
    pub(super) async fn list(&self, of: Type, labels: &str) -> Result<Vec<Object>> {
        self.list_where(of, ListParams::default().labels(labels)).await
    }

    pub(super) async fn list_where(&self, of: Type, filter: ListParams) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for_each(&self.api(&of.resource(), None), filter, |body| objects.push(Object::new(of, body))).await?;
        Ok(objects)
    }

    /// Whatever our charts have put in the cluster, by way of Helm too.
    pub(super) async fn installed(&self) -> Result<Vec<Object>> {
        let labels = format!("{PART_OF}={MANAGER}");
        let lists = try_join_all(Type::installed().map(|of| self.list(of, &labels))).await?;
        Ok(lists.into_iter().flatten().filter(Object::is_ours).collect())
    }

    /// The object of this name, as the cluster has it.
    pub(super) async fn current(&self, object: &Object) -> Result<Option<Object>> {
        let found = self.api_of(object).get_opt(object.name()).await.map_err(failed("read", object))?;
        Ok(found.map(|body| Object::new(object.of, body)))
    }

    pub(super) async fn apply(&self, object: &Object) -> Result<()> {
        self.apply_as(MANAGER, object).await
    }

    /// The fields that `manager` applied before and now leaves out are removed.
    pub(super) async fn apply_as(&self, manager: &str, object: &Object) -> Result<()> {
        let (options, patch) = (PatchParams::apply(manager).force().validation_strict(), Patch::Apply(&object.body));
        self.api_of(object).patch(object.name(), &options, &patch).await.map(drop).map_err(failed("apply", object))
    }

    /// Unlike applying, this leaves nothing of what another owner wrote.
    pub(super) async fn overwrite(&self, object: &Object) -> Result<()> {
        let (api, mut body) = (self.api_of(object), object.body.clone());
        let options = PostParams { field_manager: Some(MANAGER.into()), dry_run: false };
        body.metadata.resource_version = self.current(object).await?.and_then(|it| it.body.metadata.resource_version);
        let written = match body.metadata.resource_version {
            Some(_) => api.replace(object.name(), &options, &body).await,
            None => api.create(&options, &body).await,
        };
        written.map(drop).map_err(failed("write", object))
    }

    /// A workload stays until its pods are gone.
    pub(super) async fn delete(&self, object: &Object) -> Result<()> {
        let options = if object.of.has_pods() { DeleteParams::foreground() } else { DeleteParams::default() };
        self.api_of(object).delete_opt(object.name(), &options).await.map(drop).map_err(failed("delete", object))
    }
}

/// Lists a page at a time. A kind that the cluster does not have has no objects.
pub(super) async fn for_each<K>(api: &Api<K>, filter: ListParams, mut take: impl FnMut(K)) -> Result<()>
where
    K: kube::Resource + Clone + DeserializeOwned + std::fmt::Debug,
{
    let mut filter = filter.limit(PAGE);
    loop {
        let page = match api.list(&filter).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
            page => page.map_err(failed("list", api.resource_url().rsplit('/').next().unwrap_or_default()))?,
        };
        page.items.into_iter().for_each(&mut take);
        filter.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if filter.continue_token.is_none() {
            return Ok(());
        }
    }
}

pub(super) fn failed(verb: &str, what: impl std::fmt::Display) -> impl FnOnce(kube::Error) -> anyhow::Error {
    move |error| match error {
        kube::Error::Api(status) => anyhow!("cannot {verb} {what}: {}", status.message),
        other => {
            let error = anyhow::Error::from(other);
            anyhow!("cannot reach the API server: {}", error.root_cause())
        }
    }
}
