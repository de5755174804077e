//! Checks values against a chart's `values.schema.json`, of which it knows the keywords that the charts use.

use serde_json::Value;

use crate::tree::{self, below, suggestion, type_name};

pub(crate) struct Schema {
    root: Value,
}

impl Schema {
    pub(crate) fn new(root: Value) -> Self {
        Self { root }
    }

    /// Checks a value for the chart's `place`, and calls it by the path where the user `wrote` it. A whole number or
    /// a boolean becomes text where text is wanted, since `--set` has no quotes.
    pub(crate) fn conform(&self, place: &str, value: &mut Value, wrote: &str, faults: &mut Vec<String>) {
        let rules = tree::keys(place).fold(&self.root, |rules, key| &self.resolve(rules)["properties"][key]);
        self.check(rules, value, wrote, faults);
    }

    fn resolve<'a>(&'a self, rules: &'a Value) -> &'a Value {
        let target = rules["$ref"].as_str().and_then(|link| self.root.pointer(link.strip_prefix('#')?));
        target.map_or(rules, |rules| self.resolve(rules))
    }

    fn check(&self, rules: &Value, value: &mut Value, path: &str, faults: &mut Vec<String>) {
        let rules = self.resolve(rules);
        if rules["type"] == "string" && (value.is_boolean() || value.is_i64()) {
            *value = value.to_string().into();
        }
        if let Some(wanted) = unmet(rules, value) {
            let found = if value.is_array() || value.is_object() { type_name(value).into() } else { value.to_string() };
            return faults.push(format!("`{path}` must be {wanted}, not {found}"));
        }
        for key in list(&rules["required"]).filter_map(Value::as_str).filter(|key| value.get(key).is_none()) {
            faults.push(format!("`{}` is required", below(path, key)));
        }
        for (index, item) in value.as_array_mut().into_iter().flatten().enumerate() {
            self.check(&rules["items"], item, &format!("{path}[{index}]"), faults);
        }
        // A null removes a default.
        for (key, value) in value.as_object_mut().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let path = below(path, key);
            match rules["properties"].get(key).unwrap_or(&rules["additionalProperties"]) {
                Value::Bool(false) => {
                    let known = rules["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
                    faults.push(format!("`{path}` is not supported{}", suggestion(key, known)));
                }
                rules => self.check(rules, value, &path, faults),
            }
        }
    }
}

/// A keyword's values, whether it has one or a list.
fn list(keyword: &Value) -> impl Iterator<Item = &Value> {
    keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice).iter().filter(|value| !value.is_null())
}

/// What the value would have to be, if it is not.
fn unmet(rules: &Value, value: &Value) -> Option<String> {
    let types = list(&rules["type"]).map(|name| match name.as_str() {
        Some("string") if value.is_number() => ("text in quotes", false),
        Some("string") => ("text", value.is_string()),
        Some("boolean") => ("`true` or `false`", value.is_boolean()),
        Some("integer") => ("a whole number", value.is_i64()),
        Some("number") => ("a number", value.is_number()),
        Some("array") => ("a list", value.is_array()),
        _ => ("a map", value.is_object()),
    });
    let choices = list(&rules["enum"]).map(|choice| (choice.to_string(), choice == value));
    let alternatives: Vec<_> = types.map(|(name, fits)| (name.to_owned(), fits)).chain(choices).collect();
    if !alternatives.is_empty() && !alternatives.iter().any(|(_, fits)| *fits) {
        return Some(alternatives.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" or "));
    }
    if let (Some(min), Some(max), Some(number)) = (rules["minimum"].as_i64(), rules["maximum"].as_i64(), value.as_i64())
    {
        return (!(min..=max).contains(&number)).then(|| format!("from {min} to {max}"));
    }
    let fits = regex::Regex::new(rules["pattern"].as_str()?).ok()?.is_match(value.as_str()?);
    (!fits).then(|| rules["description"].as_str().unwrap_or_default().into())
}
