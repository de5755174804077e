//! What a native proxy is sent.

mod demands;
mod properties;
mod stream;

use std::collections::BTreeMap;

use lateen_compile::Claims;
use lateen_model::native::Piece;
use lateen_xds::{ResourceType, View};

/// The Pod that [`native`] proxies in the namespace run in.
pub(crate) fn pod(namespace: &str) -> String {
    let labels = "{app: a, gateway.networking.k8s.io/gateway-name: a}";
    format!("Pod {namespace}/native [labels: {labels}] {{containers: [{{name: app}}]}}\n")
}

pub(crate) fn native(claims: Claims) -> Claims {
    Claims { native: true, name: "native".into(), ..claims }
}

pub(crate) fn pieces(view: &View) -> BTreeMap<String, Piece> {
    let table = view.table(ResourceType::Model);
    let pieces: BTreeMap<_, _> =
        table.iter().map(|it| (it.name().to_owned(), Piece::decode(&it.to_bytes()).unwrap())).collect();
    assert_eq!(pieces.len(), table.len(), "a name is there twice: {table:?}");
    pieces
}

/// Enough hosts on port 7000 to make a scope large.
fn crowd(namespace: &str) -> String {
    let entry = |part| {
        let hosts = Vec::from_iter((0..130).map(|it| format!("h{it}.{part}.{namespace}.test"))).join(", ");
        let ports = "[{name: http, number: 7000, protocol: HTTP}]";
        format!("ServiceEntry {namespace}/crowd{part} {{hosts: [{hosts}], ports: {ports}}}\n")
    };
    (0..4).map(entry).collect()
}
