//! Configuration for gRPC libraries, which read a subset of Envoy's messages and reject the rest.
//!
//! A library asks for one listener for each channel or server, and is sent only what follows from those.

mod channel;
mod cluster;
mod server;

use std::collections::BTreeMap;

use lateen_compile::Cx;
use lateen_model::Text;
use lateen_xds::{Page, ResourceType, Table, View};

pub(crate) fn view(cx: &Cx, listeners: &[Text]) -> View {
    let mut resources = BTreeMap::new();
    for name in listeners {
        let derived = match name.starts_with(server::NAME_PREFIX) {
            true => cx.get(server::listener, name).into_iter().collect(),
            false => cx.get(channel::resources, name).to_vec(),
        };
        resources.extend(derived.into_iter().map(|resource| ((resource.kind(), resource.name().to_owned()), resource)));
    }
    let kinds = [ResourceType::Listener, ResourceType::Route, ResourceType::Cluster, ResourceType::Endpoints];
    kinds.into_iter().fold(View::default(), |view, kind| {
        let of_kind = resources.values().filter(|resource| resource.kind() == kind).cloned().collect();
        view.with(kind, Table::new(vec![Page::new(of_kind)]))
    })
}
