//! Driving an xDS client.

use std::collections::BTreeMap;

use lateen_xds::{
    Node, ResourceType, Status,
    client::{Client, Update},
};
use prost_types::Struct;

use super::PATIENCE;

/// The node of the pod `proxy`.
pub(crate) fn node(role: &str, namespace: &str, metadata: &[(&str, &str)]) -> Node {
    let fields: BTreeMap<_, _> = metadata.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    Node {
        id: format!("{role}~10.1.0.1~proxy.{namespace}~cluster.local"),
        metadata: Struct { fields },
        ..Node::default()
    }
}

pub(crate) async fn next(client: &mut Client) -> Result<Update, Status> {
    tokio::time::timeout(PATIENCE, client.next()).await.expect("the server has gone silent")
}

pub(crate) fn held(client: &Client, kind: ResourceType) -> Vec<&str> {
    client.resources(kind).keys().map(String::as_str).collect()
}

/// Takes responses until the client has the resource, and returns them.
pub(crate) async fn until_it_has(client: &mut Client, kind: ResourceType, name: &str) -> Vec<Update> {
    let mut updates = Vec::new();
    while !client.resources(kind).contains_key(name) {
        updates.push(next(client).await.unwrap());
    }
    updates
}
