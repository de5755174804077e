use std::collections::BTreeMap;

use crate::{Labels, Text};

records! {
    pub struct WorkloadEntry {
        /// An IP address, a host name, `unix://` and a path, or empty if `network` is set.
        pub address: Text,
        pub ports: BTreeMap<Text, u16>,
        pub labels: Labels,
        pub network: Text,
        pub locality: Text,
        pub weight: u32,
        pub service_account: Text,
    }
}
