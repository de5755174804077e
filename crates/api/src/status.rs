//! What the control plane says of a resource, in the resource's own `status`.

use crate::gateway_api::ParentRef;
use crate::{Kind, Text};

/// Istio's name, so that GatewayClasses and routes need no change.
pub const CONTROLLER: &str = "istio.io/gateway-controller";

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Plain(Vec<Condition>),
    Gateway {
        conditions: Vec<Condition>,
        listeners: Vec<ListenerStatus>,
    },
    /// Only the parents that are ours.
    Route(Vec<(ParentRef, Vec<Condition>)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenerStatus {
    pub name: Text,
    pub supported_kinds: Vec<Kind>,
    pub attached_routes: usize,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// Its `type`.
    pub name: &'static str,
    pub holds: bool,
    pub why: Why,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    /// One word in camel case, for programs.
    pub reason: &'static str,
    pub message: String,
}

impl Why {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl Condition {
    /// A good state, such as `Accepted`.
    pub fn unless(name: &'static str, fault: Option<Why>) -> Self {
        Self { name, holds: fault.is_none(), why: fault.unwrap_or(Why::new(name, "")) }
    }

    /// A bad state, such as `Conflicted`.
    pub fn when(name: &'static str, fault: Option<Why>, otherwise: &'static str) -> Self {
        Self { name, holds: fault.is_some(), why: fault.unwrap_or(Why::new(otherwise, "")) }
    }
}

impl Kind {
    pub fn has_status(self) -> bool {
        self.is_istios() || matches!(self, Kind::GatewayClass | Kind::KubeGateway | Kind::HttpRoute | Kind::GrpcRoute)
    }
}
