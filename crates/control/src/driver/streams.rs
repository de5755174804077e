//! What the compiler's thread knows of its proxies, for the debug pages.

use lateen_compile::{Cx, Role};
use lateen_console::debug::{ProxySync, SyncStatus, TypeSync};
use lateen_model::Text;
use lateen_xds::{ResourceType, Standing, StreamId, View};
use serde::Serialize;

use super::{Driver, Stream};
use crate::debug::Reach;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Connection {
    connection_id: String,
    connected_at: String,
    address: String,
}

impl Stream {
    fn proxy_id(&self) -> String {
        format!("{}.{}", self.claims.name, self.claims.namespace)
    }

    fn sync(&self) -> ProxySync {
        let types = self.feed.standings().map(|(kind, standing)| (kind.type_url().into(), self.of(kind, standing)));
        ProxySync {
            proxy: self.proxy_id(),
            namespace: self.claims.namespace.to_string(),
            proxy_type: match self.claims.role {
                Role::Gateway => "router",
                Role::Waypoint => "waypoint",
                Role::Node => "ztunnel",
                Role::Sidecar | Role::Grpc => "sidecar",
            }
            .into(),
            istio_version: self.version.to_string(),
            resources: types.collect(),
            ..ProxySync::default()
        }
    }

    fn of(&self, kind: ResourceType, Standing { sent, answered, is_rejected, is_current }: Standing) -> TypeSync {
        let status = match (is_rejected, is_current) {
            (true, _) => SyncStatus::Error,
            (_, true) if answered == sent => SyncStatus::Synced,
            _ if sent == 0 => SyncStatus::NotSent,
            _ => SyncStatus::Stale,
        };
        let nonce = |count: u64| if count == 0 { String::new() } else { count.to_string() };
        let last_error = self.complaints.get(&kind).filter(|_| is_rejected).cloned().unwrap_or_default();
        TypeSync { status, sent: nonce(sent), acked: nonce(answered), last_error }
    }
}

impl Driver {
    pub(crate) fn read<T>(&mut self, work: impl FnOnce(&Cx) -> T) -> T {
        self.mesh.read(work)
    }

    pub(crate) fn trust_domain(&mut self) -> Text {
        self.mesh.trust_domain()
    }

    fn within<'a>(&'a self, reach: &'a Reach) -> impl DoubleEndedIterator<Item = (&'a StreamId, &'a Stream)> {
        self.streams.iter().filter(|(_, stream)| reach.covers(&stream.claims.namespace))
    }

    pub(crate) fn syncs(&self, reach: &Reach) -> Vec<ProxySync> {
        self.within(reach).map(|(_, stream)| stream.sync()).collect()
    }

    pub(crate) fn connections(&self, reach: &Reach) -> Vec<Connection> {
        let connection = |(id, stream): (&StreamId, &Stream)| Connection {
            connection_id: format!("{}-{}", stream.proxy_id(), id.0),
            connected_at: format!("{:.0}", stream.opened),
            address: stream.address.to_string(),
        };
        self.within(reach).map(connection).collect()
    }

    /// Of its newest stream, since an older one may be dead.
    pub(crate) fn view_of(&self, reach: &Reach, proxy: &str) -> Option<View> {
        let is_named = |stream: &&Stream| stream.node_id == proxy || stream.proxy_id() == proxy;
        self.within(reach).rev().map(|(_, stream)| stream).filter(is_named).find_map(|stream| stream.view.clone())
    }
}
