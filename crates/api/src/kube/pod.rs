use std::net::IpAddr;

use super::Transport;
use crate::Text;

/// A Pod's spec and status. Ports and addresses that have errors are left out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pod {
    /// The name of its topmost controller, such as a Deployment. Empty if it has none.
    pub owner: Text,
    /// `default` unless given.
    pub service_account: Text,
    pub node_name: Text,
    pub hostname: Text,
    pub subdomain: Text,
    pub host_network: bool,
    /// Those of its containers, then of its init containers.
    pub ports: Vec<ContainerPort>,
    /// Absent if the manifest has none.
    pub phase: Option<PodPhase>,
    /// `podIP` and `podIPs`, primary first.
    pub ips: Vec<IpAddr>,
    pub conditions: Vec<PodCondition>,
}

impl Pod {
    /// Whether the condition `Ready` is `True`.
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().any(|c| c.condition_type == "Ready" && c.status == ConditionStatus::True)
    }
}

records! {
    pub struct ContainerPort {
        pub name: Text,
        pub container_port: u16 => required,
        pub protocol: Transport,
    }

    pub struct PodCondition {
        pub condition_type as "type": Text,
        pub status: ConditionStatus,
    }
}

enums! {
    pub enum ConditionStatus { Unknown = "Unknown", True = "True", False = "False" }
    pub enum PodPhase {
        Pending = "Pending",
        Running = "Running",
        Succeeded = "Succeeded",
        Failed = "Failed",
        Unknown = "Unknown",
    }
}
