//! Whether a pod may start while the agent cannot say.

use std::fs;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::Api;
use lateen_kube::{Cluster, promptly};

use super::{Settings, log};
use crate::membership::Membership;
use crate::message::Sandbox;

pub(super) fn is_in_mesh(sandbox: &Sandbox, settings: &Settings) -> bool {
    ask_cluster(sandbox, settings).unwrap_or_else(|error| {
        log(settings, format!("{sandbox} is judged by its namespace alone: {error:#}"));
        // A sidecar's pod that passes here is stopped by its own first container.
        let listed = fs::read_to_string(&settings.ambient_namespaces).unwrap_or_default();
        listed.lines().any(|name| name == sandbox.namespace)
    })
}

fn ask_cluster(sandbox: &Sandbox, settings: &Settings) -> Result<bool> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = Cluster::connect(Some(&settings.kubeconfig)).await?.client();
        let pod = promptly(Api::<Pod>::namespaced(client.clone(), &sandbox.namespace).get(&sandbox.name)).await?;
        let namespace = promptly(Api::<Namespace>::all(client).get(&sandbox.namespace)).await?;
        Ok(settings.scope.membership(&pod, &namespace) != Membership::Outside)
    })
}
