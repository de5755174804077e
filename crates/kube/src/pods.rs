//! What commands about running proxies read from a cluster, with a user's own rights.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{Pod, Service, ServiceAccount},
};
use kube::{
    Api,
    api::{ListParams, LogParams, PostParams},
    core::Request,
};
use lateen_api::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Cluster,
    calls::{Failure, promptly},
    visit::workload,
};

/// The shortest that the API server gives.
const TOKEN_SECONDS: i64 = 600;
/// The kubelet rotates a log at 10 MiB, unless it is told otherwise.
const MAX_LOG_BYTES: i64 = 64 << 20;

/// Displays as `NAME.NAMESPACE`.
#[derive(Clone, Debug, Default)]
pub struct PodFacts {
    pub namespace: String,
    pub name: String,
    /// Its Deployment or other topmost controller, or empty.
    pub workload: String,
    pub account: String,
    pub node: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// It has started, and is not being deleted.
    pub is_running: bool,
    pub has_proxy: bool,
}

impl fmt::Display for PodFacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.name, self.namespace)
    }
}

impl From<Pod> for PodFacts {
    fn from(Pod { metadata, spec, status }: Pod) -> Self {
        let spec = spec.unwrap_or_default();
        let mut containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let phase = status.and_then(|status| status.phase);
        Self {
            workload: workload(&metadata).unwrap_or_default().into(),
            is_running: phase.as_deref() == Some("Running") && metadata.deletion_timestamp.is_none(),
            has_proxy: containers.any(|container| container.name == "istio-proxy"),
            account: spec.service_account_name.unwrap_or("default".into()),
            node: spec.node_name.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            annotations: metadata.annotations.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
struct List {
    items: Option<Vec<serde_json::Map<String, Value>>>,
}

impl Cluster {
    /// Those that have not ended, since one whose proxy never gets ready is the likeliest to be asked about.
    pub async fn pods(&self, namespace: Option<&str>, labels: &str) -> Result<Vec<PodFacts>> {
        const PAGE: u32 = 250;
        let pods = namespace.map_or(Api::<Pod>::all(self.client()), |it| Api::namespaced(self.client(), it));
        let mut which = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed").limit(PAGE);
        which.label_selector = (!labels.is_empty()).then(|| labels.into());
        let mut found = Vec::new();
        loop {
            let page = promptly(pods.list(&which)).await.map_err(|failure| self.cannot_list("pods", &failure))?;
            found.extend(page.items.into_iter().map(PodFacts::from));
            which.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if which.continue_token.is_none() {
                return Ok(found);
            }
        }
    }

    /// Each Service's label selector, which may be empty, by its name.
    pub async fn selectors(&self, namespace: &str) -> Result<BTreeMap<String, String>> {
        let found = promptly(Api::<Service>::namespaced(self.client(), namespace).list(&ListParams::default())).await;
        let found = found.map_err(|failure| self.cannot_list("services", &failure))?;
        let selector = |Service { metadata, spec, .. }| {
            let labels = spec.and_then(|spec| spec.selector).into_iter().flatten();
            let labels: Vec<_> = labels.map(|(key, value)| format!("{key}={value}")).collect();
            (metadata.name.unwrap_or_default(), labels.join(","))
        };
        Ok(found.into_iter().map(selector).collect())
    }

    fn cannot_list(&self, plural: &str, failure: &Failure) -> anyhow::Error {
        anyhow!("cannot list {plural} at {} ({failure}); check that `kubectl get {plural}` works", self.address)
    }

    /// Its last `lines`, of the last `seconds`.
    pub async fn log(
        &self,
        pod: &PodFacts,
        container: &str,
        lines: Option<i64>,
        seconds: Option<i64>,
    ) -> Result<String> {
        let which = LogParams {
            container: Some(container.into()),
            tail_lines: lines,
            since_seconds: seconds,
            limit_bytes: Some(MAX_LOG_BYTES),
            ..LogParams::default()
        };
        Ok(Api::<Pod>::namespaced(self.client(), &pod.namespace).logs(&pod.name, &which).await?)
    }

    /// As they are stored. There are none of a kind whose CRD is not installed.
    pub async fn objects(&self, kind: Kind, namespace: Option<&str>) -> Result<Vec<Value>> {
        // The oldest version, which every release of the CRDs serves.
        let version = kind.versions().last().copied().unwrap_or_default();
        let (root, api_version) = match kind.group() {
            "" => ("api", version.to_owned()),
            group => ("apis", format!("{group}/{version}")),
        };
        let (within, plural) = (namespace.map(|it| format!("/namespaces/{it}")).unwrap_or_default(), kind.plural());
        let request = Request::new(format!("/{root}/{api_version}{within}/{plural}")).list(&ListParams::default())?;
        let items = match self.client.request::<List>(request).await {
            Ok(list) => list.items.unwrap_or_default(),
            Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
            Err(error) => bail!("cannot list {plural}: {error}"),
        };
        let typed = items.into_iter().map(|mut fields| {
            fields.extend([("apiVersion".into(), api_version.clone().into()), ("kind".into(), kind.name().into())]);
            fields.into()
        });
        Ok(typed.collect())
    }

    /// One that a control plane accepts from that namespace, and so one that is bound to a pod there.
    pub async fn token(&self, namespace: &str) -> Result<String> {
        let pod = self.pods(Some(namespace), "").await?.into_iter().find(|pod| pod.is_running);
        let pod = pod.with_context(|| format!("no pod runs in `{namespace}` to bind a token to; give --cert-dir"))?;
        let (account, bound) = (&pod.account, json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name}));
        let spec = json!({"audiences": ["istio-ca"], "expirationSeconds": TOKEN_SECONDS, "boundObjectRef": bound});
        let request = TokenRequest { spec: TokenRequestSpec::deserialize(spec)?, ..TokenRequest::default() };
        let accounts = Api::<ServiceAccount>::namespaced(self.client(), namespace);
        let answer = promptly(accounts.create_token_request(account, &PostParams::default(), &request)).await;
        let answer = answer.with_context(|| format!("cannot get a token of {namespace}/{account}; give --cert-dir"))?;
        answer.status.and_then(|status| Option::<String>::from(status.token)).context("the API server gave no token")
    }
}
