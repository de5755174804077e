//! What has aged or is missing around the mesh's own rules: CRDs, old fields, and networks.

use std::collections::BTreeSet;

use lateen_api::{Kind, Text};

use crate::Code;
use crate::mesh::{Mesh, objects};
use crate::message::Messages;

/// The oldest release of Gateway API, as its major and minor numbers, whose CRD is read.
const OLDEST_CRDS: [(&str, [u32; 2]); 4] =
    [("backendtlspolicies", [1, 4]), ("grpcroutes", [1, 1]), ("tcproutes", [1, 6]), ("tlsroutes", [1, 5])];

pub(super) fn deprecated(mesh: &Mesh, out: &mut Messages) {
    for (id, routes) in objects!(mesh.survey, VirtualService) {
        for (index, rule) in routes.spec.http.iter().enumerate() {
            if rule.fault.as_ref().and_then(|fault| fault.delay.as_ref()).is_some_and(|delay| delay.percent > 0) {
                let at = format_args!("spec.http[{index}].fault.delay.percent");
                out.add(Code::Deprecated, &id, at, "this is deprecated; use `percentage`");
            }
        }
    }
    for (id, sidecar) in objects!(mesh.survey, Sidecar) {
        if sidecar.spec.outbound_traffic_policy.as_ref().is_some_and(|policy| policy.egress_proxy.is_some()) {
            let text = "this is deprecated; route to an egress gateway with a VirtualService";
            out.add(Code::Deprecated, &id, "spec.outboundTrafficPolicy.egressProxy", text);
        }
    }
    for (id, _) in objects!(mesh.survey, CustomResourceDefinition).filter(|(id, _)| id.name.ends_with(".rbac.istio.io"))
    {
        out.add(Code::Deprecated, &id, "", "nothing reads this kind any more; use AuthorizationPolicy");
    }
}

pub(super) fn crd_versions(mesh: &Mesh, out: &mut Messages) {
    for (plural, oldest @ [major, minor]) in OLDEST_CRDS {
        let Some(crd) = mesh.get(Kind::CustomResourceDefinition, "", &format!("{plural}.gateway.networking.k8s.io"))
        else {
            continue;
        };
        let Some(version) = crd.meta().annotations.get("gateway.networking.k8s.io/bundle-version") else { continue };
        let numbers: Result<Vec<u32>, _> = version.trim_start_matches('v').split('.').take(2).map(str::parse).collect();
        if numbers.is_ok_and(|numbers| numbers[..] < oldest[..]) {
            let text = format!("it is of Gateway API {version}, and must be of v{major}.{minor} or later");
            out.add(Code::OldCrd, &crd.id(), "metadata.annotations", text);
        }
    }
}

pub(super) fn networks(mesh: &Mesh, out: &mut Messages) {
    let secrets = objects!(mesh.survey, Secret).map(|(_, secret)| secret);
    let remote = secrets.filter(|it| it.meta.labels.get("istio/multiCluster").is_some_and(|label| label == "true"));
    let known: BTreeSet<_> =
        remote.flat_map(|it| it.spec.data.keys()).map(Text::as_str).chain(["Kubernetes", "External"]).collect();
    for settings in mesh.survey.of_kind(Kind::MeshConfig).filter(|_| mesh.survey.knows(Kind::Secret)) {
        let registries = settings.written.details.network_registries.iter();
        for (network, registry) in registries.filter(|(_, registry)| !known.contains(registry.as_str())) {
            let text = format!("the network `{network}` takes endpoints from `{registry}`, which is no known cluster");
            out.add(Code::UnknownRegistry, &settings.resource.id(), "data.meshNetworks", text);
        }
    }
}
