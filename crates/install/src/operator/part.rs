//! A part of an IstioOperator, from which fields are taken until none should be left.

use serde_json::{Value, json};

use crate::chart::Schema;
use crate::tree::{self, below, suggestion, type_name};

/// Paths in the part, and in a chart's values.
pub(super) type Moves = &'static [(&'static str, &'static str)];

pub(super) struct Part {
    path: String,
    tree: Value,
}

impl Part {
    pub(super) fn new(path: &str, tree: Value) -> Self {
        Self { path: path.into(), tree }
    }

    pub(super) fn part(&mut self, path: &str) -> Self {
        Self { tree: tree::take(&mut self.tree, path).unwrap_or_default(), path: self.path_of(path) }
    }

    fn path_of(&self, path: &str) -> String {
        tree::keys(path).fold(self.path.clone(), |path, key| below(&path, key))
    }

    fn refuse(&self, wanted: &str, faults: &mut Vec<String>) {
        if !self.tree.is_null() {
            faults.push(format!("`{}` must be {wanted}, not {}", self.path, type_name(&self.tree)));
        }
    }

    pub(super) fn items(self, faults: &mut Vec<String>) -> Vec<Self> {
        let Value::Array(items) = self.tree else {
            self.refuse("a list", faults);
            return Vec::new();
        };
        let item = |(index, tree)| Self { path: format!("{}[{index}]", self.path), tree };
        items.into_iter().enumerate().map(item).collect()
    }

    pub(super) fn is_enabled(&mut self, default: bool, faults: &mut Vec<String>) -> bool {
        let switch = self.part("enabled");
        switch.tree.as_bool().unwrap_or_else(|| {
            switch.refuse("`true` or `false`", faults);
            default
        })
    }

    /// The name of a namespace, a gateway or an installation, unless it is absent or empty.
    pub(super) fn name(&mut self, path: &str, faults: &mut Vec<String>) -> Option<String> {
        let pattern = "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$";
        let rules = json!({"type": "string", "pattern": pattern, "description": "a name like `my-name`"});
        let name = self.part(path).checked("", &Schema::new(rules), faults)?;
        name.as_str().filter(|name| !name.is_empty()).map(String::from)
    }

    /// Drops a setting that only says what holds anyway.
    pub(super) fn discard(&mut self, path: &str, harmless: impl Into<Value>) {
        if tree::keys(path).fold(&self.tree, |tree, key| &tree[key]) == &harmless.into() {
            tree::take(&mut self.tree, path);
        }
    }

    /// The whole of it, if there is any and it fits that place in a chart's values.
    pub(super) fn checked(mut self, place: &str, schema: &Schema, faults: &mut Vec<String>) -> Option<Value> {
        let earlier = faults.len();
        if !self.tree.is_null() {
            schema.conform(place, &mut self.tree, &self.path, faults);
        }
        Some(self.tree).filter(|tree| !tree.is_null() && faults.len() == earlier)
    }

    pub(super) fn move_to(&mut self, values: &mut Value, moves: &[Moves], schema: &Schema, faults: &mut Vec<String>) {
        for (from, to) in moves.concat() {
            let Some(mut value) = tree::take(&mut self.tree, from) else { continue };
            if let ("env", Some(list)) = (to, value.as_array()) {
                let Some(map) = variables(list) else {
                    faults.push(format!("each item of `{}` needs a `name` and a `value`", self.path_of(from)));
                    continue;
                };
                value = map;
            }
            if !value.is_null() {
                schema.conform(to, &mut value, &self.path_of(from), faults);
            }
            tree::put(values, to, value);
        }
    }

    /// Refuses whatever has not been taken.
    pub(super) fn finish(self, known: &[Moves], faults: &mut Vec<String>) {
        let Value::Object(fields) = &self.tree else { return self.refuse("a map", faults) };
        let known = known.concat();
        let mut left: Vec<_> = fields.iter().rev().map(|(key, value)| (self.path.clone(), key, value)).collect();
        while let Some((parent, key, value)) = left.pop() {
            let path = below(&parent, key);
            let keys = || known.iter().flat_map(|(from, _)| tree::keys(from));
            let hint = suggestion(key, keys());
            match value {
                Value::Object(fields) if hint.is_empty() => {
                    left.extend(fields.iter().rev().map(|(key, value)| (path.clone(), key, value)));
                }
                _ => faults.push(format!("`{path}` is not supported{hint}")),
            }
        }
    }
}

/// A container's `env` as a map, if it is a list of plain values.
fn variables(list: &[Value]) -> Option<Value> {
    list.iter().map(|item| Some((item["name"].as_str()?, item.get("value")?.clone()))).collect()
}
