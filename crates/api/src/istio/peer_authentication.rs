use std::collections::BTreeMap;

use super::MatchLabels;

records! {
    pub struct PeerAuthentication {
        pub selector: Option<MatchLabels>,
        pub mtls: Option<MutualTls>,
        pub port_level_mtls: BTreeMap<u16, MutualTls> => non_empty,
    }

    pub struct MutualTls {
        pub mode: MutualTlsMode,
    }
}

enums! {
    pub enum MutualTlsMode { Unset = "UNSET", Disable = "DISABLE", Permissive = "PERMISSIVE", Strict = "STRICT" }
}
