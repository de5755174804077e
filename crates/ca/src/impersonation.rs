//! Certificates that a node proxy asks for on behalf of its node's pods.

use std::sync::Arc;

use lateen_identity::SpiffeId;
use lateen_proto::istio::IstioCertificateRequest;
use lateen_xds::{Code, Outcome, Proof, Status};
use prost_types::value::Kind;

use crate::Args;

/// Knows where pods run.
pub trait Nodes: Send + Sync {
    /// Whether a pod on the caller's own node has the identity `wanted`.
    fn shares_node<'a>(&'a self, caller: &'a Proof, wanted: &'a SpiffeId) -> Outcome<'a, bool>;
}

pub(crate) struct Impersonation {
    pub(crate) args: Args,
    pub(crate) nodes: Option<Arc<dyn Nodes>>,
}

impl Impersonation {
    /// Whom the certificate is for. A caller that asks for another's never gets its own instead.
    pub(crate) async fn subject(&self, caller: &Proof, request: &IstioCertificateRequest) -> Result<SpiffeId, Status> {
        let own = &caller.identity;
        let Some(asked) = asked(request).filter(|asked| *asked != own.to_string()) else { return Ok(own.clone()) };
        let denied = |reason: &str| Status::new(Code::PermissionDenied, format!("{own} {reason}"));
        let nodes = self.nodes.as_ref().filter(|_| self.args.is_node_account(own));
        let nodes = nodes.ok_or_else(|| denied("may not ask for another identity"))?;
        let wanted: SpiffeId = asked.parse().map_err(|_| denied("asks for what is not a workload's identity"))?;
        match wanted.trust_domain == own.trust_domain && nodes.shares_node(caller, &wanted).await? {
            true => Ok(wanted),
            false => Err(denied(&format!("asks for {wanted}, which no pod on its node has"))),
        }
    }
}

fn asked(request: &IstioCertificateRequest) -> Option<&str> {
    match request.metadata.as_ref()?.fields.get("ImpersonatedIdentity")?.kind.as_ref()? {
        Kind::StringValue(identity) if !identity.is_empty() => Some(identity),
        _ => None,
    }
}
