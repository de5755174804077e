//! The debug pages as xDS types.

use lateen_console::debug::{ProxySync, SyncStatus, TypeSync};
use lateen_proto::{
    admin::{CLIENT_CONFIG, ClientConfig, ConfigStatus, GenericXdsConfig, UpdateFailureState},
    envoy::config::core::v3::Node,
};
use lateen_xds::{Code, DEBUG_TYPE, Debugger, Outcome, Peer, Status};
use prost::Message;
use prost_types::{Any, Struct};

use super::{Debug, dump};

impl Debugger for Debug {
    fn identifier(&self) -> String {
        let info = serde_json::json!({"version": env!("CARGO_PKG_VERSION")});
        serde_json::json!({"Component": "istiod", "ID": self.replica, "Info": info}).to_string()
    }

    fn answer<'a>(&'a self, peer: &'a Peer, type_url: &'a str, names: &'a [&'a str]) -> Outcome<'a, Vec<Any>> {
        Box::pin(async move {
            let reach = self.admit(peer.identity.as_ref(), peer.address.ip().to_canonical().is_loopback()).await?;
            match (type_url.strip_prefix(DEBUG_TYPE), names) {
                (Some("/syncz"), _) => Ok(self.syncs(reach).await?.into_iter().map(client_config).collect()),
                (Some("/config_dump"), [proxy]) => match self.view(reach, (*proxy).into()).await {
                    // On an empty answer, istioctl goes on to the next replica.
                    Err(Status { code: Code::NotFound, .. }) => Ok(Vec::new()),
                    view => Ok(dump::as_messages(&view?)),
                },
                (Some(""), [target]) => {
                    Ok(vec![Any { type_url: DEBUG_TYPE.into(), value: self.page(reach, target).await? }])
                }
                (Some("" | "/config_dump"), _) => Err(Status::new(Code::InvalidArgument, "give exactly one name")),
                _ => Err(Status::new(Code::NotFound, format!("there is no type {type_url:?}"))),
            }
        })
    }
}

fn client_config(sync: ProxySync) -> Any {
    let metadata =
        [("CLUSTER_ID", sync.cluster_id), ("ISTIO_VERSION", sync.istio_version), ("NAMESPACE", sync.namespace)];
    let metadata = Some(Struct { fields: metadata.map(|(key, value)| (key.into(), value.into())).into() });
    let config = ClientConfig {
        node: Some(Node { id: sync.proxy, metadata, ..Node::default() }),
        generic_xds_configs: sync.resources.into_iter().map(generic_config).collect(),
    };
    Any { type_url: CLIENT_CONFIG.into(), value: config.encode_to_vec() }
}

fn generic_config((type_url, TypeSync { status, last_error, .. }): (String, TypeSync)) -> GenericXdsConfig {
    let config_status = match status {
        SyncStatus::Synced => ConfigStatus::Synced,
        SyncStatus::NotSent => ConfigStatus::NotSent,
        SyncStatus::Stale => ConfigStatus::Stale,
        SyncStatus::Error => ConfigStatus::Error,
    };
    let error_state = (status == SyncStatus::Error).then_some(UpdateFailureState { details: last_error });
    GenericXdsConfig { type_url, config_status: config_status.into(), error_state }
}
