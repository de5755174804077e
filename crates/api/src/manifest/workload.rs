//! The kinds that run pods, as one.

use std::collections::BTreeSet;

use super::Note;
use super::core_kinds::{PodSpec, unscheduled_pod};
use super::identify::Identity;
use super::object::Reader;
use crate::check::names;
use crate::decode::{Decode, Decoder, one_of};
use crate::kube::{Container, Controller, Workload};
use crate::tree::{Node, Value};
use crate::{FieldPath, Kind, Labels, Resource, Text};

const CONTROLLERS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const OTHERS_IN_APPS: [&str; 2] = ["ControllerRevision", "ReplicaSet"];
const NOT_RUN: [&str; 4] = ["CronJob", "Job", "ReplicaSet", "ReplicationController"];
const CONTROLLER_FIELDS: &[&str] = &["replicas", "selector", "serviceName", "template"];
const POD_FIELDS: &[&str] =
    &["containers", "hostNetwork", "hostname", "nodeName", "serviceAccount", "serviceAccountName", "subdomain"];
/// Every container has an image, so saying that it is not used would tell nothing.
const CONTAINER_FIELDS: &[&str] = &["env", "image", "imagePullPolicy", "name", "ports"];

records! {
    struct ControllerSpec {
        replicas: u32 = 1,
        service_name: Text,
        template: Template => required,
    }

    struct Template {
        metadata: TemplateMeta,
        spec: TemplateSpec => required,
    }

    struct TemplateMeta {
        labels: Labels,
        annotations: Labels,
    }
}

/// What a mesh reads of a pod's spec, and what running it adds.
#[derive(Clone, Debug, Default, PartialEq)]
struct TemplateSpec {
    pod: PodSpec,
    containers: Vec<Container>,
}

impl Decode for TemplateSpec {
    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let earlier = decoder.problems.len();
        let pod = PodSpec::decode(node, decoder)?;
        // A second look at malformed containers would report them again.
        let is_sound = decoder.problems.len() == earlier;
        Some(Self { pod, containers: if is_sound { decoder.field(node, "containers") } else { Vec::new() } })
    }
}

/// Revises what a document is, for a reader that runs pods.
pub(super) fn identify(node: &Node, identity: Identity) -> Identity {
    // In a cluster's dump, these are listed beside the controller that makes them.
    let is_owned = node.get("metadata").and_then(|meta| meta.get("ownerReferences")).is_some_and(|it| !it.is_empty());
    match identity {
        Identity::Ours(Kind::Pod) if is_owned => Identity::Skipped(owned_pod(node)),
        Identity::Ours(Kind::Pod) => Identity::Ours(Kind::Workload),
        Identity::Skipped(mut skipped) => {
            let (kind, version) = (skipped.kind.as_str(), skipped.api_version.as_str());
            let group = version.split_once('/').map_or("", |(group, _)| group);
            if !["", "apps", "batch", "extensions"].contains(&group) {
                return Identity::Skipped(skipped);
            }
            let fault = |message: String, help: String| Identity::Unknown(Note::new(skipped.span, message, Some(help)));
            let unknown = |help| fault(format!("unknown kind `{}`", kind.escape_debug()), help);
            match CONTROLLERS.into_iter().find(|known| strsim::osa_distance(known, kind) <= 2) {
                Some(known) if known != kind => unknown(format!("did you mean `{known}`?")),
                None if group == "apps" && !OTHERS_IN_APPS.contains(&kind) => {
                    unknown(format!("expected {}", one_of(&CONTROLLERS)))
                }
                Some(_) if version != "apps/v1" => {
                    fault(format!("{kind} has no version `{}`", version.escape_debug()), "use `apps/v1`".into())
                }
                Some(_) if skipped.name.is_empty() => {
                    fault(format!("this {kind} has no name"), "give it a `metadata.name` that is a string".into())
                }
                Some(_) => Identity::Ours(Kind::Workload),
                None => {
                    skipped.unsupported = NOT_RUN.contains(&kind) && !is_owned;
                    Identity::Skipped(skipped)
                }
            }
        }
        other => other,
    }
}

fn owned_pod(node: &Node) -> super::Skipped {
    let id = super::object::id(Kind::Pod, node);
    let (api_version, kind) = (Text::new_static("v1"), Text::new_static("Pod"));
    super::Skipped { api_version, kind, namespace: id.namespace, name: id.name, span: node.span, unsupported: false }
}

