//! One document to one object.

use super::details::lenient;
use super::{core_kinds, mesh_config, workload};
use crate::check::Checker;
use crate::decode::{Decode, Decoder, Dialect};
use crate::gateway_api::HttpRoute;
use crate::tree::Node;
use crate::validate::{self, gateway_api, istio};
use crate::{FieldPath, Kind, Labels, Meta, Object, Resource, ResourceId, Segment, Text, Timestamp, kube};

/// The API server's own bookkeeping, which changes with every write.
const VOLATILE_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "endpoints.kubernetes.io/last-change-trigger-time"];

#[rustfmt::skip]
const METADATA_FIELDS: [&str; 16] = [
    "name", "namespace", "labels", "annotations", "creationTimestamp", "deletionTimestamp", "generateName", "uid",
    "resourceVersion", "generation", "managedFields", "ownerReferences", "finalizers", "selfLink",
    "deletionGracePeriodSeconds", "clusterName",
];

pub(super) fn read(kind: Kind, node: &Node) -> Resource {
    let mut reader = Reader::new(kind, node);
    match kind {
        Kind::VirtualService => reader.custom(istio::virtual_service),
        Kind::DestinationRule => reader.custom(istio::destination_rule),
        Kind::Gateway => reader.custom(istio::gateway),
        Kind::ServiceEntry => reader.custom(istio::service_entry),
        Kind::WorkloadEntry => reader.custom(istio::workload_entry),
        Kind::Sidecar => reader.custom(istio::sidecar),
        Kind::PeerAuthentication => reader.custom(istio::peer_authentication),
        Kind::RequestAuthentication => reader.custom(istio::request_authentication),
        Kind::AuthorizationPolicy => reader.custom(istio::authorization_policy),
        Kind::ProxyConfig => reader.custom(istio::proxy_config),
        Kind::EnvoyFilter => reader.custom(istio::envoy_filter),
        Kind::WorkloadGroup => reader.custom(istio::workload_group),
        Kind::Telemetry => reader.custom(istio::telemetry),
        Kind::WasmPlugin => reader.custom(istio::wasm_plugin),
        Kind::TrafficExtension => reader.custom(istio::traffic_extension),
        Kind::GatewayClass => reader.custom(gateway_api::gateway_class),
        Kind::KubeGateway => reader.custom(gateway_api::gateway),
        Kind::HttpRoute => reader.defaulted(HttpRoute::fill_empty_matches, gateway_api::http_route),
        Kind::GrpcRoute => reader.custom(gateway_api::grpc_route),
        Kind::ReferenceGrant => reader.custom(gateway_api::reference_grant),
        Kind::Service => core_kinds::service(reader),
        Kind::Pod => core_kinds::pod(reader),
        Kind::EndpointSlice => core_kinds::endpoint_slice(reader),
        Kind::Secret => core_kinds::secret(reader),
        Kind::ConfigMap | Kind::MeshConfig => core_kinds::config_map(reader),
        Kind::Workload => workload::read(reader),
        Kind::ProxyDefaults => mesh_config::proxy_defaults(reader),
        Kind::MutatingWebhooks => reader.finish(|_| lenient::<kube::MutatingWebhooks>(Some(node))),
        Kind::ValidatingWebhooks => reader.finish(|_| lenient::<kube::ValidatingWebhooks>(Some(node))),
        Kind::CustomResourceDefinition => reader.finish(|_| kube::CustomResourceDefinition {}),
        Kind::Injector => reader.finish(|_| lenient::<kube::InjectorSettings>(node.get("data"))),
        Kind::Node => reader.finish(|_| kube::Node {}),
        Kind::Namespace => {
            reader.meta.labels.insert(Text::new_static("kubernetes.io/metadata.name"), reader.meta.name.clone());
            reader.finish(|_| kube::Namespace {})
        }
    }
}

pub(super) fn id(kind: Kind, node: &Node) -> ResourceId {
    ResourceId::new(kind, &Reader::new(kind, node).meta)
}

/// A document whose metadata has been read.
pub(super) struct Reader<'a> {
    kind: Kind,
    pub(super) node: &'a Node,
    pub(super) decoder: Decoder,
    pub(super) meta: Meta,
}

impl<'a> Reader<'a> {
    pub(super) fn new(kind: Kind, node: &'a Node) -> Self {
        let mut decoder = Decoder::new(match kind.group() {
            crate::gateway_api::GROUP => Dialect::GatewayApi,
            _ if kind.is_istios() => Dialect::Istio,
            _ => Dialect::Core,
        });
        let metadata = node.get("metadata").unwrap_or(node);
        let meta = decoder.within(Segment::Field("metadata".into()), |decoder| meta(kind, metadata, decoder));
        Self { kind, node, decoder, meta }
    }

    pub(super) fn field<T: Decode + Default>(&mut self, name: &'static str) -> T {
        self.decoder.field(self.node, name)
    }

    /// A custom resource: everything is under `spec`.
    fn custom<S: Decode + Default>(self, validate: fn(&mut Checker, &FieldPath, &S)) -> Resource
    where
        Resource: From<Object<S>>,
    {
        self.defaulted(|_| {}, validate)
    }

    fn defaulted<S: Decode + Default>(
        mut self,
        complete: fn(&mut S),
        validate: fn(&mut Checker, &FieldPath, &S),
    ) -> Resource
    where
        Resource: From<Object<S>>,
    {
        refuse_others(self.node, &["apiVersion", "kind", "metadata", "spec", "status"], &mut self.decoder);
        if self.node.get("spec").is_none() && self.kind != Kind::PeerAuthentication {
            self.decoder.within(Segment::Field("spec".into()), |d| d.fail::<()>("`spec` is required", None));
        }
        let mut spec = self.field("spec");
        complete(&mut spec);
        self.finish(|checker| {
            validate(checker, &FieldPath::spec(), &spec);
            spec
        })
    }

    pub(super) fn finish<S>(self, validate: impl FnOnce(&mut Checker) -> S) -> Resource
    where
        Resource: From<Object<S>>,
    {
        let mut checker = Checker::new(self.meta.namespace.clone(), self.decoder.problems);
        validate::metadata(&mut checker, self.kind, &self.meta);
        let spec = validate(&mut checker);
        let no_effect = "this has no effect: lateen does not support this kind";
        checker.warn_if(self.kind.is_inert(), &FieldPath::root(), "kind", no_effect);
        Object { meta: self.meta, spec, problems: checker.into_problems() }.into()
    }
}

fn meta(kind: Kind, node: &Node, decoder: &mut Decoder) -> Meta {
    refuse_others(node, &METADATA_FIELDS, decoder);
    let namespace = match decoder.field::<Text>(node, "namespace") {
        _ if !kind.is_namespaced() => Text::default(),
        namespace if namespace.is_empty() => Text::new_static("default"),
        namespace => namespace,
    };
    let mut annotations: Labels = decoder.field(node, "annotations");
    annotations.retain(|key, _| !VOLATILE_ANNOTATIONS.contains(&key.as_str()));
    Meta {
        namespace,
        name: decoder.field(node, "name"),
        labels: decoder.field(node, "labels"),
        annotations,
        created: decoder.field(node, "creationTimestamp"),
        deleting: decoder.field::<Option<Timestamp>>(node, "deletionTimestamp").is_some(),
    }
}

fn refuse_others(node: &Node, known: &[&str], decoder: &mut Decoder) {
    if decoder.dialect != Dialect::Core {
        for entry in node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str())) {
            decoder.unknown_field(&entry.key, known);
        }
    }
}
