//! The client's side of the protocol, without I/O.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use lateen_proto::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use lateen_proto::google::rpc;
use prost::Message;

use crate::protocol::{PerType, WILDCARD};
use crate::{Code, Node, ResourceType, SINGLETON, Status, Variant};

/// A resource as the client has it.
#[derive(Clone, PartialEq, Eq)]
pub struct Held {
    /// In state of the world, the version of the last response that carried it.
    pub version: String,
    pub bytes: Bytes,
}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Held({}, {} bytes)", self.version, self.bytes.len())
    }
}

/// What one response said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub kind: ResourceType,
    /// Every resource in the response, changed or not.
    pub sent: Vec<String>,
    /// Removed, or reported as not found.
    pub removed: Vec<String>,
    version: String,
    nonce: String,
}

#[derive(Default)]
struct Subscription {
    /// `None` until the type is first asked for.
    names: Option<BTreeSet<String>>,
    held: BTreeMap<String, Held>,
    accepted_version: String,
    nonce: String,
}

impl Subscription {
    fn covers(&self, name: &str) -> bool {
        self.names.as_ref().is_some_and(|names| names.contains(WILDCARD) || names.contains(name))
    }
}

/// Every type of resource but a singleton starts with its name, which state of the world gives nowhere else.
#[derive(Message)]
struct Named {
    #[prost(string, tag = "1")]
    name: String,
}

/// Methods that change something return the request that tells the server.
pub(crate) struct Mirror {
    pub(super) variant: Variant,
    node: Node,
    introduced: bool,
    types: PerType<Subscription>,
}

impl Mirror {
    pub(crate) fn new(variant: Variant, node: Node) -> Self {
        Self { variant, node, introduced: false, types: PerType::default() }
    }

    pub(crate) fn resources(&self, kind: ResourceType) -> &BTreeMap<String, Held> {
        &self.types[kind].held
    }

    pub(crate) fn subscribe(&mut self, kind: ResourceType, names: BTreeSet<String>) -> Option<Bytes> {
        let subscription = &mut self.types[kind];
        // An empty first request would mean a wildcard.
        if subscription.names.as_ref().map_or(names.is_empty(), |old| *old == names) {
            return None;
        }
        let old = subscription.names.replace(names.clone()).unwrap_or_default();
        subscription.held.retain(|name, _| names.contains(WILDCARD) || names.contains(name));
        let request = DeltaDiscoveryRequest {
            resource_names_subscribe: names.difference(&old).cloned().collect(),
            resource_names_unsubscribe: old.difference(&names).cloned().collect(),
            ..Default::default()
        };
        Some(self.encode(kind, request))
    }

    /// The requests that start a new stream where the last one ended.
    pub(crate) fn resume(&mut self) -> Vec<Bytes> {
        self.introduced = false;
        let resume = |kind| {
            let subscription: &mut Subscription = &mut self.types[kind];
            subscription.nonce.clear();
            subscription.names.take_if(|names| names.is_empty());
            let versions = subscription.held.iter().map(|(name, held)| (name.clone(), held.version.clone()));
            let request = DeltaDiscoveryRequest {
                resource_names_subscribe: subscription.names.as_ref()?.iter().cloned().collect(),
                initial_resource_versions: versions.collect(),
                ..Default::default()
            };
            Some(self.encode(kind, request))
        };
        ResourceType::ALL.into_iter().filter_map(resume).collect()
    }

    pub(crate) fn reply(&mut self, update: &Update, rejection: Option<&str>) -> Bytes {
        let subscription = &mut self.types[update.kind];
        subscription.nonce.clone_from(&update.nonce);
        if rejection.is_none() {
            subscription.accepted_version.clone_from(&update.version);
        }
        let code = Code::InvalidArgument as i32;
        let error_detail = rejection.map(|message| rpc::Status { code, message: message.into(), details: Vec::new() });
        let request =
            DeltaDiscoveryRequest { response_nonce: update.nonce.clone(), error_detail, ..Default::default() };
        self.encode(update.kind, request)
    }

    /// Completes a delta request, or says the same in state of the world.
    fn encode(&mut self, kind: ResourceType, request: DeltaDiscoveryRequest) -> Bytes {
        let node = (!std::mem::replace(&mut self.introduced, true)).then(|| self.node.clone().into());
        let (subscription, type_url) = (&self.types[kind], kind.type_url().into());
        let encoded = match self.variant {
            Variant::Delta => DeltaDiscoveryRequest { node, type_url, ..request }.encode_to_vec(),
            Variant::StateOfTheWorld => DiscoveryRequest {
                node,
                type_url,
                version_info: subscription.accepted_version.clone(),
                resource_names: subscription.names.iter().flatten().cloned().collect(),
                response_nonce: subscription.nonce.clone(),
                error_detail: request.error_detail,
                ..Default::default()
            }
            .encode_to_vec(),
        };
        encoded.into()
    }

    pub(crate) fn apply(&mut self, message: Bytes) -> Result<Update, Status> {
        let (mut update, resources) = match self.variant {
            Variant::Delta => decode_delta(message)?,
            Variant::StateOfTheWorld => decode_state_of_the_world(message)?,
        };
        let subscription = &mut self.types[update.kind];
        if self.variant == Variant::StateOfTheWorld && update.kind.is_root() {
            let listed: BTreeSet<_> = update.sent.iter().collect();
            update.removed = subscription.held.keys().filter(|name| !listed.contains(name)).cloned().collect();
        }
        for name in &update.removed {
            subscription.held.remove(name);
        }
        for (name, held) in update.sent.iter().zip(resources) {
            if subscription.covers(name) {
                subscription.held.insert(name.clone(), held);
            }
        }
        Ok(update)
    }
}

fn kind(type_url: &str) -> Result<ResourceType, Status> {
    ResourceType::from_type_url(type_url)
        .ok_or_else(|| Status::new(Code::InvalidArgument, format!("the server sent the unknown type {type_url}")))
}

fn decode_delta(message: Bytes) -> Result<(Update, Vec<Held>), Status> {
    let response = DeltaDiscoveryResponse::decode(message)?;
    let resources = response.resources.into_iter();
    let (sent, resources) = resources
        .map(|each| (each.name, Held { version: each.version, bytes: each.resource.unwrap_or_default().value.into() }))
        .unzip();
    let (removed, version) = (response.removed_resources, response.system_version_info);
    Ok((Update { kind: kind(&response.type_url)?, sent, removed, version, nonce: response.nonce }, resources))
}

fn decode_state_of_the_world(message: Bytes) -> Result<(Update, Vec<Held>), Status> {
    let DiscoveryResponse { version_info: version, resources, type_url, nonce, .. } = Message::decode(message)?;
    let kind = kind(&type_url)?;
    let name = |any: &prost_types::Any| {
        Ok(if kind.is_singleton() { SINGLETON.into() } else { Named::decode(&any.value[..])?.name })
    };
    let sent = resources.iter().map(name).collect::<Result<_, Status>>()?;
    let resources =
        resources.into_iter().map(|any| Held { version: version.clone(), bytes: any.value.into() }).collect();
    Ok((Update { kind, sent, removed: Vec::new(), version, nonce }, resources))
}
