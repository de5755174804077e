//! The native proxy's subscription to the model: everything resident, and the pieces that its traffic wants.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use bytes::Bytes;
use lateen_model::Text;
use lateen_model::native::{Piece, TYPE_URL};
use lateen_proto::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse};
use lateen_proto::google::rpc;
use lateen_proxy::Update;
use lateen_xds::{Code, Node, Status};
use prost::Message;
use tokio::sync::mpsc;

use crate::agent::native::Native;

/// A stream's first request, and the names that it subscribes to.
pub(super) fn subscription(native: &Native, node: Node) -> (Bytes, BTreeSet<Text>) {
    let wanted = native.proxy.wanted().borrow().clone();
    let versions = native.versions.lock().unwrap_or_else(PoisonError::into_inner);
    let request = DeltaDiscoveryRequest {
        node: Some(node.into()),
        resource_names_subscribe: ["*".into()].into_iter().chain(wanted.iter().map(Text::to_string)).collect(),
        initial_resource_versions: versions
            .iter()
            .map(|(name, version)| (name.to_string(), version.to_string()))
            .collect(),
        ..Default::default()
    };
    (encode(request), wanted)
}

/// Runs as long as the stream does.
pub(super) async fn follow_demand(native: &Native, mut subscribed: BTreeSet<Text>, outbox: mpsc::Sender<Bytes>) {
    let mut changes = native.proxy.wanted();
    loop {
        let wanted = changes.borrow_and_update().clone();
        let request = DeltaDiscoveryRequest {
            resource_names_subscribe: wanted.difference(&subscribed).map(Text::to_string).collect(),
            resource_names_unsubscribe: subscribed.difference(&wanted).map(Text::to_string).collect(),
            ..Default::default()
        };
        if wanted != subscribed && outbox.send(encode(request)).await.is_err() || changes.changed().await.is_err() {
            return;
        }
        subscribed = wanted;
    }
}

/// Gives the reply. A piece that cannot be read is dropped: its older version might allow what it forbids.
pub(super) fn take(native: &Native, response: &[u8]) -> Result<Bytes, Status> {
    let DeltaDiscoveryResponse { resources, removed_resources, nonce, .. } = DeltaDiscoveryResponse::decode(response)?;
    let mut versions = native.versions.lock().unwrap_or_else(PoisonError::into_inner);
    for name in &removed_resources {
        versions.remove(name.as_str());
    }
    let mut rejection = None;
    let removals = removed_resources.into_iter().map(|name| Update { name: name.into(), piece: None });
    let arrivals = resources.into_iter().map(|resource| {
        let name = Text::from(resource.name);
        let piece = Piece::decode(&resource.resource.unwrap_or_default().value).inspect_err(|error| {
            tracing::warn!("cannot read {name}: {error}");
            rejection = Some(format!("cannot read {name}: {error}"));
        });
        versions.insert(name.clone(), resource.version.into());
        Update { name, piece: piece.ok() }
    });
    native.proxy.apply(removals.chain(arrivals));
    let error_detail =
        rejection.map(|message| rpc::Status { code: Code::InvalidArgument as i32, message, details: Vec::new() });
    Ok(encode(DeltaDiscoveryRequest { response_nonce: nonce, error_detail, ..Default::default() }))
}

fn encode(request: DeltaDiscoveryRequest) -> Bytes {
    DeltaDiscoveryRequest { type_url: TYPE_URL.into(), ..request }.encode_to_vec().into()
}
