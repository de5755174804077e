//! The mesh's settings, and the ProxyConfig that one pod gets from them.

use std::sync::Arc;

use lateen_api::mesh::{MeshConfig, ProxyConfig};
use lateen_api::{Labels, Object, Resource, istio};
use lateen_handoff::proxy_config::{ANNOTATION, Fields, STATUS_PORT_ANNOTATION};
use serde_json::json;

use crate::annotations::{Annotations, word};
use crate::values::Values;
use crate::{Refusal, Surroundings};

const DEFAULT_STATUS_PORT: u16 = 15020;

pub(crate) struct Mesh {
    pub(crate) settings: MeshConfig,
    defaults: Fields,
}

/// A pod's ProxyConfig, both as written and as read.
pub(crate) struct Config {
    pub(crate) fields: Fields,
    pub(crate) read: ProxyConfig,
}

impl Mesh {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (settings, defaults) = (mesh_settings(text)?.spec.clone(), Fields::mesh_defaults(text)?);
        check(&defaults)?;
        Ok(Self { settings, defaults })
    }

    /// From the weakest: the mesh's defaults, the root namespace's resource, the namespace's, the pod's annotation,
    /// and the resource that selects the pod.
    pub(crate) fn config_for(
        &self,
        labels: &Labels,
        annotations: &mut Annotations,
        surroundings: &Surroundings,
        values: &Values,
    ) -> Result<Config, Refusal> {
        let mut fields = implied_by(values);
        fields.overlay(self.defaults.clone());
        let oldest = |namespace: &str, selects: &dyn Fn(Option<&Labels>) -> bool| {
            let all = surroundings.proxy_configs.iter().filter(|resource| resource.meta.namespace == namespace);
            all.filter(|resource| resource.errors().next().is_none())
                .filter(|resource| selects(resource.spec.selector.as_ref().map(|selector| &selector.match_labels)))
                .min_by_key(|resource| (resource.meta.created, &resource.meta.name))
        };
        for namespace in [&self.settings.root_namespace, &surroundings.namespace] {
            apply(oldest(namespace, &|selector| selector.is_none()), &mut fields)?;
        }
        if let Some(layer) = annotations.read_with(ANNOTATION, annotated)? {
            idle_fields(&layer).into_iter().for_each(|warning| annotations.warn(warning));
            fields.overlay(layer);
        }
        let has_all = |wanted: &Labels| wanted.iter().all(|(key, value)| labels.get(key) == Some(value));
        let selects_pod =
            |selector: Option<&Labels>| selector.is_some_and(|wanted| !wanted.is_empty() && has_all(wanted));
        apply(oldest(&surroundings.namespace, &selects_pod), &mut fields)?;
        if let Some(port) = annotations.number::<u16>(STATUS_PORT_ANNOTATION, "a port")? {
            fields.set("statusPort", port);
        }
        let read = fields.check().map_err(|reason| Refusal(format!("cannot use the pod's ProxyConfig: {reason}")))?;
        Ok(Config { fields, read })
    }
}

/// What holds unless the mesh's settings say otherwise.
fn implied_by(values: &Values) -> Fields {
    let mut fields = Fields::default();
    let service = crate::for_revision("istiod", &values.revision);
    fields.set("discoveryAddress", format!("{service}.{}.svc:15012", values.global.istio_namespace));
    if values.global.proxy.status_port != DEFAULT_STATUS_PORT {
        fields.set("statusPort", values.global.proxy.status_port);
    }
    fields
}

fn apply(resource: Option<&Arc<Object<istio::ProxyConfig>>>, fields: &mut Fields) -> Result<(), Refusal> {
    let Some(Object { meta, spec, .. }) = resource.map(Arc::as_ref) else { return Ok(()) };
    check_names(&spec.environment_variables)
        .map_err(|reason| Refusal(format!("cannot use the ProxyConfig {}/{}: {reason}", meta.namespace, meta.name)))?;
    if let Some(workers) = spec.concurrency {
        fields.set("concurrency", workers);
    }
    if !spec.environment_variables.is_empty() {
        fields.set("proxyMetadata", json!(spec.environment_variables));
    }
    Ok(())
}

fn annotated(text: &str) -> Result<Fields, String> {
    let layer = Fields::parse(text)?;
    check(&layer).map(|()| layer)
}

fn check(layer: &Fields) -> Result<(), String> {
    check_names(&layer.check()?.proxy_metadata)
}

fn check_names(variables: &Labels) -> Result<(), String> {
    let check = |name: &str| word(name, "_.-", "the name of an environment variable").map(drop);
    variables.keys().try_for_each(|name| check(name)).map_err(|error| error.to_string())
}

fn idle_fields(layer: &Fields) -> Vec<String> {
    let known = layer.without_effect().map(|field| format!("`{field}` has no effect"));
    let settings = mesh_settings(&json!({"defaultConfig": layer.to_json()}).to_string());
    let unknown = settings.iter().flat_map(|settings| &settings.problems).map(|problem| match &problem.help {
        Some(help) => format!("{}; {help}", problem.message),
        None => problem.message.clone(),
    });
    known.chain(unknown).map(|finding| format!("in the annotation `{ANNOTATION}`, {finding}")).collect()
}

/// Reads the text as the control plane does, which is as part of a ConfigMap.
fn mesh_settings(text: &str) -> Result<Arc<Object<MeshConfig>>, String> {
    const OWN_PLACES: [&str; 3] = ["data.mesh.", "data.mesh: ", "mesh settings: "];
    let metadata = json!({"name": "istio", "namespace": "istio-system"});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"mesh": text}});
    let manifests = lateen_api::parse(manifest.to_string().as_bytes()).map_err(|notes| {
        let messages = notes
            .iter()
            .map(|note| OWN_PLACES.iter().fold(&*note.message, |text, place| text.trim_start_matches(place)));
        messages.collect::<Vec<_>>().join("; ")
    })?;
    match manifests.resources.into_iter().next().map(|located| located.resource) {
        Some(Resource::MeshConfig(settings)) => Ok(settings),
        _ => Ok(Arc::default()),
    }
}
