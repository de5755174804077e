//! Envoy's dump has protobuf's own field names, and scripts written for istioctl expect them in camel case.

use serde_json::Value;

/// Fields whose keys are somebody's data.
const VERBATIM: [&str; 7] =
    ["filter_metadata", "json_format", "static_layer", "value", "policies", "providers", "requirement_map"];

pub(super) fn camel_case(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(camel_case).collect(),
        Value::Object(fields) => {
            let is_node = fields.contains_key("id");
            let field = |(key, value): (String, Value)| {
                let value = match (key.as_str(), value) {
                    ("metadata", value) if is_node => value,
                    ("policies" | "providers" | "requirement_map", Value::Object(map)) => {
                        map.into_iter().map(|(key, value)| (key, camel_case(value))).collect()
                    }
                    (key, value) if VERBATIM.contains(&key) => value,
                    (_, value) => camel_case(value),
                };
                (name(key), value)
            };
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

fn name(key: String) -> String {
    if !key.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_') {
        return key;
    }
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |name, (start, rest)| name + &start.to_uppercase() + rest)
}
