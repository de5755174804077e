//! What each kind's values must satisfy: the rules of its CRD and of Istio's webhook, and whatever else Envoy
//! would refuse. Each problem is at the narrowest path whose removal would cure it.

pub(crate) mod gateway_api;
pub(crate) mod istio;
pub(crate) mod kube;
mod mesh;
mod provider;
mod telemetry;

pub(crate) use mesh::{mesh_config, proxy_config};
pub(crate) use telemetry::log_formats;

use crate::check::{Checker, if_set, names};
use crate::{FieldPath, Kind, Meta};

pub(crate) fn metadata(c: &mut Checker, kind: Kind, meta: &Meta) {
    let at = FieldPath::metadata();
    let is_label = matches!(kind, Kind::Service | Kind::Namespace | Kind::Gateway);
    c.field(&at, "name", if is_label { names::kube_label(&meta.name) } else { names::subdomain(&meta.name) });
    c.field(&at, "namespace", if_set(&meta.namespace, names::kube_label));
    c.entries(&at, "labels", &meta.labels, names::label_pair);
    c.entries(&at, "annotations", &meta.annotations, |key, _| names::label_key(key));
}
