use super::TrafficPolicy;
use crate::{Labels, Text};

records! {
    pub struct DestinationRule {
        pub host: Text => required,
        pub traffic_policy: Option<TrafficPolicy>,
        pub subsets: Vec<Subset>,
        pub export_to: Vec<Text>,
        pub workload_selector: Option<MatchLabels>,
    }

    pub struct Subset {
        pub name: Text => required,
        pub labels: Labels,
        pub traffic_policy: Option<TrafficPolicy>,
    }

    pub struct MatchLabels {
        pub match_labels: Labels,
    }
}
