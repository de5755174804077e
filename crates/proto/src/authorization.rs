//! The policies of Istio's workload API, which a node proxy holds connections to. Declared from their field numbers.

use prost::{Enumeration, Message, Oneof};

/// Each is named `NAMESPACE/NAME`.
pub const TYPE_URL: &str = "type.googleapis.com/istio.security.Authorization";

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Authorization {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(enumeration = "Scope", tag = "3")]
    pub scope: i32,
    #[prost(enumeration = "Action", tag = "4")]
    pub action: i32,
    /// Any one.
    #[prost(message, repeated, tag = "5")]
    pub rules: Vec<Rule>,
    #[prost(bool, tag = "6")]
    pub dry_run: bool,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Rule {
    /// All of them.
    #[prost(message, repeated, tag = "1")]
    pub clauses: Vec<Clause>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Clause {
    /// Any one. A clause without any holds.
    #[prost(message, repeated, tag = "2")]
    pub matches: Vec<Match>,
}

/// Every list that has items must hold. With none at all, it does not match.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Match {
    #[prost(message, repeated, tag = "1")]
    pub namespaces: Vec<StringMatch>,
    #[prost(message, repeated, tag = "2")]
    pub not_namespaces: Vec<StringMatch>,
    #[prost(message, repeated, tag = "3")]
    pub principals: Vec<StringMatch>,
    #[prost(message, repeated, tag = "4")]
    pub not_principals: Vec<StringMatch>,
    #[prost(message, repeated, tag = "5")]
    pub source_ips: Vec<Block>,
    #[prost(message, repeated, tag = "6")]
    pub not_source_ips: Vec<Block>,
    #[prost(message, repeated, tag = "7")]
    pub destination_ips: Vec<Block>,
    #[prost(message, repeated, tag = "8")]
    pub not_destination_ips: Vec<Block>,
    #[prost(uint32, repeated, tag = "9")]
    pub destination_ports: Vec<u32>,
    #[prost(uint32, repeated, tag = "10")]
    pub not_destination_ports: Vec<u32>,
    #[prost(message, repeated, tag = "11")]
    pub service_accounts: Vec<Account>,
    #[prost(message, repeated, tag = "12")]
    pub not_service_accounts: Vec<Account>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Block {
    #[prost(bytes = "vec", tag = "1")]
    pub address: Vec<u8>,
    #[prost(uint32, tag = "2")]
    pub length: u32,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Account {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct StringMatch {
    #[prost(oneof = "Test", tags = "1, 2, 3, 4")]
    pub test: Option<Test>,
}

#[derive(Clone, PartialEq, Eq, Oneof)]
pub enum Test {
    #[prost(string, tag = "1")]
    Exact(String),
    #[prost(string, tag = "2")]
    Prefix(String),
    #[prost(string, tag = "3")]
    Suffix(String),
    #[prost(message, tag = "4")]
    Presence(()),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
#[repr(i32)]
pub enum Scope {
    Global = 0,
    Namespace = 1,
    WorkloadSelector = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
#[repr(i32)]
pub enum Action {
    Allow = 0,
    Deny = 1,
}