pub(super) fn read(mut reader: Reader<'_>) -> Resource {
    let node = reader.node;
    // An item of a typed list may have no kind.
    let has = |field| node.get("spec").is_some_and(|spec| spec.get(field).is_some());
    let is_bare = node.get("kind").and_then(Node::as_str).map_or(!has("template"), |kind| kind == "Pod");
    let (at, spec) = if is_bare {
        let metadata =
            TemplateMeta { labels: reader.meta.labels.clone(), annotations: reader.meta.annotations.clone() };
        let template = Template { metadata, spec: reader.field("spec") };
        (FieldPath::root(), ControllerSpec { template, ..ControllerSpec::default() })
    } else {
        (FieldPath::spec().field("template"), reader.field("spec"))
    };
    let controller = match spec.service_name {
        _ if is_bare => Controller::None,
        service if service.is_empty() => Controller::Interchangeable,
        service => Controller::Stateful { service },
    };
    let Template { metadata: TemplateMeta { labels, annotations }, spec: TemplateSpec { pod, containers } } =
        spec.template;
    reader.finish(|checker| {
        if !is_bare {
            checker.entries(&at.field("metadata"), "labels", &labels, names::label_pair);
            checker.entries(&at.field("metadata"), "annotations", &annotations, |key, _| names::label_key(key));
        }
        if let Controller::Stateful { service } = &controller {
            checker.field(&FieldPath::spec(), "serviceName", names::kube_label(service));
        }
        let at = at.field("spec");
        let has_containers = !pod.containers.is_empty();
        checker.require(has_containers, &at, "containers", "a pod needs at least one container");
        let pod = unscheduled_pod(checker, &at, pod);
        let unread_fields = unread_fields(node, is_bare);
        Workload { controller, replicas: spec.replicas, labels, annotations, pod, containers, unread_fields }
    })
}

fn unread_fields(node: &Node, is_bare: bool) -> BTreeSet<Text> {
    let controller = node.get("spec").filter(|_| !is_bare);
    let pod = controller.map_or(Some(node), |spec| spec.get("template")).and_then(|template| template.get("spec"));
    let containers = match pod.and_then(|pod| pod.get("containers")) {
        Some(Node { value: Value::List(containers), .. }) => &containers[..],
        _ => &[],
    };
    let levels = controller.map(|it| (it, CONTROLLER_FIELDS)).into_iter().chain(pod.map(|it| (it, POD_FIELDS)));
    let levels = levels.chain(containers.iter().map(|it| (it, CONTAINER_FIELDS)));
    let unread = levels.flat_map(|(node, read)| node.entries().iter().filter(|it| !read.contains(&it.key.as_str())));
    unread.filter(|it| !it.node.is_null() && !it.node.is_empty()).map(|it| it.key.clone()).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Kind, Manifests, Scope, parse_in};

    fn read(scope: Scope, version: &str, kind: &str, meta: &str) -> Manifests {
        let pod = "{containers: [{name: app}]}";
        let spec = if kind == "Pod" { pod.into() } else { format!("{{template: {{spec: {pod}}}}}") };
        let text = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a, {meta}}}, spec: {spec}}}");
        parse_in(scope, text.as_bytes()).unwrap()
    }

    #[test]
    fn only_a_cluster_runs_pods_and_only_those_without_an_owner() {
        for (scope, version, kind, meta, expected) in [
            (Scope::Mesh, "apps/v1", "Deployment", "", None),
            (Scope::Mesh, "v1", "Pod", "", Some(Kind::Pod)),
            (Scope::Cluster, "apps/v1", "Deployment", "", Some(Kind::Workload)),
            (Scope::Cluster, "v1", "Pod", "", Some(Kind::Workload)),
            (Scope::Cluster, "v1", "Pod", "ownerReferences: [{name: b}]", None),
            (Scope::Cluster, "batch/v1", "Job", "", None),
        ] {
            let found = read(scope, version, kind, meta).resources.first().map(|it| it.resource.kind());
            assert_eq!(found, expected, "{scope:?} {kind} {meta}");
        }
    }

    #[test]
    fn a_misspelt_controller_is_not_passed_over() {
        for (version, kind) in
            [("apps/v1", "Deploymnet"), ("apps/v1", "DEPLOYMENT"), ("extensions/v1beta1", "Deployment")]
        {
            let manifests = read(Scope::Cluster, version, kind, "");
            assert_eq!((manifests.resources.len(), manifests.unidentified.len()), (0, 1), "{version} {kind}");
        }
    }
}
