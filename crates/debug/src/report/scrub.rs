//! What must not leave with a report. A kind is left out unless it is known to be harmless.

use std::sync::LazyLock;

use lateen_api::Kind;
use lateen_console::debug::{REDACTED, redact};
use regex::Regex;
use serde_json::Value;

/// A private key, even a cut one; a JSON Web Token; an `Authorization` value; a URL's password; a query's credential.
static IN_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr])*",
        r"eyJ[A-Za-z0-9_-]{5,}\.[A-Za-z0-9_-]{5,}\.[A-Za-z0-9_-]*",
        r"(?<a>(?i:bearer|basic) +)[A-Za-z0-9._~+/=-]{8,}",
        r#"(?<b>://[^\s/:@"]+:)[^\s/@"]+(?<end>@)"#,
        r#"(?<c>[?&][A-Za-z_-]*(?i:token|key|secret|password|signature)=)[^\s&"'\\]+"#,
        r#"(?<d>'(?i:[a-z-]*(?:authorization|cookie|token|api-key))', ')[^']+"#,
    ];
    Regex::new(&patterns.join("|")).ok()
});

const SENSITIVE: [&str; 8] = ["authorization", "cookie", "token", "password", "secret", "apikey", "credential", "jwks"];
/// A name that ends so says where a secret is, and not what.
const REFERENCES: [&str; 6] = ["name", "names", "uri", "path", "policy", "type"];
/// Beside a header's or variable's name, and within a match.
const VALUES: [&str; 9] =
    ["value", "values", "notValues", "exact", "prefix", "regex", "string_match", "exact_match", "raw_value"];
const OUR_CONTAINERS: [&str; 4] = ["istio-proxy", "istio-init", "istio-validation", "discovery"];

pub(super) fn text(text: &str) -> String {
    let replacement = format!("${{a}}${{b}}${{c}}${{d}}{REDACTED}${{end}}");
    IN_TEXT.as_ref().map_or(REDACTED.into(), |secrets| secrets.replace_all(text, replacement).into())
}

/// `None` for one that has no place in a report.
pub(super) fn resource(mut object: Value, control_namespace: &str) -> Option<Value> {
    let (kind, metadata) = (object["kind"].as_str()?, &object["metadata"]);
    let is_settings = metadata["namespace"] == control_namespace && object["data"]["mesh"].is_string();
    let is_wanted = match kind {
        "Secret" => false,
        "ConfigMap" => is_settings,
        "Deployment" | "StatefulSet" | "DaemonSet" => true,
        kind => Kind::ALL.iter().any(|known| known.name() == kind),
    };
    if !is_wanted {
        return None;
    }
    if is_settings {
        object["data"] = serde_json::json!({"mesh": object["data"]["mesh"]});
    }
    object.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
    document(&mut object);
    Some(object)
}

/// For a resource or a dump.
pub(super) fn document(value: &mut Value) {
    redact(value);
    walk(value);
}

fn is_sensitive(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    SENSITIVE.iter().any(|word| name.contains(word)) && !REFERENCES.iter().any(|end| name.ends_with(end))
}

fn walk(value: &mut Value) {
    match value {
        Value::String(it) => *it = text(it),
        Value::Array(items) => match &mut items[..] {
            // A header, in the native proxy's dump.
            [Value::String(name), value] if is_sensitive(name) => *value = REDACTED.into(),
            items => items.iter_mut().for_each(walk),
        },
        Value::Object(fields) => {
            let named = |key| fields.get(key).and_then(Value::as_str);
            let names_secret = ["name", "key"].into_iter().filter_map(named).any(is_sensitive);
            let is_application =
                named("image").is_some() && !named("name").is_some_and(|it| OUR_CONTAINERS.contains(&it));
            for (key, value) in fields {
                match key.as_str() {
                    key if names_secret && VALUES.contains(&key) => blank(value),
                    "args" | "command" | "lifecycle" if is_application => *value = REDACTED.into(),
                    "env" if is_application => {
                        let variables = value.as_array_mut().into_iter().flatten();
                        variables.filter_map(|it| it.get_mut("value")).for_each(|it| *it = REDACTED.into());
                    }
                    // An EnvoyFilter may spell Envoy's fields in this way.
                    "privateKey" | "inlineBytes" | "exec" => *value = REDACTED.into(),
                    key if is_sensitive(key)
                        && (value.is_string() || VALUES.iter().any(|it| value.get(it).is_some())) =>
                    {
                        *value = REDACTED.into();
                    }
                    _ => embedded(value),
                }
            }
        }
        _ => {}
    }
}

/// It keeps its shape, so that a dump can still be read.
fn blank(value: &mut Value) {
    match value {
        // The native proxy's words for a test of no particular value.
        Value::String(word) if word == "Present" || word == "Any" => {}
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Object(fields) => fields.values_mut().for_each(blank),
        Value::Bool(_) | Value::Null => {}
        _ => *value = REDACTED.into(),
    }
}

/// Settings often are YAML or JSON within a string. It is rewritten only if something in it has to go.
fn embedded(value: &mut Value) {
    let inner = value.as_str().filter(|it| it.contains(": ") || it.contains("\":"));
    let Some(inner @ Value::Object(_)) = inner.and_then(|it| serde_saphyr::from_str(it).ok()) else {
        return walk(value);
    };
    let mut scrubbed = inner.clone();
    document(&mut scrubbed);
    if scrubbed == inner { walk(value) } else { *value = scrubbed.to_string().into() }
}
