//! The plugin's own way to the cluster. A pod's token ends with the pod, which is just when the plugin needs one.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;
use lateen_kube::{Cluster, Failure, promptly};
use serde_json::{Value, json};

use super::files;

const ACCOUNT: &str = "istio-cni-plugin";
const DAEMON_SET: &str = "istio-cni-node";
const ROOT: &str = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";
const TOKEN_SECONDS: u32 = 24 * 3600;

pub(crate) async fn renew(cluster: &Cluster, namespace: &str, kubeconfig: &Path) -> Result<()> {
    let accounts = Api::<ServiceAccount>::namespaced(cluster.client(), namespace);
    let (request, how) = (json!({"spec": {"expirationSeconds": TOKEN_SECONDS}}), PostParams::default());
    let issued: Value = promptly(accounts.create_subresource("token", ACCOUNT, &how, &request))
        .await
        .with_context(|| format!("cannot get a token of the account {ACCOUNT}"))?;
    let root = BASE64_STANDARD.encode(fs::read(ROOT).with_context(|| format!("cannot read {ROOT}"))?);
    let config = json!({
        "current-context": ACCOUNT,
        "contexts": [{"name": ACCOUNT, "context": {"cluster": ACCOUNT, "user": ACCOUNT}}],
        "clusters": [{"name": ACCOUNT, "cluster": {"server": cluster.address(), "certificate-authority-data": root}}],
        "users": [{"name": ACCOUNT, "user": {"token": issued["status"]["token"]}}],
    });
    files::keep_private(kubeconfig, &config.to_string())
}

/// Whether the DaemonSet is going, and not just this pod. Its accounts and roles may have gone before it.
pub(crate) async fn is_uninstalled(namespace: &str, kubeconfig: &Path) -> bool {
    let Ok(cluster) = Cluster::connect(Some(kubeconfig)).await else { return false };
    match promptly(Api::<DaemonSet>::namespaced(cluster.client(), namespace).get_metadata(DAEMON_SET)).await {
        Ok(found) => found.metadata.deletion_timestamp.is_some(),
        Err(failure) => matches!(failure, Failure::Refused { code: 401 | 403 | 404, .. }),
    }
}
