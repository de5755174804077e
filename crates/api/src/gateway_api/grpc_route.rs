use super::{BackendRef, Filter, MatchType, NamedMatch, ParentRef};
use crate::Text;

records! {
    pub struct GrpcRoute {
        pub parent_refs: Vec<ParentRef>,
        pub hostnames: Vec<Text>,
        pub rules: Vec<GrpcRule>,
    }

    pub struct GrpcRule {
        pub name: Option<Text>,
        /// With none, every call matches.
        pub matches: Vec<GrpcMatch>,
        pub filters: Vec<Filter>,
        pub backend_refs: Vec<BackendRef>,
        /// From the experimental channel.
        pub session_persistence: Option<serde_json::Value>,
    }

    pub struct GrpcMatch {
        pub method: Option<MethodMatch>,
        pub headers: Vec<NamedMatch>,
    }

    pub struct MethodMatch {
        pub match_type as "type": MatchType,
        pub service: Option<Text>,
        pub method: Option<Text>,
    }
}
