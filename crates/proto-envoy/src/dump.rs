//! Encoded messages as JSON, for people and snapshots to read.

use std::sync::LazyLock;

use prost_reflect::{DescriptorError, DescriptorPool, DynamicMessage, SerializeOptions};

static POOL: LazyLock<Result<DescriptorPool, DescriptorError>> =
    LazyLock::new(|| DescriptorPool::decode(include_bytes!("generated/descriptors.binpb").as_slice()));

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the embedded descriptors are unreadable: {0}")]
    Descriptors(&'static DescriptorError),
    #[error("{0} is not a generated type")]
    UnknownType(String),
    #[error(transparent)]
    Decode(#[from] prost::DecodeError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// The message with every `Any` expanded, defaults left out, the proto's own field names and sorted keys.
pub fn to_json(type_url: &str, message: &[u8]) -> Result<serde_json::Value, Error> {
    let name = type_url.rsplit_once('/').map_or(type_url, |(_, name)| name);
    let pool = POOL.as_ref().map_err(Error::Descriptors)?;
    let descriptor = pool.get_message_by_name(name).ok_or_else(|| Error::UnknownType(name.into()))?;
    let options = SerializeOptions::new().use_proto_field_name(true);
    let message = DynamicMessage::decode(descriptor, message)?;
    let mut json = message.serialize_with_options(serde_json::value::Serializer, &options)?;
    json.sort_all_objects();
    Ok(json)
}

#[cfg(test)]
mod tests {
    use prost::{Message, Name};

    use crate::envoy::config::listener::v3::{Filter, filter::ConfigType};
    use crate::envoy::extensions::filters::network::tcp_proxy::v3::TcpProxy;

    #[test]
    fn expands_any_and_sorts_keys() {
        let proxy = TcpProxy { stat_prefix: "db".into(), ..Default::default() };
        let config = ConfigType::TypedConfig(prost_types::Any::from_msg(&proxy).unwrap());
        let filter = Filter { name: "tcp".into(), config_type: Some(config) };
        assert_eq!(
            super::to_json(&Filter::type_url(), &filter.encode_to_vec()).unwrap().to_string(),
            format!(r#"{{"name":"tcp","typed_config":{{"@type":"{}","stat_prefix":"db"}}}}"#, TcpProxy::type_url())
        );
    }
}
