//! A stream that asks about the server, as istioctl's do, and is no proxy.

use std::time::Duration;

use bytes::Bytes;
use lateen_proto::envoy::config::core::v3::ControlPlane;
use lateen_proto::envoy::service::discovery::v3::{DeltaDiscoveryResponse, DiscoveryResponse, Resource};
use prost_types::Any;
use tokio::time::timeout;

use super::{Outcome, Peer};
use crate::Variant;
use crate::grpc::{self, Frame, Reader, Status};
use crate::protocol::Request;

/// What the type URL of every such request starts with.
pub const DEBUG_TYPE: &str = "istio.io/debug";

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub trait Debugger: Send + Sync {
    /// Names this server in each response.
    fn identifier(&self) -> String;

    /// It must check what `peer` may see: on a plaintext port that is anyone.
    fn answer<'a>(&'a self, peer: &'a Peer, type_url: &'a str, names: &'a [&'a str]) -> Outcome<'a, Vec<Any>>;
}

/// Each request is answered once. Nothing is pushed.
pub(super) async fn serve(
    debugger: &dyn Debugger,
    variant: Variant,
    peer: &Peer,
    first: Bytes,
    requests: &mut Reader,
    responses: &mut h2::SendStream<Frame>,
) -> Result<(), Status> {
    let (mut next, mut nonces) = (Some(first), 1u64..);
    while let Some(bytes) = next {
        let request = Request::parse(variant, &bytes)?;
        if request.is_debug() && request.nonce.is_empty() {
            let resources = debugger.answer(peer, request.type_url, &request.subscribe).await?;
            let (type_url, nonce) = (request.type_url.into(), nonces.next().unwrap_or_default().to_string());
            let control_plane = Some(ControlPlane { identifier: debugger.identifier() });
            let written = match variant {
                Variant::StateOfTheWorld => {
                    let version_info = nonce.clone();
                    let rest = DiscoveryResponse { version_info, resources, ..Default::default() };
                    grpc::send_message(responses, &DiscoveryResponse { type_url, nonce, control_plane, ..rest })
                }
                Variant::Delta => {
                    let wrap = |any| Resource { resource: Some(any), ..Default::default() };
                    let resources = resources.into_iter().map(wrap).collect();
                    let rest = DeltaDiscoveryResponse { resources, ..Default::default() };
                    grpc::send_message(responses, &DeltaDiscoveryResponse { type_url, nonce, control_plane, ..rest })
                }
            };
            // A caller that does not read must not pile up answers.
            let _ = written?.await;
        }
        next = timeout(IDLE_TIMEOUT, requests.next()).await.unwrap_or(Ok(None))?;
    }
    Ok(())
}
