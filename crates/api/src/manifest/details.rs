//! Reading what only a survey keeps.

use std::collections::BTreeMap;

use super::Skipped;
use super::yaml::Documents;
use crate::decode::{Decode, Decoder, Dialect};
use crate::kube::Details;
use crate::tree::Node;
use crate::{Kind, Text};

records! {
    struct Networks {
        networks: BTreeMap<Text, Network>,
    }

    struct Network {
        endpoints: Vec<NetworkEndpoints>,
    }

    struct NetworkEndpoints {
        from_registry: Option<Text>,
    }
}

/// The kind that a survey takes a document for, which a mesh skips.
pub(super) fn kind_of(skipped: &Skipped) -> Option<Kind> {
    let group = skipped.api_version.split_once('/').map_or("", |(group, _)| group);
    let kinds = [Kind::MutatingWebhooks, Kind::ValidatingWebhooks, Kind::CustomResourceDefinition, Kind::Injector];
    let kind = kinds.into_iter().find(|kind| kind.group() == group && kind.name() == skipped.kind)?;
    let prefix = if kind == Kind::Injector { "istio-sidecar-injector" } else { "" };
    (skipped.name.starts_with(prefix) && !skipped.name.is_empty()).then_some(kind)
}

pub(super) fn read(kind: Kind, node: &Node) -> Details {
    let spec = node.get("spec");
    match kind {
        Kind::Pod => Details { pod: lenient(spec), ..Details::default() },
        Kind::Workload => {
            Details { pod: lenient(spec.and_then(|spec| spec.get("template")?.get("spec"))), ..Details::default() }
        }
        Kind::MeshConfig => Details { network_registries: network_registries(node), ..Details::default() },
        _ => Details { status: lenient(node.get("status")), ..Details::default() },
    }
}

fn network_registries(settings: &Node) -> Vec<(Text, Text)> {
    let text = settings.get("data").and_then(|data| data.get("meshNetworks")?.as_str());
    let tree = text.and_then(|text| Documents::new(text).next().ok()?);
    let Networks { networks } = lenient(tree.as_ref());
    let named = |(name, network): (Text, Network)| {
        network.endpoints.into_iter().filter_map(move |endpoints| Some((name.clone(), endpoints.from_registry?)))
    };
    networks.into_iter().flat_map(named).collect()
}

/// Faults here are the API server's to report.
pub(super) fn lenient<T: Decode + Default>(node: Option<&Node>) -> T {
    node.and_then(|node| T::decode(node, &mut Decoder::new(Dialect::Core))).unwrap_or_default()
}
