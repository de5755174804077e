//! What happens to a call, step by step, and how it ends.

use lateen_api::Text;
use serde::Serialize;

use crate::citation::Citation;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub(crate) call: String,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) trail: Trail,
}

#[derive(Debug, Serialize)]
pub(crate) struct Trail {
    pub(crate) steps: Vec<Step>,
    #[serde(flatten)]
    pub(crate) end: End,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum End {
    Fate(Fate),
    /// At least two.
    Branches(Vec<Branch>),
}

#[derive(Debug, Serialize)]
pub(crate) struct Branch {
    /// Of the calls that come this far.
    pub(crate) share: f64,
    #[serde(flatten)]
    pub(crate) trail: Trail,
}

#[derive(Debug, Serialize)]
pub(crate) struct Step {
    pub(crate) topic: Topic,
    pub(crate) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<Citation>,
    /// Why what follows may not be so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Topic {
    /// The start of the steps at one proxy or application.
    Hop,
    Name,
    Network,
    Scope,
    Listener,
    Tls,
    Token,
    Access,
    Route,
    /// A route or rule that did not decide.
    Missed,
    Rewrite,
    Fault,
    Retries,
    Upstream,
    Endpoints,
    Uncertain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Doubt {
    Authorizer,
    Keys,
    Certificate,
    Extension,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "result", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Fate {
    /// It reaches an application, which decides the answer.
    Delivered(Delivery),
    /// By a proxy. A gRPC client gets the code that stands for the status.
    Answered { status: u16, by: Text, is_denied: bool },
    /// A proxy's fault ends a gRPC call.
    Aborted { grpc_status: u8, by: Text },
    /// The caller gets no answer.
    Closed { by: Text, is_denied: bool },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivery {
    /// A controller as `NAMESPACE/NAME` or, outside the cluster, a name or an address.
    pub(crate) to: Text,
    /// They are treated alike.
    pub(crate) pods: Vec<Text>,
    pub(crate) port: u16,
    /// The last that a proxy chose.
    pub(crate) service: Option<Text>,
    pub(crate) subset: Option<Text>,
    /// On the last leg.
    pub(crate) mutual_tls: bool,
    /// The application has to end TLS itself.
    pub(crate) tls: bool,
    /// As the application sees them.
    pub(crate) host: Option<Text>,
    pub(crate) path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Outcome {
    /// Of all the calls.
    pub(crate) share: f64,
    #[serde(flatten)]
    pub(crate) fate: Fate,
    pub(crate) doubts: Vec<Doubt>,
}

impl Explanation {
    pub(crate) fn new(call: String, trail: Trail) -> Self {
        let mut outcomes = Vec::new();
        trail.gather(1.0, &[], &mut outcomes);
        outcomes.sort_by(|a, b| b.share.total_cmp(&a.share));
        Self { call, outcomes, trail }
    }
}

impl Trail {
    fn gather(&self, share: f64, doubts: &[Doubt], outcomes: &mut Vec<Outcome>) {
        let mut doubts: Vec<_> = doubts.iter().copied().chain(self.steps.iter().filter_map(|it| it.doubt)).collect();
        doubts.sort();
        doubts.dedup();
        match &self.end {
            End::Branches(branches) => {
                branches.iter().for_each(|branch| branch.trail.gather(share * branch.share, &doubts, outcomes));
            }
            End::Fate(fate) => match outcomes.iter_mut().find(|it| (&it.fate, &it.doubts) == (fate, &doubts)) {
                Some(same) => same.share += share,
                None => outcomes.push(Outcome { share, fate: fate.clone(), doubts }),
            },
        }
    }
}
