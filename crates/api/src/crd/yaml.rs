//! Writes a CRD so that it can be read: a plain field takes one line, and versions share one schema.

use serde_json::Value;

pub(super) fn document(crd: &Value) -> String {
    let mut writer = Writer::default();
    writer.block(crd, "", "");
    writer.text
}

#[derive(Default)]
struct Writer {
    text: String,
    has_schema: bool,
}

impl Writer {
    /// The first line starts with `lead`, and the others with `indent`.
    fn block(&mut self, value: &Value, lead: &str, indent: &str) {
        let deeper = format!("{indent}  ");
        for item in value.as_array().into_iter().flatten() {
            match line(item) {
                Some(line) => self.text += &format!("{indent}- {line}\n"),
                None => self.block(item, &format!("{indent}- "), &deeper),
            }
        }
        for (position, (key, value)) in value.as_object().into_iter().flatten().enumerate() {
            self.text += &format!("{}{key}:", if position == 0 { lead } else { indent });
            let is_schema = key == "openAPIV3Schema";
            if is_schema && std::mem::replace(&mut self.has_schema, true) {
                self.text += " *schema\n";
            } else if let Some(line) = line(value) {
                self.text += &format!(" {line}\n");
            } else {
                self.text += if is_schema { " &schema\n" } else { "\n" };
                self.block(value, &deeper, &deeper);
            }
        }
    }
}

/// The value in flow style, unless that would be hard to read.
fn line(value: &Value) -> Option<String> {
    let joined = |parts: Option<Vec<String>>| Some(parts?.join(", ")).filter(|text| text.len() <= 90);
    match value {
        Value::Array(items) => Some(format!("[{}]", joined(items.iter().map(line).collect())?)),
        Value::Object(map) if map.contains_key("properties") => None,
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| Some(format!("{key}: {}", line(value)?)));
            Some(format!("{{{}}}", joined(entries.collect())?))
        }
        Value::String(text) if is_plain(text) => Some(text.clone()),
        scalar => Some(scalar.to_string()),
    }
}

fn is_plain(text: &str) -> bool {
    let is_keyword = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"].contains(&&*text.to_lowercase());
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/".contains(c);
    text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.chars().all(is_allowed) && !is_keyword
}
