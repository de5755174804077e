//! The proxy's way to the control plane, and the agent's own subscriptions.

mod model;
mod subscriptions;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lateen_xds::grpc::{self, Call, Channel, Frame, Reader};
use lateen_xds::{Code, ResourceType, Status, Variant};
use tokio::net::UnixListener;
use tokio::sync::mpsc;

use super::backoff::Backoff;
use super::serve::{self, Stream};
use super::{Agent, ambient, control_plane, node};
use subscriptions::Subscriptions;

const MAX_RESPONSE_BYTES: usize = 1 << 30;
/// A stream that lasted this long was a success, whatever ended it.
const SETTLED: Duration = Duration::from_secs(5);

/// Gives each of the proxy's streams one to the control plane. When either ends, so does the other: the proxy then
/// keeps what it has, and says what that is when it comes back.
pub(super) async fn relay(agent: Arc<Agent>, listener: UnixListener) {
    let task = move |mut stream: Stream| {
        let agent = agent.clone();
        async move {
            let outcome = relay_stream(&agent, &mut stream).await;
            stream.end(outcome.inspect_err(|status| tracing::info!(%status, "a relayed xDS stream has ended")));
        }
    };
    serve::streams(listener, task).await;
}

async fn relay_stream(agent: &Agent, proxy: &mut Stream) -> Result<(), Status> {
    let variant = [Variant::Delta, Variant::StateOfTheWorld]
        .into_iter()
        .find(|each| lateen_xds::method_path(*each) == proxy.method);
    let variant = variant.ok_or_else(|| Status::new(Code::Unimplemented, "only aggregated discovery is relayed"))?;
    // The first request carries the node, so nothing may go ahead of it.
    let Some(first) = proxy.requests.next().await? else { return Ok(()) };
    let call = open(agent, variant, first).await?;
    let kinds = if agent.settings.envoy.is_enabled { subscriptions::wanted(&agent.settings) } else { Vec::new() };
    let (outbox, queued) = mpsc::channel(1);
    let own = Subscriptions::new(agent, variant, &kinds, outbox.clone());
    tokio::select! {
        outcome = forward(&mut proxy.requests, outbox) => outcome,
        outcome = exchange(call, queued, &own, &kinds, Some(&mut proxy.responses)) => outcome,
    }
}

/// The native proxy has no stream to share, and a gRPC application opens any number, or none.
pub(super) async fn subscribe_alone(agent: Arc<Agent>) {
    let kinds = subscriptions::wanted(&agent.settings);
    if kinds.is_empty() && agent.native.is_none() && agent.ambient.is_none() {
        return std::future::pending().await;
    }
    let mut backoff = Backoff::default();
    loop {
        let start = tokio::time::Instant::now();
        if let Err(status) = own_stream(&agent, &kinds).await {
            tracing::warn!(%status, "the xDS stream has ended");
        }
        agent.native.iter().for_each(|native| native.proxy.set_connected(false));
        if start.elapsed() > SETTLED {
            backoff = Backoff::default();
        }
        tokio::time::sleep(backoff.next(SETTLED)).await;
    }
}

async fn own_stream(agent: &Agent, kinds: &[ResourceType]) -> Result<(), Status> {
    let (node, (outbox, queued)) = (node::to_wire(&agent.settings.node), mpsc::channel(1));
    let own = Subscriptions::new(agent, Variant::Delta, kinds, outbox.clone());
    if let Some(ambient) = &agent.ambient {
        let [first, second] = ambient::subscriptions(ambient, node);
        let call = open(agent, Variant::Delta, first).await?;
        // The queue is empty, and has room for one.
        let _ = outbox.try_send(second);
        return exchange(call, queued, &own, kinds, None).await;
    }
    let Some(native) = &agent.native else {
        let Some((first, others)) = kinds.split_first() else { return Ok(()) };
        let first = wire::subscription(Variant::Delta, *first, Some(node));
        return exchange(open(agent, Variant::Delta, first).await?, queued, &own, others, None).await;
    };
    let (first, subscribed) = model::subscription(native, node);
    let call = open(agent, Variant::Delta, first).await?;
    native.proxy.set_connected(true);
    tokio::select! {
        outcome = exchange(call, queued, &own, kinds, None) => outcome,
        () = model::follow_demand(native, subscribed, outbox) => Ok(()),
    }
}

async fn open(agent: &Agent, variant: Variant, first: Bytes) -> Result<Call, Status> {
    let start = |channel: Channel, headers| {
        let first = first.clone();
        async move { channel.stream(lateen_xds::method_path(variant), headers, Some(first), MAX_RESPONSE_BYTES).await }
    };
    control_plane::call(agent, &agent.settings.discovery, start).await
}

async fn forward(requests: &mut Reader, outbox: mpsc::Sender<Bytes>) -> Result<(), Status> {
    while let Some(request) = requests.next().await? {
        if outbox.send(request).await.is_err() {
            break;
        }
    }
    Ok(())
}

/// Runs a stream to the control plane. Each direction waits for its reader, so the agent holds no queue.
async fn exchange(
    mut call: Call,
    mut queued: mpsc::Receiver<Bytes>,
    own: &Subscriptions<'_>,
    to_request: &[ResourceType],
    mut proxy: Option<&mut h2::SendStream<Frame>>,
) -> Result<(), Status> {
    let write = async {
        while let Some(request) = queued.recv().await {
            // If the stream has ended, its status says why.
            if let Ok(written) = grpc::send(&mut call.requests, request) {
                let _ = written.await;
            }
        }
    };
    let read = async {
        own.request(to_request).await;
        while let Some(response) = call.responses.next().await? {
            if !own.take(&response).await?
                && let Some(proxy) = &mut proxy
            {
                let _ = grpc::send(proxy, response)?.await;
            }
        }
        Err(call.responses.status().await?)
    };
    tokio::select! {
        outcome = read => outcome,
        () = write => Ok(()),
        () = own.acknowledge_bundles() => Ok(()),
    }
}
