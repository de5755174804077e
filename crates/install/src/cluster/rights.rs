//! Asks for every right at the start, so that nothing stops halfway for the lack of one.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;

use super::api::failed;
use super::{Installer, some_of};
use crate::object::Type;

impl Installer {
    /// In the whole cluster. `task` follows the word "cannot".
    pub(super) async fn require(&self, task: &str, verbs: &[&str], types: impl Iterator<Item = Type>) -> Result<()> {
        let wanted: Vec<_> = types.flat_map(|of| verbs.iter().map(move |verb| (*verb, of))).collect();
        let answers = try_join_all(wanted.iter().map(|(verb, of)| self.may(verb, *of))).await?;
        let denied: Vec<_> = wanted.into_iter().zip(answers).filter(|(_, may)| !may).map(|(right, _)| right).collect();
        let verbs: Vec<_> = verbs.iter().copied().filter(|verb| denied.iter().any(|(it, _)| it == verb)).collect();
        let mut kinds: Vec<_> = denied.iter().map(|(_, of)| of.resource().plural).collect();
        kinds.dedup();
        ensure!(
            denied.is_empty(),
            "cannot {task}: you lack cluster-wide rights ({}) on {}; use an account with the role `cluster-admin`",
            verbs.join(", "),
            some_of(kinds),
        );
        Ok(())
    }

    async fn may(&self, verb: &str, of: Type) -> Result<bool> {
        let resource = of.resource();
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(resource.group),
            resource: Some(resource.plural),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let answer = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
        Ok(answer.map_err(failed("check", "your rights"))?.status.is_some_and(|status| status.allowed))
    }
}
