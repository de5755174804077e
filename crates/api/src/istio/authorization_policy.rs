use super::MatchLabels;
use crate::Text;

records! {
    pub struct AuthorizationPolicy {
        pub selector: Option<MatchLabels>,
        pub target_ref: Option<TargetRef>,
        pub target_refs: Vec<TargetRef>,
        pub rules: Vec<AccessRule>,
        pub action: AccessAction,
        pub provider: Option<Provider>,
    }

    pub struct TargetRef {
        pub group: Text,
        pub kind: Text => required,
        pub name: Text => required,
        pub namespace: Text,
    }

    pub struct Provider {
        pub name: Text,
    }

    pub struct AccessRule {
        pub from: Vec<RuleFrom> => non_empty,
        pub to: Vec<RuleTo> => non_empty,
        pub when: Vec<Condition>,
    }

    pub struct RuleFrom {
        pub source: Source => required,
    }

    pub struct RuleTo {
        pub operation: Operation => required,
    }

    pub struct Source {
        pub principals: Vec<Text>,
        pub not_principals: Vec<Text>,
        pub request_principals: Vec<Text>,
        pub not_request_principals: Vec<Text>,
        pub namespaces: Vec<Text>,
        pub not_namespaces: Vec<Text>,
        pub service_accounts: Vec<Text>,
        pub not_service_accounts: Vec<Text>,
        pub ip_blocks: Vec<Text>,
        pub not_ip_blocks: Vec<Text>,
        pub remote_ip_blocks: Vec<Text>,
        pub not_remote_ip_blocks: Vec<Text>,
        pub trust_domains: Vec<Text>,
        pub not_trust_domains: Vec<Text>,
    }

    pub struct Operation {
        pub hosts: Vec<Text>,
        pub not_hosts: Vec<Text>,
        pub ports: Vec<Text>,
        pub not_ports: Vec<Text>,
        pub methods: Vec<Text>,
        pub not_methods: Vec<Text>,
        pub paths: Vec<Text>,
        pub not_paths: Vec<Text>,
    }

    pub struct Condition {
        pub key: Text => required,
        pub values: Vec<Text>,
        pub not_values: Vec<Text>,
    }
}

enums! {
    pub enum AccessAction { Allow = "ALLOW", Deny = "DENY", Audit = "AUDIT", Custom = "CUSTOM" }
}

/// Something about a request that a rule can test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Attribute {
    Principal,
    Namespace,
    ServiceAccount,
    TrustDomain,
    SourceIp,
    RemoteIp,
    RequestPrincipal,
    /// A token's claim, by the names of the claims that it is nested in and its own.
    Claim(Vec<Text>),
    Host,
    Method,
    Path,
    Header(Text),
    DestinationIp,
    DestinationPort,
    ServerName,
    /// What one of Envoy's filters has noted under a key.
    FilterMetadata {
        filter: Text,
        key: Text,
    },
}

/// A pair of fields: the attribute must match one of `values`, if there are any, and none of `not_values`.
#[derive(Debug)]
pub struct Constraint<'a> {
    pub attribute: Attribute,
    pub values: (&'static str, &'a [Text]),
    pub not_values: (&'static str, &'a [Text]),
}

impl Attribute {
    pub(crate) const KEYS: [&str; 14] = [
        "connection.sni",
        "destination.ip",
        "destination.port",
        "remote.ip",
        "request.auth.audiences",
        "request.auth.claims[NAME]",
        "request.auth.presenter",
        "request.auth.principal",
        "request.headers[NAME]",
        "source.ip",
        "source.namespace",
        "source.principal",
        "source.serviceAccount",
        "source.trustDomain",
    ];

    /// Reads the `key` of a condition.
    pub fn parse(key: &str) -> Option<Self> {
        let Some((name, inner)) = key.split_once('[') else {
            return Some(match key {
                "source.principal" => Self::Principal,
                "source.namespace" => Self::Namespace,
                "source.serviceAccount" => Self::ServiceAccount,
                "source.trustDomain" => Self::TrustDomain,
                "source.ip" => Self::SourceIp,
                "remote.ip" => Self::RemoteIp,
                "request.auth.principal" => Self::RequestPrincipal,
                "request.auth.audiences" => Self::Claim(vec!["aud".into()]),
                "request.auth.presenter" => Self::Claim(vec!["azp".into()]),
                "destination.ip" => Self::DestinationIp,
                "destination.port" => Self::DestinationPort,
                "connection.sni" => Self::ServerName,
                _ => return None,
            });
        };
        let inner = inner.strip_suffix(']').filter(|inner| !inner.is_empty())?;
        match (name, name.strip_prefix("experimental.")) {
            ("request.headers", _) if crate::check::http::is_authority(inner) => Some(Self::Host),
            ("request.headers", _) if inner == ":method" => Some(Self::Method),
            ("request.headers", _) => Some(Self::Header(inner.to_ascii_lowercase().into())),
            ("request.auth.claims", _) => claim_path(inner.split("][")).map(Self::Claim),
            (_, Some(filter)) if filter.starts_with("envoy.filters.") => {
                Some(Self::FilterMetadata { filter: filter.into(), key: inner.into() })
            }
            _ => None,
        }
    }

