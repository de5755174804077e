use super::{GROUP, LocalObjectRef, ObjectRef, SecretRef};
use crate::kube::LabelSelector;
use crate::{Labels, Text};

records! {
    pub struct GatewayClass {
        pub controller_name: Text => required,
        pub description: Text,
        pub parameters_ref: Option<ObjectRef>,
    }

    pub struct Gateway {
        pub gateway_class_name: Text => required,
        pub listeners: Vec<Listener> => required,
        pub addresses: Vec<Address>,
        pub infrastructure: Option<Infrastructure>,
        pub allowed_listeners: AllowedListeners,
        pub tls: Option<GatewayTls>,
    }

    pub struct Listener {
        pub name: Text => required,
        pub hostname: Option<Text>,
        pub port: u16 => required,
        pub protocol: Text => required,
        pub tls: Option<ListenerTls>,
        pub allowed_routes: AllowedRoutes,
    }

    pub struct ListenerTls {
        pub mode: TlsMode,
        pub certificate_refs: Vec<SecretRef>,
        pub options: Labels,
    }

    pub struct AllowedRoutes {
        pub namespaces: RouteNamespaces,
        pub kinds: Vec<RouteKind>,
    }

    pub struct RouteNamespaces {
        pub from: FromNamespaces,
        pub selector: Option<LabelSelector>,
    }

    pub struct RouteKind {
        pub group: Text = GROUP.into(),
        pub kind: Text => required,
    }

    pub struct AllowedListeners {
        pub namespaces: ListenerNamespaces,
    }

    pub struct ListenerNamespaces {
        pub from: ListenersFrom,
        pub selector: Option<LabelSelector>,
    }

    pub struct Address {
        pub address_type as "type": Text = "IPAddress".into(),
        pub value: Text,
    }

    pub struct Infrastructure {
        pub labels: Labels,
        pub annotations: Labels,
        pub parameters_ref: Option<LocalObjectRef>,
    }

    pub struct GatewayTls {
        pub backend: Option<BackendTls>,
        pub frontend: Option<FrontendTls>,
    }

    pub struct BackendTls {
        pub client_certificate_ref: Option<SecretRef>,
    }

    pub struct FrontendTls {
        pub default: FrontendTlsConfig => required,
        pub per_port: Vec<PortTls>,
    }

    pub struct PortTls {
        pub port: u16 => required,
        pub tls: FrontendTlsConfig => required,
    }

    pub struct FrontendTlsConfig {
        pub validation: Option<FrontendValidation>,
    }

    pub struct FrontendValidation {
        pub ca_certificate_refs: Vec<ObjectRef> => required,
        pub mode: ValidationMode,
    }
}

enums! {
    pub enum TlsMode { Terminate = "Terminate", Passthrough = "Passthrough" }
    pub enum FromNamespaces { Same = "Same", All = "All", Selector = "Selector" }
    pub enum ListenersFrom { None = "None", Same = "Same", All = "All", Selector = "Selector" }
    pub enum ValidationMode { AllowValidOnly = "AllowValidOnly", AllowInsecureFallback = "AllowInsecureFallback" }
}
