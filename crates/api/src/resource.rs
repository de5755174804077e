//! Every kind of resource, as one type.

use std::fmt;
use std::sync::Arc;

use crate::{Meta, Object, Problem, Text, gateway_api, istio, kube, mesh};

macro_rules! kinds {
    ($($variant:ident($spec:ty) = $name:literal,)* ; $($others:tt)*) => {
        impl Kind {
            /// Those that a control plane reads.
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];
        }

        kinds! { $($variant($spec) = $name,)* $($others)* }
    };
    ($($variant:ident($spec:ty) = $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            /// The `kind` of a manifest. Two kinds are named `Gateway`, and three `ConfigMap`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$variant => $name,)*
                }
            }
        }

        #[derive(Debug, Clone, PartialEq)]
        pub enum Resource {
            $($variant(Arc<Object<$spec>>),)*
        }

        impl Resource {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Resource::$variant(_) => Kind::$variant,)*
                }
            }

            pub fn meta(&self) -> &Meta {
                match self {
                    $(Resource::$variant(object) => &object.meta,)*
                }
            }

            /// This copies the object if it is shared.
            pub fn meta_mut(&mut self) -> &mut Meta {
                match self {
                    $(Resource::$variant(object) => &mut Arc::make_mut(object).meta,)*
                }
            }

            pub fn problems(&self) -> &[Problem] {
                match self {
                    $(Resource::$variant(object) => &object.problems,)*
                }
            }
        }

        $(impl From<Object<$spec>> for Resource {
            fn from(object: Object<$spec>) -> Self {
                Resource::$variant(Arc::new(object))
            }
        })*
    };
}

kinds! {
    MeshConfig(mesh::MeshConfig) = "ConfigMap",
    VirtualService(istio::VirtualService) = "VirtualService",
    DestinationRule(istio::DestinationRule) = "DestinationRule",
    Gateway(istio::Gateway) = "Gateway",
    ServiceEntry(istio::ServiceEntry) = "ServiceEntry",
    WorkloadEntry(istio::WorkloadEntry) = "WorkloadEntry",
    Sidecar(istio::Sidecar) = "Sidecar",
    PeerAuthentication(istio::PeerAuthentication) = "PeerAuthentication",
    RequestAuthentication(istio::RequestAuthentication) = "RequestAuthentication",
    AuthorizationPolicy(istio::AuthorizationPolicy) = "AuthorizationPolicy",
    ProxyConfig(istio::ProxyConfig) = "ProxyConfig",
    EnvoyFilter(istio::EnvoyFilter) = "EnvoyFilter",
    WorkloadGroup(istio::WorkloadGroup) = "WorkloadGroup",
    Telemetry(istio::Telemetry) = "Telemetry",
    WasmPlugin(istio::WasmPlugin) = "WasmPlugin",
    TrafficExtension(istio::TrafficExtension) = "TrafficExtension",
    GatewayClass(gateway_api::GatewayClass) = "GatewayClass",
    KubeGateway(gateway_api::Gateway) = "Gateway",
    HttpRoute(gateway_api::HttpRoute) = "HTTPRoute",
    GrpcRoute(gateway_api::GrpcRoute) = "GRPCRoute",
    ReferenceGrant(gateway_api::ReferenceGrant) = "ReferenceGrant",
    Service(kube::Service) = "Service",
    Pod(kube::Pod) = "Pod",
    EndpointSlice(kube::EndpointSlice) = "EndpointSlice",
    Node(kube::Node) = "Node",
    Namespace(kube::Namespace) = "Namespace",
    Secret(kube::Secret) = "Secret",
    ConfigMap(kube::ConfigMap) = "ConfigMap",
    ;
    // Only in `Scope::Cluster`.
    Workload(kube::Workload) = "workload",
    ProxyDefaults(mesh::ProxyDefaults) = "defaultConfig",
    // Only in a survey, which has workloads too.
    MutatingWebhooks(kube::MutatingWebhooks) = "MutatingWebhookConfiguration",
    ValidatingWebhooks(kube::ValidatingWebhooks) = "ValidatingWebhookConfiguration",
    CustomResourceDefinition(kube::CustomResourceDefinition) = "CustomResourceDefinition",
    Injector(kube::InjectorSettings) = "ConfigMap",
}