    /// It is known only from the caller's certificate.
    pub fn is_identity(&self) -> bool {
        matches!(self, Self::Principal | Self::Namespace | Self::ServiceAccount | Self::TrustDomain)
    }

    pub fn is_from_token(&self) -> bool {
        matches!(self, Self::RequestPrincipal | Self::Claim(_))
    }

    pub fn needs_http(&self) -> bool {
        self.is_from_token() || matches!(self, Self::Host | Self::Method | Self::Path | Self::Header(_))
    }
}

fn claim_path<'a>(names: impl Iterator<Item = &'a str>) -> Option<Vec<Text>> {
    names.map(|name| (!name.is_empty()).then(|| name.into())).collect()
}

/// The claim that a route's header `@request.auth.claims.a.b` or `@request.auth.claims[a][b]` stands for.
pub fn routed_claim(header: &str) -> Option<Vec<Text>> {
    let (start, rest) = header.split_at_checked("@request.auth.claims".len())?;
    match (rest.strip_prefix('.'), rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))) {
        _ if !start.eq_ignore_ascii_case("@request.auth.claims") => None,
        (Some(dotted), _) => claim_path(dotted.split('.')),
        (_, bracketed) => claim_path(bracketed?.split("][")),
    }
}

macro_rules! constraints {
    ($($attribute:ident: $name:literal $values:expr, $not_name:literal $not_values:expr;)*) => {
        [$(Constraint { attribute: Attribute::$attribute, values: ($name, &$values), not_values: ($not_name, &$not_values) },)*]
    };
}

impl Source {
    pub fn constraints(&self) -> [Constraint<'_>; 7] {
        constraints! {
            Principal: "principals" self.principals, "notPrincipals" self.not_principals;
            RequestPrincipal: "requestPrincipals" self.request_principals, "notRequestPrincipals" self.not_request_principals;
            Namespace: "namespaces" self.namespaces, "notNamespaces" self.not_namespaces;
            ServiceAccount: "serviceAccounts" self.service_accounts, "notServiceAccounts" self.not_service_accounts;
            TrustDomain: "trustDomains" self.trust_domains, "notTrustDomains" self.not_trust_domains;
            SourceIp: "ipBlocks" self.ip_blocks, "notIpBlocks" self.not_ip_blocks;
            RemoteIp: "remoteIpBlocks" self.remote_ip_blocks, "notRemoteIpBlocks" self.not_remote_ip_blocks;
        }
    }
}

impl Operation {
    pub fn constraints(&self) -> [Constraint<'_>; 4] {
        constraints! {
            Host: "hosts" self.hosts, "notHosts" self.not_hosts;
            Method: "methods" self.methods, "notMethods" self.not_methods;
            Path: "paths" self.paths, "notPaths" self.not_paths;
            DestinationPort: "ports" self.ports, "notPorts" self.not_ports;
        }
    }
}

impl Condition {
    /// `None` if the key is unknown.
    pub fn constraint(&self) -> Option<Constraint<'_>> {
        let (values, not_values) = (("values", &self.values[..]), ("notValues", &self.not_values[..]));
        Some(Constraint { attribute: Attribute::parse(&self.key)?, values, not_values })
    }
}

impl Constraint<'_> {
    pub fn is_set(&self) -> bool {
        !self.values.1.is_empty() || !self.not_values.1.is_empty()
    }
}

impl AccessRule {
    /// Everything that it tests.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute> {
        let sources = self.from.iter().flat_map(|from| from.source.constraints());
        let operations = self.to.iter().flat_map(|to| to.operation.constraints());
        let all = sources.chain(operations).chain(self.when.iter().filter_map(Condition::constraint));
        all.filter(Constraint::is_set).map(|constraint| constraint.attribute)
    }
}
