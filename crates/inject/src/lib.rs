//! Adds the sidecar to a pod. No I/O. `docs/injection.md` describes it.
//!
//! The pod stays JSON, so that fields from a newer Kubernetes survive. What is added is built from types, and an
//! annotation reaches it only as a parsed value. An earlier injection is undone first, so a second changes nothing.

mod annotations;
mod capture;
mod config;
mod container;
mod decision;
mod environment;
mod grpc;
mod injection;
mod logging;
mod manifest;
mod merge;
mod metrics;
mod owner;
mod pod;
mod probes;
mod proxy;
mod record;
mod review;
mod stopping;
mod templates;
mod values;
mod volumes;

use std::fmt::Display;
use std::sync::Arc;

use lateen_api::{Labels, Object, Text, istio};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use decision::Skip;
pub use json_patch::Patch;
pub use manifest::{Workload, workloads};

use owner::Owner;
use pod::Pod;
use values::Values;

/// One revision's settings.
pub struct Injector {
    values: Values,
    mesh: config::Mesh,
    traffic: capture::Traffic,
}

/// What bears on a pod from outside it.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub namespace: Text,
    /// The namespace's. With none, it counts as not known yet, and so as asking for sidecars.
    pub labels: Labels,
    /// The namespace's.
    pub annotations: Labels,
    /// At least those of this namespace and the root namespace.
    pub proxy_configs: Vec<Arc<Object<istio::ProxyConfig>>>,
}

#[derive(Debug)]
pub enum Outcome {
    Injected {
        pod: Value,
        /// From the pod as it was given.
        patch: Patch,
        warnings: Vec<String>,
    },
    Skipped(Skip),
}

/// Why a pod must not run as it is written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    fn annotation(key: &str, reason: impl Display) -> Self {
        Self(format!("cannot use the annotation `{key}`: {reason}"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidSettings {
    #[error("cannot use the injector's values: {0}")]
    Values(String),
    #[error("cannot use the mesh's settings: {0}")]
    Mesh(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Webhook,
    /// Who names a manifest has asked for the sidecar, whatever the mesh's policy.
    User,
}

impl Injector {
    /// Both are YAML or JSON, and may be empty.
    pub fn new(values_text: &str, mesh_text: &str) -> Result<Self, InvalidSettings> {
        let read_values = || {
            let values = Values::parse(values_text)?;
            logging::check(&values.global.proxy)?;
            templates::Choice::of_mesh(&values.sidecar_injector_webhook)?;
            Ok((capture::Traffic::of_mesh(&values.global.proxy)?, values))
        };
        let (traffic, values) = read_values().map_err(InvalidSettings::Values)?;
        Ok(Self { values, mesh: config::Mesh::parse(mesh_text).map_err(InvalidSettings::Mesh)?, traffic })
    }

    /// In place of the values' `revision`.
    #[must_use]
    pub fn with_revision(mut self, revision: &str) -> Self {
        self.values.revision = revision.into();
        self
    }

    pub fn revision(&self) -> &str {
        if self.values.revision.is_empty() { "default" } else { &self.values.revision }
    }

    /// The namespace whose ProxyConfig holds for the whole mesh.
    pub fn root_namespace(&self) -> &str {
        &self.mesh.settings.root_namespace
    }

    /// For a pod that the API server is admitting.
    pub fn inject(&self, pod: &Value, surroundings: &Surroundings) -> Result<Outcome, Refusal> {
        self.inject_for(Caller::Webhook, pod, None, surroundings)
    }

    fn inject_for(
        &self,
        caller: Caller,
        given: &Value,
        owner: Option<Owner>,
        surroundings: &Surroundings,
    ) -> Result<Outcome, Refusal> {
        let mut pod: Pod = decode(given).map_err(|reason| Refusal(format!("cannot read the pod: {reason}")))?;
        let decided = decision::by_pod(&pod, &surroundings.namespace).and_then(|()| match caller {
            Caller::Webhook => decision::by_mesh(&pod, &surroundings.labels, &self.values),
            Caller::User => Ok(()),
        });
        if let Err(reason) = decided {
            return Ok(Outcome::Skipped(reason));
        }
        let owner = owner.unwrap_or_else(|| Owner::of_pod(&pod));
        let warnings = injection::run(self, &mut pod, &owner, surroundings, caller)?;
        let pod = container::to_json(pod);
        Ok(Outcome::Injected { patch: json_patch::diff(given, &pod), pod, warnings })
    }
}

/// The name that one of the control plane's objects has in a revision.
pub fn for_revision(name: &str, revision: &str) -> String {
    if ["", "default"].contains(&revision) { name.into() } else { format!("{name}-{revision}") }
}

/// An error starts with the path of the field.
fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
