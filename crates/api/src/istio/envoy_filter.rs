use super::{TargetRef, WorkloadSelector};
use crate::{JsonMap, Labels, Text};

records! {
    pub struct EnvoyFilter {
        pub workload_selector: Option<WorkloadSelector>,
        pub target_refs: Vec<TargetRef>,
        pub config_patches: Vec<ConfigPatch>,
        pub priority: i32,
    }

    pub struct ConfigPatch {
        pub apply_to: ApplyTo,
        pub condition as "match": Option<PatchMatch>,
        pub patch: Option<Patch>,
    }

    pub struct Patch {
        pub operation: PatchOperation,
        pub value: Option<JsonMap>,
        pub filter_class: FilterPhase,
    }

    pub struct PatchMatch {
        pub context: PatchContext,
        pub proxy: Option<ProxyMatch>,
        pub listener: Option<ListenerMatch>,
        pub route_configuration: Option<RouteTableMatch>,
        pub cluster: Option<ClusterMatch>,
        pub waypoint: Option<WaypointMatch>,
    }

    pub struct ProxyMatch {
        /// A regex.
        pub proxy_version: Text,
        pub metadata: Labels,
    }

    pub struct ListenerMatch {
        pub port_number: u16,
        pub port_name: Text,
        pub filter_chain: Option<FilterChainMatch>,
        pub listener_filter: Text,
        pub name: Text,
    }

    pub struct FilterChainMatch {
        pub name: Text,
        pub sni: Text,
        pub transport_protocol: Text,
        /// Separated by commas.
        pub application_protocols: Text,
        pub filter: Option<FilterMatch>,
        pub destination_port: u16,
    }

    pub struct FilterMatch {
        pub name: Text,
        pub sub_filter: Option<NameMatch>,
    }

    pub struct NameMatch {
        pub name: Text,
    }

    pub struct RouteTableMatch {
        pub port_number: u16,
        pub port_name: Text,
        pub gateway: Text,
        pub vhost: Option<VirtualHostMatch>,
        pub name: Text,
    }

    pub struct VirtualHostMatch {
        pub name: Text,
        pub domain_name: Text,
        pub route: Option<RouteMatch>,
    }

    pub struct RouteMatch {
        pub name: Text,
        pub action: RouteAction,
    }

    pub struct ClusterMatch {
        pub port_number: u16,
        pub service: Text,
        pub subset: Text,
        pub name: Text,
    }

    pub struct WaypointMatch {
        pub port_number: u16 => non_empty,
        pub filter: Option<FilterMatch>,
        pub route: Option<NameMatch>,
    }
}

enums! {
    pub enum ApplyTo {
        Invalid = "INVALID",
        Listener = "LISTENER",
        FilterChain = "FILTER_CHAIN",
        NetworkFilter = "NETWORK_FILTER",
        HttpFilter = "HTTP_FILTER",
        RouteConfiguration = "ROUTE_CONFIGURATION",
        VirtualHost = "VIRTUAL_HOST",
        HttpRoute = "HTTP_ROUTE",
        Cluster = "CLUSTER",
        ExtensionConfig = "EXTENSION_CONFIG",
        Bootstrap = "BOOTSTRAP",
        ListenerFilter = "LISTENER_FILTER",
    }
    pub enum PatchOperation {
        Invalid = "INVALID",
        Merge = "MERGE",
        Add = "ADD",
        Remove = "REMOVE",
        InsertBefore = "INSERT_BEFORE",
        InsertAfter = "INSERT_AFTER",
        InsertFirst = "INSERT_FIRST",
        Replace = "REPLACE",
        MergeAndReplaceList = "MERGE_AND_REPLACE_LIST",
    }
    pub enum PatchContext {
        Any = "ANY",
        SidecarInbound = "SIDECAR_INBOUND",
        SidecarOutbound = "SIDECAR_OUTBOUND",
        Gateway = "GATEWAY",
        Waypoint = "WAYPOINT",
    }
    /// Where in the chain of filters an added one goes.
    pub enum FilterPhase { Unspecified = "UNSPECIFIED", Authn = "AUTHN", Authz = "AUTHZ", Stats = "STATS" }
    pub enum RouteAction { Any = "ANY", Route = "ROUTE", Redirect = "REDIRECT", DirectResponse = "DIRECT_RESPONSE" }
}
