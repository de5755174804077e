//! What only a survey reads. A control plane has no use for it, and does not pay for it.

use super::{EnvVar, LabelSelector};
use crate::Text;

/// The parts of a resource that its [`Object`](crate::Object) leaves out. One that cannot be read is empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Details {
    /// Of a Pod, or of a controller's template.
    pub pod: PodDetails,
    pub status: StoredStatus,
    /// Of the mesh's settings: each network's name, and a registry that it takes endpoints from.
    pub network_registries: Vec<(Text, Text)>,
}

/// Only a CustomResourceDefinition's metadata matters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CustomResourceDefinition {}

records! {
    pub struct PodDetails {
        pub security_context: SecurityContext,
        pub containers: Vec<ContainerDetails>,
        pub init_containers: Vec<ContainerDetails>,
    }

    pub struct ContainerDetails {
        pub name: Text,
        pub image: Text,
        pub args: Vec<Text>,
        pub env: Vec<EnvVar>,
        pub security_context: SecurityContext,
    }

    pub struct SecurityContext {
        pub run_as_user: Option<u32>,
    }

    pub struct StoredStatus {
        pub conditions: Vec<StoredCondition>,
        /// Of a route.
        pub parents: Vec<StoredParent>,
        /// Of a Gateway, or those that a ServiceEntry has been given.
        pub addresses: Vec<StoredAddress>,
    }

    pub struct StoredParent {
        pub conditions: Vec<StoredCondition>,
    }

    pub struct StoredAddress {
        pub value: Text,
    }

    pub struct StoredCondition {
        pub name as "type": Text,
        pub status: Text,
        pub reason: Text,
        pub message: Text,
    }

    /// A ConfigMap whose name starts with `istio-sidecar-injector`.
    pub struct InjectorSettings {
        /// The chart's values, as JSON.
        pub values: Text,
    }

    pub struct MutatingWebhooks {
        pub webhooks: Vec<Webhook>,
    }

    pub struct ValidatingWebhooks {
        pub webhooks: Vec<Webhook>,
    }

    pub struct Webhook {
        pub name: Text,
        pub client_config: WebhookAddress,
        pub namespace_selector: LabelSelector,
        pub object_selector: LabelSelector,
    }

    pub struct WebhookAddress {
        pub url: Option<Text>,
        pub service: Option<WebhookService>,
    }

    pub struct WebhookService {
        pub namespace: Text,
        pub name: Text,
    }
}

impl PodDetails {
    pub const PROXY: &str = "istio-proxy";

    /// The proxy's container, which may be an init container.
    pub fn proxy(&self) -> Option<&ContainerDetails> {
        self.containers.iter().chain(&self.init_containers).find(|container| container.name == Self::PROXY)
    }
}
