use std::collections::BTreeSet;

use super::Pod;
use crate::{Labels, Text};

/// A Deployment, StatefulSet, DaemonSet or bare Pod: some pods to run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Workload {
    pub controller: Controller,
    pub replicas: u32,
    /// The pods' own, from the template.
    pub labels: Labels,
    pub annotations: Labels,
    /// It has no status.
    pub pod: Pod,
    pub containers: Vec<Container>,
    /// The names of the fields that are written but not read, such as `volumes`.
    pub unread_fields: BTreeSet<Text>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Controller {
    /// A bare Pod.
    #[default]
    None,
    /// A Deployment or a DaemonSet.
    Interchangeable,
    /// A StatefulSet, whose pods have names under this Service.
    Stateful { service: Text },
}

records! {
    pub struct Container {
        pub name: Text,
        pub env: Vec<EnvVar>,
    }

    pub struct EnvVar {
        pub name: Text => required,
        pub value: Text,
        pub value_from: Option<EnvSource>,
    }

    /// Of the sources, only the pod's own fields are read.
    pub struct EnvSource {
        pub field_ref: Option<FieldRef>,
    }

    pub struct FieldRef {
        pub field_path: Text => required,
    }
}
