use super::{Port, WorkloadEntry, WorkloadSelector};
use crate::Text;

records! {
    pub struct ServiceEntry {
        pub hosts: Vec<Text> => required,
        /// IP addresses and CIDR blocks.
        pub addresses: Vec<Text>,
        pub ports: Vec<Port>,
        pub location: Location,
        pub resolution: Resolution,
        pub endpoints: Vec<WorkloadEntry>,
        pub workload_selector: Option<WorkloadSelector>,
        pub export_to: Vec<Text>,
        pub subject_alt_names: Vec<Text>,
    }
}

enums! {
    pub enum Location { MeshExternal = "MESH_EXTERNAL", MeshInternal = "MESH_INTERNAL" }
    pub enum Resolution {
        None = "NONE",
        Static = "STATIC",
        Dns = "DNS",
        DnsRoundRobin = "DNS_ROUND_ROBIN",
        DynamicDns = "DYNAMIC_DNS",
    }
}
