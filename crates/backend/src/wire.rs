//! Small values that recur throughout Envoy's messages.

use std::{collections::BTreeMap, time::Duration};

use lateen_model::{Address, Fraction, Origin, TextMatch};
use lateen_proto_envoy::envoy::{
    config::core::v3 as core,
    r#type::{
        matcher::v3::{RegexMatcher, StringMatcher, string_matcher::MatchPattern},
        v3::{FractionalPercent, Percent, fractional_percent::DenominatorType},
    },
};
use lateen_xds::{Chunk, ResourceType};
use prost::{Message, Name};
use prost_types::{Any, Struct, Value, value::Kind};

pub(crate) fn any<M: Name>(message: &M) -> Any {
    Any { type_url: M::type_url(), value: message.encode_to_vec() }
}

pub(crate) fn extension<M: Name>(name: &str, config: &M) -> core::TypedExtensionConfig {
    core::TypedExtensionConfig { name: name.into(), typed_config: Some(any(config)) }
}

/// The resources that a chunk refers to.
#[derive(Default)]
pub(crate) struct Needs(Vec<(ResourceType, String)>);

impl Needs {
    pub(crate) fn add(&mut self, kind: ResourceType, name: impl ToString) -> String {
        let name = name.to_string();
        self.0.push((kind, name.clone()));
        name
    }

    /// Some fields of a resource. Protobuf messages that are put end to end merge, so chunks simply concatenate.
    pub(crate) fn chunk(self, fields: &impl Message) -> Chunk {
        Chunk::new(fields.encode_to_vec(), self.0.iter().map(|(kind, name)| (*kind, name.as_str())))
    }
}

pub(crate) fn duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

pub(crate) fn text(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn texts(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

pub(crate) fn percent(value: f64) -> Option<Percent> {
    Some(Percent { value })
}

pub(crate) fn fraction(share: Fraction) -> Option<FractionalPercent> {
    Some(FractionalPercent { numerator: share.per_million(), denominator: DenominatorType::Million.into() })
}

pub(crate) fn socket_address(host: impl ToString, port: u16) -> core::SocketAddress {
    let port_specifier = Some(core::socket_address::PortSpecifier::PortValue(port.into()));
    core::SocketAddress { address: host.to_string(), port_specifier, ..Default::default() }
}

pub(crate) fn address(address: &Address, port: u16) -> Option<core::Address> {
    let address = match address {
        Address::Unix(path) => core::address::Address::Pipe(core::Pipe { path: path.to_string(), mode: 0 }),
        host => core::address::Address::SocketAddress(socket_address(host, port)),
    };
    Some(core::Address { address: Some(address) })
}

pub(crate) fn cidr(block: &ipnet::IpNet) -> core::CidrRange {
    core::CidrRange { address_prefix: block.addr().to_string(), prefix_len: Some(block.prefix_len().into()) }
}

pub(crate) fn regex(pattern: &str) -> RegexMatcher {
    RegexMatcher { regex: pattern.into(), ..Default::default() }
}

pub(crate) fn pattern(pattern: MatchPattern) -> StringMatcher {
    StringMatcher { match_pattern: Some(pattern), ignore_case: false }
}

pub(crate) fn string_matcher(value: &TextMatch) -> StringMatcher {
    pattern(match value {
        TextMatch::Exact(text) => MatchPattern::Exact(text.to_string()),
        TextMatch::Prefix(text) => MatchPattern::Prefix(text.to_string()),
        TextMatch::Regex(text) => MatchPattern::SafeRegex(regex(text)),
    })
}

pub(crate) fn inline(bytes: &[u8]) -> Option<core::DataSource> {
    let specifier = Some(core::data_source::Specifier::InlineBytes(bytes.to_vec().into()));
    Some(core::DataSource { specifier, ..Default::default() })
}

/// The stream that this configuration came on. Without a `timeout`, Envoy waits 15 s for what it names.
pub(crate) fn ads(timeout: Option<Duration>) -> Option<core::ConfigSource> {
    Some(core::ConfigSource {
        config_source_specifier: Some(core::config_source::ConfigSourceSpecifier::Ads(Default::default())),
        initial_fetch_timeout: timeout.and_then(duration),
        resource_api_version: core::ApiVersion::V3.into(),
        ..Default::default()
    })
}

/// To Envoy, a timeout of zero is none.
pub(crate) const FOREVER: Duration = Duration::ZERO;

pub(crate) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Struct {
    Struct { fields: fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect() }
}

/// Anything but an object gives an empty one.
pub(crate) fn json_object(json: serde_json::Value) -> Struct {
    fn value(json: serde_json::Value) -> Value {
        match json {
            serde_json::Value::Object(_) => Kind::StructValue(json_object(json)).into(),
            serde_json::Value::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
            serde_json::Value::String(text) => text.into(),
            serde_json::Value::Number(number) => number.as_f64().unwrap_or_default().into(),
            serde_json::Value::Bool(flag) => flag.into(),
            serde_json::Value::Null => Kind::NullValue(0).into(),
        }
    }
    let serde_json::Value::Object(fields) = json else { return Struct::default() };
    Struct { fields: fields.into_iter().map(|(name, field)| (name, value(field))).collect() }
}

pub(crate) fn metadata(namespace: &str, fields: Struct) -> Option<core::Metadata> {
    (!fields.fields.is_empty()).then(|| core::Metadata {
        filter_metadata: BTreeMap::from([(namespace.to_owned(), fields)]),
        ..Default::default()
    })
}

/// The path by which Istio's tools find the resource behind a piece of configuration.
pub(crate) fn config_path(origin: &Origin) -> Option<(&'static str, Value)> {
    let (group, kind) = match origin.kind() {
        "VirtualService" => ("networking.istio.io", "virtual-service"),
        "DestinationRule" => ("networking.istio.io", "destination-rule"),
        "HTTPRoute" => ("gateway.networking.k8s.io", "http-route"),
        "GRPCRoute" => ("gateway.networking.k8s.io", "grpc-route"),
        _ => return None,
    };
    Some(("config", format!("/apis/{group}/v1/namespaces/{}/{kind}/{}", origin.namespace(), origin.name()).into()))
}

pub(crate) fn origin_metadata(origin: Option<&Origin>) -> Option<core::Metadata> {
    metadata("istio", fields(origin.and_then(config_path)))
}
