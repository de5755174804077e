use super::WorkloadEntry;
use crate::{Labels, Text};

records! {
    pub struct WorkloadGroup {
        pub metadata: Option<GroupMetadata>,
        /// It needs no address.
        pub template: WorkloadEntry => required,
        pub probe: Option<ReadinessProbe>,
    }

    pub struct GroupMetadata {
        pub labels: Labels,
        pub annotations: Labels,
    }

    pub struct ReadinessProbe {
        pub initial_delay_seconds: u32,
        pub timeout_seconds: u32,
        pub period_seconds: u32,
        pub success_threshold: u32,
        pub failure_threshold: u32,
        pub http_get: Option<HttpProbe>,
        pub tcp_socket: Option<TcpProbe>,
        pub exec: Option<ExecProbe>,
        pub grpc: Option<GrpcProbe>,
    }

    pub struct HttpProbe {
        pub path: Text,
        pub port: u16 => required,
        pub host: Text,
        pub scheme: Text,
        pub http_headers: Vec<ProbeHeader>,
    }

    pub struct ProbeHeader {
        pub name: Text,
        pub value: Text,
    }

    pub struct TcpProbe {
        pub host: Text,
        pub port: u16 => required,
    }

    pub struct ExecProbe {
        pub command: Vec<Text> => required,
    }

    pub struct GrpcProbe {
        pub port: u16 => non_empty,
        pub service: Text,
    }
}
