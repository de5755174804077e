//! Scalars and collections.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{Decode, Decoder, Dialect};
use crate::kube::Bytes;
use crate::time::parse_duration;
use crate::tree::{Node, Value};
use crate::{JsonMap, Segment, Severity, Text, Timestamp};

impl Decode for Text {
    shape!(Text);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        match &node.value {
            Value::String(text) => Some(text.clone()),
            _ => decoder.expected("a string", node),
        }
    }
}

impl Decode for bool {
    shape!(Bool);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        // kubectl reads YAML 1.1, which has more words for a boolean.
        match (&node.value, node.as_str()) {
            (Value::Bool(value), _) => Some(*value),
            (_, Some("yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON")) => Some(true),
            (_, Some("no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF")) => Some(false),
            _ => decoder.expected("`true` or `false`", node),
        }
    }
}

fn integer<T: TryFrom<i128>>(node: &Node, decoder: &mut Decoder, min: i128, max: i128) -> Option<T> {
    let number = match &node.value {
        Value::Integer(number) => Some(*number),
        Value::Float(number) if number.fract() == 0.0 => Some(*number as i128),
        Value::Float(number) => return decoder.fail(format!("{number} is not a whole number"), None),
        Value::String(text) if decoder.dialect.is_protobuf() => text.parse().ok(),
        _ => None,
    };
    let Some(number) = number else { return decoder.expected("a whole number", node) };
    let help = || match (number < 0, min) {
        (true, 0) => "it cannot be negative".into(),
        (true, _) => format!("it must be at least {min}"),
        (false, _) => format!("it can be at most {max}"),
    };
    T::try_from(number).ok().or_else(|| decoder.fail(format!("{number} is out of range"), Some(help())))
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Decode for $type {
            shape!(Integer { min: <$type>::MIN as i128, max: <$type>::MAX as i128 });

            fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
                integer(node, decoder, <$type>::MIN.into(), <$type>::MAX.into())
            }
        }
    )*};
}
integers!(u16, u32, u64, i32);

impl Decode for f64 {
    shape!(Number);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let number = match &node.value {
            Value::Integer(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::String(text) if decoder.dialect.is_protobuf() => text.parse().ok(),
            _ => None,
        };
        number.filter(|number| number.is_finite()).or_else(|| decoder.expected("a finite number", node))
    }
}

fn parsed<T>(node: &Node, decoder: &mut Decoder, what: &str, example: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    node.as_str().and_then(parse).or_else(|| {
        let message = match node.as_str() {
            Some(text) => format!("`{}` is not {what}", text.escape_debug()),
            None => format!("expected {what}, found {}", node.type_name()),
        };
        decoder.fail(message, Some(format!("write it like {example}")))
    })
}

impl Decode for Duration {
    shape!(Text);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        if node.as_str().is_some_and(|text| text.starts_with('-')) {
            return decoder.fail("a duration cannot be negative", None);
        }
        if decoder.dialect == Dialect::GatewayApi {
            return parsed(node, decoder, "a Gateway API duration", "`500ms` or `1m30s`, with no fraction", |text| {
                let numbers: Vec<_> = text.split(['h', 'm', 's']).filter(|number| !number.is_empty()).collect();
                let is_plain = |number: &&str| number.len() <= 5 && number.bytes().all(|byte| byte.is_ascii_digit());
                parse_duration(text).filter(|_| text != "0" && numbers.len() <= 4 && numbers.iter().all(is_plain))
            });
        }
        parsed(node, decoder, "a duration", "`500ms`, `2.5s` or `1h30m`", parse_duration)
    }
}

impl Decode for Timestamp {
    shape!(Text);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        parsed(node, decoder, "a time", "`2026-01-31T09:30:00Z`", Timestamp::parse)
    }
}

impl Decode for IpAddr {
    shape!(Text);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        parsed(node, decoder, "an IP address", "`10.0.0.1` or `fd00::1`", |text| text.parse().ok())
    }
}

impl Decode for Bytes {
    shape!(Text);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true);
        const BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG);
        let text = Text::decode(node, decoder)?.replace(['\r', '\n'], "");
        // The message leaves the value out, since it may be a key.
        BASE64.decode(text).ok().map(Bytes::from).or_else(|| decoder.fail("the value is not base64", None))
    }
}

impl<T: Decode> Decode for Option<T> {
    #[cfg(test)]
    const SHAPE: super::Shape = T::SHAPE;

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        T::decode(node, decoder).map(Some)
    }
}

impl<T: Decode + Default> Decode for Vec<T> {
    shape!(List(&T::SHAPE));

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let Value::List(items) = &node.value else { return decoder.expected("a list", node) };
        let item = |(index, item)| decoder.within(Segment::Index(index), |decoder| T::decode(item, decoder));
        Some(items.iter().enumerate().map(item).map(Option::unwrap_or_default).collect())
    }
}

/// An entry that cannot be read is left out; a null one has the default value.
fn map<K: Ord, T: Decode + Default>(
    node: &Node,
    decoder: &mut Decoder,
    read_key: fn(&Text, &mut Decoder) -> Option<K>,
) -> Option<BTreeMap<K, T>> {
    let Value::Map(entries) = &node.value else { return decoder.expected("a map", node) };
    let mut map = BTreeMap::new();
    for entry in entries.iter() {
        decoder.within(Segment::Key(entry.key.clone()), |decoder| {
            let key = read_key(&entry.key, decoder)?;
            let value = if entry.node.is_null() { T::default() } else { T::decode(&entry.node, decoder)? };
            if map.insert(key, value).is_some() {
                decoder.report(Severity::Warning, "this key is given twice; the last value counts".into(), None);
            }
            Some(())
        });
    }
    Some(map)
}

impl<T: Decode + Default> Decode for BTreeMap<Text, T> {
    shape!(Map(&T::SHAPE));

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        map(node, decoder, |key, _| Some(key.clone()))
    }
}

impl<T: Decode + Default> Decode for BTreeMap<u16, T> {
    shape!(Map(&T::SHAPE));

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        map(node, decoder, |key, decoder| {
            let port = key.parse().ok().filter(|port| *port != 0);
            port.or_else(|| decoder.fail("the key must be a port number, from 1 to 65535", None))
        })
    }
}

impl Decode for serde_json::Value {
    fn decode(node: &Node, _: &mut Decoder) -> Option<Self> {
        Some(to_json(node))
    }
}

impl Decode for JsonMap {
    shape!(AnyMap);

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        match to_json(node) {
            serde_json::Value::Object(map) => Some(map),
            _ => decoder.expected("a map", node),
        }
    }
}

fn to_json(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Integer(number) => i64::try_from(*number).map_or_else(|_| (*number as f64).into(), Into::into),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|entry| (entry.key.as_str(), to_json(&entry.node))).collect(),
    }
}
