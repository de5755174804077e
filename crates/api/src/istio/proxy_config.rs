use super::MatchLabels;
use crate::{Labels, Text};

records! {
    /// Settings that a pod's proxy gets when it is injected.
    pub struct ProxyConfig {
        pub selector: Option<MatchLabels>,
        /// The number of worker threads; zero means one for each core.
        pub concurrency: Option<u32>,
        pub environment_variables: Labels,
        pub image: Option<ProxyImage>,
    }

    pub struct ProxyImage {
        pub image_type: Text,
    }
}
