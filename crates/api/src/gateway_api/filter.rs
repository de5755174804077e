use super::{BackendObjectRef, LocalObjectRef};
use crate::Text;

records! {
    /// A filter of an HTTPRoute or GRPCRoute. Exactly the field that its type names is set.
    pub struct Filter {
        pub filter_type as "type": FilterType => required,
        pub request_header_modifier: Option<HeaderModifier>,
        pub response_header_modifier: Option<HeaderModifier>,
        pub request_mirror: Option<RequestMirror>,
        pub request_redirect: Option<RequestRedirect>,
        pub url_rewrite: Option<UrlRewrite>,
        pub cors: Option<Cors>,
        pub extension_ref: Option<LocalObjectRef>,
    }

    /// Values are in Envoy's format language, as in a VirtualService.
    pub struct HeaderModifier {
        pub set: Vec<Header>,
        pub add: Vec<Header>,
        pub remove: Vec<Text>,
    }

    pub struct Header {
        pub name: Text => required,
        pub value: Text => required,
    }

    pub struct RequestMirror {
        pub backend_ref: BackendObjectRef => required,
        pub percent: Option<u32>,
        pub fraction: Option<Fraction>,
    }

    pub struct Fraction {
        pub numerator: u32 => required,
        pub denominator: u32 = 100,
    }

    pub struct RequestRedirect {
        pub scheme: Option<Scheme>,
        pub hostname: Option<Text>,
        pub path: Option<PathModifier>,
        pub port: Option<u16>,
        pub status_code: u16 = 302,
    }

    pub struct UrlRewrite {
        pub hostname: Option<Text>,
        pub path: Option<PathModifier>,
    }

    pub struct PathModifier {
        pub modifier_type as "type": PathModifierType => required,
        pub replace_full_path: Option<Text>,
        pub replace_prefix_match: Option<Text>,
    }

    pub struct Cors {
        pub allow_origins: Vec<Text>,
        pub allow_credentials: bool,
        pub allow_methods: Vec<Text>,
        pub allow_headers: Vec<Text>,
        pub expose_headers: Vec<Text>,
        /// In seconds.
        pub max_age: u32 = 5,
    }
}

enums! {
    pub enum FilterType {
        RequestHeaderModifier = "RequestHeaderModifier",
        ResponseHeaderModifier = "ResponseHeaderModifier",
        RequestMirror = "RequestMirror",
        RequestRedirect = "RequestRedirect",
        UrlRewrite = "URLRewrite",
        Cors = "CORS",
        ExtensionRef = "ExtensionRef",
    }
    pub enum Scheme { Http = "http", Https = "https" }
    pub enum PathModifierType { ReplaceFullPath = "ReplaceFullPath", ReplacePrefixMatch = "ReplacePrefixMatch" }
}
