use super::Transport;
use crate::Text;

records! {
    /// Its fields are at the top of the manifest, so their paths have no `spec`: `endpoints[3]`.
    pub struct EndpointSlice {
        pub address_type: AddressType => required,
        pub endpoints: Vec<Endpoint>,
        pub ports: Vec<EndpointPort>,
    }

    pub struct Endpoint {
        /// Of the slice's address type.
        pub addresses: Vec<Text> => required,
        pub conditions: EndpointConditions,
        pub hostname: Text,
        pub node_name: Text,
        pub zone: Text,
        pub target_ref: Option<TargetRef>,
    }

    pub struct EndpointConditions {
        pub ready: bool = true,
        pub serving: bool = true,
        pub terminating: bool,
    }

    pub struct TargetRef {
        pub kind: Text,
        pub namespace: Text,
        pub name: Text,
    }

    pub struct EndpointPort {
        pub name: Text,
        pub protocol: Transport,
        pub app_protocol: Option<Text>,
        pub port: Option<u16>,
    }
}

enums! {
    pub enum AddressType { Ipv4 = "IPv4", Ipv6 = "IPv6", Fqdn = "FQDN" }
}
