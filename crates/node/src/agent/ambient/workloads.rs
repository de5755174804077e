//! The node proxy's subscription to the workload API.

use bytes::Bytes;
use lateen_proto::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse, Resource};
use lateen_proto::google::rpc;
use lateen_proto::{authorization, workload};
use lateen_proxy::node::Change;
use lateen_xds::{Code, Node, Status};
use prost::Message;

use super::Ambient;

const TYPES: [&str; 2] = [workload::TYPE_URL, authorization::TYPE_URL];

/// A stream's first two requests.
pub(in crate::agent) fn subscriptions(ambient: &Ambient, node: Node) -> [Bytes; 2] {
    let [addresses, policies] = ambient.proxy.versions();
    let request = |type_url: &str, versions: Vec<_>, node| {
        let (type_url, initial_resource_versions) = (type_url.into(), versions.into_iter().collect());
        DeltaDiscoveryRequest { node, type_url, initial_resource_versions, ..Default::default() }.encode_to_vec().into()
    };
    [request(authorization::TYPE_URL, policies, Some(node.into())), request(workload::TYPE_URL, addresses, None)]
}

/// Gives the reply. What cannot be read is rejected, and its older version stays.
pub(in crate::agent) fn take(ambient: &Ambient, response: &[u8]) -> Result<Bytes, Status> {
    let DeltaDiscoveryResponse { type_url, resources, removed_resources, nonce, system_version_info, .. } =
        Message::decode(response)?;
    let (is_address, mut rejection) = (type_url == workload::TYPE_URL, None);
    let removal = |name| if is_address { Change::Address(name, None) } else { Change::Policy(name, None) };
    let arrivals = resources.into_iter().filter_map(|Resource { name, version, resource, .. }| {
        let (bytes, version) = (resource.unwrap_or_default().value, version.into());
        let change = match is_address {
            true => workload::Address::decode(&bytes[..])
                .map(|it| Change::Address(name, it.addressed.map(|it| (version, it)))),
            false => Message::decode(&bytes[..]).map(|it| Change::Policy(name, Some((version, it)))),
        };
        change.inspect_err(|error| rejection = Some(format!("cannot read a resource: {error}"))).ok()
    });
    ambient.proxy.apply(removed_resources.into_iter().map(removal).chain(arrivals));
    // Of a response in parts, only the last has a version.
    let position = TYPES.iter().position(|it| *it == type_url).filter(|_| !system_version_info.is_empty());
    ambient.synced.send_if_modified(|synced| position.is_some_and(|it| !std::mem::replace(&mut synced[it], true)));
    rejection.iter().for_each(|message| tracing::warn!("{message}"));
    let error_detail =
        rejection.map(|message| rpc::Status { code: Code::InvalidArgument as i32, message, details: Vec::new() });
    Ok(DeltaDiscoveryRequest { type_url, response_nonce: nonce, error_detail, ..Default::default() }
        .encode_to_vec()
        .into())
}
