//! The agent's own messages, in either form of the protocol.

use bytes::Bytes;
use lateen_proto::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use lateen_proto::google::rpc;
use lateen_xds::{Code, Node, ResourceType, Status, Variant};
use prost::Message;

/// Both forms of response have their type in this field. Decoding it skips the rest.
#[derive(Message)]
struct Typed {
    #[prost(string, tag = "4")]
    type_url: String,
}

pub(super) fn kind_of(response: &Bytes) -> Result<Option<ResourceType>, Status> {
    Ok(ResourceType::from_type_url(&Typed::decode(&response[..])?.type_url))
}

/// A wildcard that claims to hold nothing, so that every stream gets the resource and acknowledges it anew.
pub(super) fn subscription(variant: Variant, kind: ResourceType, node: Option<Node>) -> Bytes {
    let request =
        DiscoveryRequest { node: node.map(Into::into), type_url: kind.type_url().into(), ..Default::default() };
    encode(variant, request)
}

/// A response of a type that has one resource.
#[derive(Clone)]
pub(super) struct Singleton {
    kind: ResourceType,
    version: String,
    nonce: String,
    pub(super) resource: Option<Bytes>,
}

impl Singleton {
    pub(super) fn decode(variant: Variant, kind: ResourceType, response: &[u8]) -> Result<Self, Status> {
        let (version, nonce, resource) = match variant {
            Variant::Delta => {
                let mut response = DeltaDiscoveryResponse::decode(response)?;
                (response.system_version_info, response.nonce, response.resources.pop().and_then(|last| last.resource))
            }
            Variant::StateOfTheWorld => {
                let mut response = DiscoveryResponse::decode(response)?;
                (response.version_info, response.nonce, response.resources.pop())
            }
        };
        Ok(Self { kind, version, nonce, resource: resource.map(|any| any.value.into()) })
    }

    /// An acknowledgement, or with an error a rejection.
    pub(super) fn reply(&self, variant: Variant, error: Option<String>) -> Bytes {
        let code = Code::InvalidArgument as i32;
        let request = DiscoveryRequest {
            type_url: self.kind.type_url().into(),
            version_info: if error.is_none() { self.version.clone() } else { String::new() },
            response_nonce: self.nonce.clone(),
            error_detail: error.map(|message| rpc::Status { code, message, details: Vec::new() }),
            ..Default::default()
        };
        encode(variant, request)
    }
}

fn encode(variant: Variant, request: DiscoveryRequest) -> Bytes {
    if variant == Variant::StateOfTheWorld {
        return request.encode_to_vec().into();
    }
    let DiscoveryRequest { node, type_url, response_nonce, error_detail, .. } = request;
    DeltaDiscoveryRequest { node, type_url, response_nonce, error_detail, ..Default::default() }.encode_to_vec().into()
}
