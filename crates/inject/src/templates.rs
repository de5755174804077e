//! What a pod asks for by name: one built-in template, and any of the mesh's patches.

use lateen_api::Text;
use serde_json::{Map, Value};

use crate::container::{INIT, PROXY, VALIDATION, to_json};
use crate::pod::{Named, Pod};
use crate::values::Webhook;
use crate::{Refusal, decode, merge};

pub(crate) const ANNOTATION: &str = "inject.istio.io/templates";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Template {
    Sidecar,
    Gateway,
    Waypoint,
    /// An agent without a proxy, for an application that speaks xDS itself.
    GrpcAgent,
    /// Only a bootstrap, for such an application without certificates.
    GrpcSimple,
}

const BUILT_IN: [(&str, Template); 5] = [
    ("sidecar", Template::Sidecar),
    ("gateway", Template::Gateway),
    ("grpc-agent", Template::GrpcAgent),
    ("grpc-simple", Template::GrpcSimple),
    ("waypoint", Template::Waypoint),
];

pub(crate) struct Choice<'a> {
    pub(crate) template: Option<Template>,
    patches: Vec<(&'a Text, &'a Map<String, Value>)>,
}

impl<'a> Choice<'a> {
    pub(crate) fn of_mesh(webhook: &'a Webhook) -> Result<Self, String> {
        if let Some((name, _)) = BUILT_IN.iter().find(|(name, _)| webhook.patches.contains_key(*name)) {
            return Err(format!("the patch `{name}` has the name of a built-in template; give it another"));
        }
        match &webhook.default_templates[..] {
            [] => Self::new(["sidecar"], webhook),
            names => Self::new(names.iter().map(Text::as_str), webhook),
        }
    }

    pub(crate) fn of_pod(pod: &Pod, webhook: &'a Webhook) -> Result<Self, Refusal> {
        match pod.annotation(ANNOTATION) {
            Some(names) => Self::new(names.split(',').map(str::trim), webhook)
                .map_err(|reason| Refusal::annotation(ANNOTATION, reason)),
            None => Self::of_mesh(webhook).map_err(Refusal),
        }
    }

    fn new<'n>(names: impl IntoIterator<Item = &'n str>, webhook: &'a Webhook) -> Result<Self, String> {
        let mut choice = Self { template: None, patches: Vec::new() };
        for name in names {
            if let Some((_, template)) = BUILT_IN.into_iter().find(|(known, _)| *known == name) {
                if choice.template.replace(template).is_some_and(|other| other != template) {
                    return Err(format!("`{name}` cannot be combined with another built-in template"));
                }
            } else if let Some(patch) = webhook.patches.get_key_value(name) {
                choice.patches.retain(|(earlier, _)| *earlier != name);
                choice.patches.push(patch);
            } else {
                let known = BUILT_IN.iter().map(|(name, _)| *name).chain(webhook.patches.keys().map(Text::as_str));
                return Err(format!(
                    "there is no template {name:?}; use one of {}, or add it to `sidecarInjectorWebhook.patches`",
                    known.collect::<Vec<_>>().join(", ")
                ));
            }
        }
        Ok(choice)
    }

    /// Patches the pod, and returns what the patches say of the containers that are yet to be injected.
    ///
    /// The rest goes first so that the template reads the same pod at a first injection as at a second.
    pub(crate) fn patch(&self, pod: &mut Pod) -> Result<Vec<Named>, Refusal> {
        let has_proxy = self.template.is_some_and(|template| template != Template::GrpcSimple);
        let is_injected = |container: &mut Value| {
            has_proxy && [PROXY, INIT, VALIDATION].iter().any(|name| container["name"] == *name)
        };
        let mut held_back = Vec::new();
        for (name, patch) in &self.patches {
            let mut patch = (*patch).clone();
            for list in ["containers", "initContainers"] {
                if let Some(Value::Array(containers)) = patch.get_mut("spec").and_then(|spec| spec.get_mut(list)) {
                    held_back.extend(containers.extract_if(.., is_injected).map(Named::new));
                }
            }
            let mut patched = to_json(&*pod);
            if let Value::Object(fields) = &mut patched {
                merge::fields(fields, &patch);
            }
            *pod = decode(&patched).map_err(|reason| Refusal(format!("cannot use the patch `{name}`: {reason}")))?;
        }
        Ok(held_back)
    }
}