impl Kind {
    /// The API group; empty for Kubernetes' core group.
    pub fn group(self) -> &'static str {
        use Kind::*;
        match self {
            VirtualService | DestinationRule | Gateway | ServiceEntry | WorkloadEntry | Sidecar => {
                "networking.istio.io"
            }
            ProxyConfig | EnvoyFilter | WorkloadGroup => "networking.istio.io",
            PeerAuthentication | RequestAuthentication | AuthorizationPolicy => "security.istio.io",
            Telemetry => "telemetry.istio.io",
            WasmPlugin | TrafficExtension => "extensions.istio.io",
            GatewayClass | KubeGateway | HttpRoute | GrpcRoute | ReferenceGrant => gateway_api::GROUP,
            EndpointSlice => "discovery.k8s.io",
            Workload => "apps",
            MutatingWebhooks | ValidatingWebhooks => "admissionregistration.k8s.io",
            CustomResourceDefinition => "apiextensions.k8s.io",
            MeshConfig | ProxyDefaults | Service | Pod | Node | Namespace | Secret | ConfigMap | Injector => "",
        }
    }

    /// The served versions, preferred first. They all have the same schema.
    pub fn versions(self) -> &'static [&'static str] {
        use Kind::*;
        match self {
            VirtualService | DestinationRule | Gateway | ServiceEntry | WorkloadEntry | WorkloadGroup | Sidecar => {
                &["v1", "v1beta1", "v1alpha3"]
            }
            ProxyConfig => &["v1beta1"],
            EnvoyFilter => &["v1alpha3"],
            Telemetry => &["v1", "v1alpha1"],
            WasmPlugin | TrafficExtension => &["v1alpha1"],
            PeerAuthentication | RequestAuthentication | AuthorizationPolicy => &["v1", "v1beta1"],
            GatewayClass | KubeGateway | HttpRoute | ReferenceGrant => &["v1", "v1beta1"],
            GrpcRoute | EndpointSlice | MeshConfig | Service | Pod | Node | Namespace | Secret | ConfigMap => &["v1"],
            Workload | ProxyDefaults | MutatingWebhooks | ValidatingWebhooks | CustomResourceDefinition | Injector => {
                &["v1"]
            }
        }
    }

    /// As URLs, RBAC and CRDs name it.
    pub fn plural(self) -> String {
        let name = self.name().to_ascii_lowercase();
        match name.strip_suffix('y').filter(|stem| !stem.ends_with('a')) {
            Some(stem) => format!("{stem}ies"),
            None if name.ends_with('s') => format!("{name}es"),
            None => format!("{name}s"),
        }
    }

    pub fn is_istios(self) -> bool {
        self.group().ends_with(".istio.io")
    }

    /// It is read and validated, but changes nothing, and each resource has a warning that says so.
    pub fn is_inert(self) -> bool {
        use Kind::*;
        matches!(self, EnvoyFilter | WorkloadGroup | WasmPlugin | TrafficExtension)
    }

    pub fn is_namespaced(self) -> bool {
        use Kind::*;
        !matches!(
            self,
            GatewayClass | Node | Namespace | MutatingWebhooks | ValidatingWebhooks | CustomResourceDefinition
        )
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId {
    pub kind: Kind,
    /// Empty for kinds that belong to the whole cluster.
    pub namespace: Text,
    pub name: Text,
}

impl ResourceId {
    pub fn new(kind: Kind, meta: &Meta) -> Self {
        Self { kind, namespace: meta.namespace.clone(), name: meta.name.clone() }
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

impl Resource {
    pub fn id(&self) -> ResourceId {
        ResourceId::new(self.kind(), self.meta())
    }
}
