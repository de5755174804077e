//! Asks the API server what an account may do.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};

use crate::{Cluster, Revision, calls::patiently, duties::ROOT_CONFIG_MAP};

/// `resource` is written as RBAC's messages do: `leases.coordination.k8s.io`.
fn attributes(verb: &str, resource: &str, namespace: Option<&str>) -> ResourceAttributes {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        namespace: namespace.map(Into::into),
        ..ResourceAttributes::default()
    }
}

impl Cluster {
    /// Fails with all that the control plane's account lacks, besides reading resources and writing their status.
    pub async fn check_rights(&self, revision: &Revision) -> Result<()> {
        let own = Some(revision.namespace.as_str());
        let webhooks = &["list", "watch", "patch"][..];
        let needed = [
            (&["create"][..], "tokenreviews.authentication.k8s.io", None, None),
            (&["create"], "subjectaccessreviews.authorization.k8s.io", None, None),
            (&["create"], "configmaps", None, None),
            (&["patch"], "configmaps", None, Some(ROOT_CONFIG_MAP)),
            (webhooks, "mutatingwebhookconfigurations.admissionregistration.k8s.io", None, None),
            (webhooks, "validatingwebhookconfigurations.admissionregistration.k8s.io", None, None),
            (&["get", "list", "watch", "create", "update", "patch", "delete"], "leases.coordination.k8s.io", own, None),
        ];
        let reviews = &Api::<SelfSubjectAccessReview>::all(self.client());
        let asks = needed.iter().flat_map(|&(verbs, resource, namespace, name)| {
            verbs.iter().map(move |verb| async move {
                let right = ResourceAttributes { name: name.map(Into::into), ..attributes(verb, resource, namespace) };
                let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(right), ..Default::default() };
                let (review, plain) = (SelfSubjectAccessReview { spec, ..Default::default() }, PostParams::default());
                let answer = patiently("check the control plane's rights", || reviews.create(&plain, &review)).await?;
                let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
                let is_allowed = answer.status.is_some_and(|status| status.allowed);
                anyhow::Ok((!is_allowed).then(|| format!("`{verb}` on {resource}{place}")))
            })
        });
        let lacking: Vec<_> = try_join_all(asks).await?.into_iter().flatten().collect();
        ensure!(lacking.is_empty(), "the control plane's account needs {}", lacking.join(", "));
        Ok(())
    }

    /// Whether a service account may list the Secrets of its namespace, which is Istio's test too. It waits for an API
    /// server that is down.
    pub async fn may_read_secrets(&self, namespace: &str, account: &str) -> Result<bool> {
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        let spec = SubjectAccessReviewSpec {
            user: Some(format!("system:serviceaccount:{namespace}:{account}")),
            groups: Some(groups.map(Into::into).into()),
            resource_attributes: Some(attributes("list", "secrets", Some(namespace))),
            ..Default::default()
        };
        let (review, plain) = (SubjectAccessReview { spec, ..Default::default() }, PostParams::default());
        let reviews = Api::all(self.client());
        let answer = patiently("review an account", || reviews.create(&plain, &review)).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}
