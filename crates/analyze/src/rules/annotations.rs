//! Istio's annotations on Kubernetes' own kinds.

use std::collections::BTreeMap;

use lateen_api::{FieldPath, Kind, Labels, Meta, Resource, ResourceId};

use crate::Code;
use crate::mesh::Mesh;
use crate::message::{Messages, suggestion};

const INJECT: &str = "sidecar.istio.io/inject";
const ANYWHERE: &str = "any kind";

/// The kinds that read them, a domain, and the names under it. A deprecated one ends in `!`.
const KNOWN: &[(&str, &str, &str)] = &[
    (
        "Pod",
        "sidecar.istio.io",
        "agentLogLevel bootstrapOverride capNetBindService componentLogLevel discoveryAddress! extraStatTags! inject! \
         interceptionMode logLevel nativeSidecar proxyCPU proxyCPULimit proxyImage proxyImageType proxyMemory \
         proxyMemoryLimit rewriteAppHTTPProbers statsCompression! statsEvictionInterval statsFlushInterval \
         statsHistogramBins statsHistogramBuckets statsInclusionPrefixes! statsInclusionRegexps! \
         statsInclusionSuffixes! userVolume userVolumeMount",
    ),
    (
        "Pod",
        "traffic.sidecar.istio.io",
        "excludeInboundPorts excludeInterfaces excludeOutboundIPRanges excludeOutboundPorts includeInboundPorts \
         includeOutboundIPRanges includeOutboundPorts kubevirtInterfaces!",
    ),
    ("Pod", "readiness.status.sidecar.istio.io", "applicationPorts failureThreshold initialDelaySeconds periodSeconds"),
    ("Pod", "status.sidecar.istio.io", "port"),
    ("Pod", "ambient.istio.io", "bypass-inbound-capture dns-capture redirection"),
    ("Pod", "inject.istio.io", "templates"),
    ("Pod", "istio.io", "reroute-virtual-interfaces"),
    ("Pod", "prometheus.istio.io", "merge-metrics scrape-targets"),
    ("Pod", "proxy.istio.io", "config overrides"),
    ("Service", "alpha.istio.io", "canonical-serviceaccounts! kubernetes-serviceaccounts!"),
    ("Service", "networking.istio.io", "exportTo"),
    ("Service", "traffic.istio.io", "nodeSelector"),
    ("Namespace", "topology.istio.io", "controlPlaneClusters"),
    ("Namespace, Service, ServiceEntry", "istio.io", "use-waypoint-canary-weight"),
    ("Namespace, Service, ServiceEntry", "networking.istio.io", "traffic-distribution"),
    ("AuthorizationPolicy", "istio.io", "dry-run"),
    ("WorkloadEntry", "istio.io", "autoRegistrationGroup connectedAt disconnectedAt workloadController"),
    ("Gateway", "gateway.istio.io", "name-override service-account"),
    ("Gateway", "networking.istio.io", "service-type"),
    ("Gateway, GatewayClass", "ambient.istio.io", "waypoint-inbound-binding"),
    ("Ingress", "kubernetes.io", "ingress.class"),
    (ANYWHERE, "galley.istio.io", "analyze-suppress"),
    // Controllers write these.
    (ANYWHERE, "gateway.istio.io", "controller-version"),
    (ANYWHERE, "istio.io", "rev"),
    (ANYWHERE, "sidecar.istio.io", "status"),
];

struct Known {
    kinds: &'static str,
    is_deprecated: bool,
}

/// The annotations of a resource, or of its template.
struct Place<'a> {
    id: ResourceId,
    metadata: FieldPath,
    kind: &'a str,
    labels: &'a Labels,
    annotations: &'a Labels,
}

pub(super) fn check(mesh: &Mesh, out: &mut Messages) {
    let mut known = BTreeMap::new();
    for (kinds, domain, name) in
        KNOWN.iter().flat_map(|(kinds, domain, all)| all.split(' ').map(move |it| (kinds, domain, it)))
    {
        known.insert(
            format!("{domain}/{}", name.trim_end_matches('!')),
            Known { kinds, is_deprecated: name.ends_with('!') },
        );
    }
    let kinds = [Kind::Namespace, Kind::Service, Kind::Pod, Kind::Workload];
    for entry in kinds.into_iter().flat_map(|kind| mesh.survey.of_kind(kind)) {
        let (id, Meta { labels, annotations, .. }) = (entry.resource.id(), entry.resource.meta());
        let own = Place { id, metadata: FieldPath::metadata(), kind: &entry.written.kind, labels, annotations };
        judge(mesh, &known, &own, out);
        // In a cluster, its Pods have them.
        if let (Resource::Workload(it), Some(_)) = (&entry.resource, &entry.file) {
            let (metadata, template) = (FieldPath::spec().field("template").field("metadata"), &it.spec);
            let template =
                Place { metadata, kind: "Pod", labels: &template.labels, annotations: &template.annotations, ..own };
            judge(mesh, &known, &template, out);
        }
    }
}

fn judge(mesh: &Mesh, known: &BTreeMap<String, Known>, place: &Place, out: &mut Messages) {
    for (key, value) in place.annotations {
        let mut add = |code, text: String| out.add(code, &place.id, place.metadata.field("annotations").key(key), text);
        let Some(Known { kinds, is_deprecated }) = known.get(key.as_str()) else {
            if key.split('/').next().is_some_and(|domain| domain == "istio.io" || domain.ends_with(".istio.io")) {
                add(Code::UnknownAnnotation, format!("there is no such annotation{}", suggestion(key, known.keys())));
            }
            continue;
        };
        if key == INJECT && !place.labels.contains_key(INJECT) {
            add(Code::DeprecatedAnnotation, "the annotation is deprecated; make it a label".into());
        } else if *is_deprecated && key != INJECT {
            add(Code::DeprecatedAnnotation, "the annotation is deprecated".into());
        }
        if *kinds != ANYWHERE && kinds.split(", ").all(|kind| kind != place.kind) {
            add(Code::MisplacedAnnotation, format!("it has no effect on a {}; it is for: {kinds}", place.kind));
        } else if let Some(Err(refusal)) = mesh.default_injector.as_ref().map(|it| it.check_annotation(key, value)) {
            add(Code::InvalidAnnotation, refusal.to_string());
        }
    }
}
