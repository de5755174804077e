//! What to install, in the words of Istio's IstioOperator: a profile, under files, under `--set`.

mod assignment;
mod nodes;
mod part;
mod translate;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
pub(crate) use translate::{Releases, translate};

use crate::object::DEFAULT;
use crate::tree;

const TEXTS: [&str; 5] = [
    include_str!("../../profiles/default.yaml"),
    include_str!("../../profiles/ambient.yaml"),
    include_str!("../../profiles/demo.yaml"),
    include_str!("../../profiles/empty.yaml"),
    include_str!("../../profiles/minimal.yaml"),
];
pub const PROFILES: [&str; TEXTS.len()] = [DEFAULT, "ambient", "demo", "empty", "minimal"];

/// Any other key at the top is a Helm value.
const SPEC_FIELDS: [&str; 8] = ["components", "hub", "meshConfig", "namespace", "profile", "revision", "tag", "values"];

/// IstioOperators, or Helm values.
pub struct File {
    pub name: String,
    pub text: String,
}

pub(crate) struct Operator {
    name: Value,
    spec: Value,
}

impl Operator {
    pub(crate) fn read(files: &[File], assignments: &[String]) -> Result<Self> {
        let mut user = Self { name: DEFAULT.into(), spec: json!({}) };
        for file in files {
            user.add(&file.text).with_context(|| format!("cannot use `{}`", file.name))?;
        }
        let assigned = assignments.iter().rev().find_map(|text| text.strip_prefix("profile="));
        let profile = assigned.map(Value::from).or(tree::take(&mut user.spec, "profile")).unwrap_or(DEFAULT.into());

        let mut spec = json!({});
        for layer in [read_profile(&DEFAULT.into())?, read_profile(&profile)?, user.spec] {
            tree::merge(&mut spec, layer);
        }
        for text in assignments.iter().filter(|text| !text.starts_with("profile=")) {
            assignment::apply(&mut spec, text)
                .with_context(|| format!("cannot use `--set {}`", text.escape_debug()))?;
        }
        drop_nulls(&mut spec);
        Ok(Self { name: user.name, spec })
    }

    fn add(&mut self, text: &str) -> Result<()> {
        // As a failed export leaves it. An upgrade would otherwise take every setting back to its default.
        ensure!(!text.trim().is_empty(), "it is empty");
        for mut document in tree::documents::<Value>(text)? {
            ensure!(document.is_object(), "expected an IstioOperator, found {}", tree::type_name(&document));
            let mut spec = match tree::take(&mut document, "kind") {
                None if document.get("spec").is_none() => document,
                Some(kind) if kind != "IstioOperator" => bail!("expected an IstioOperator, found the kind {kind}"),
                _ => self.spec_of(document)?,
            };
            let fields = spec.as_object_mut().context("`spec` must be a map")?;
            let (fields, values): (Vec<_>, _) = std::mem::take(fields).into_iter().partition(|(key, _)| is_field(key));
            // A key with nothing under it, as when its lines are commented out, says nothing.
            tree::merge(&mut self.spec, fields.into_iter().filter(|(_, value)| !value.is_null()).collect());
            tree::put(&mut self.spec, "values", values.into_iter().collect());
        }
        Ok(())
    }

    fn spec_of(&mut self, mut operator: Value) -> Result<Value> {
        let is_known = |key: &&String| ["apiVersion", "metadata", "spec", "status"].contains(&key.as_str());
        if let Some(key) = operator.as_object().and_then(|fields| fields.keys().find(|key| !is_known(key))) {
            bail!("an IstioOperator has no field `{}`; settings go under `spec`", key.escape_debug());
        }
        if let Some(name) = tree::take(&mut operator, "metadata.name") {
            self.name = name;
        }
        Ok(tree::take(&mut operator, "spec").filter(|spec| !spec.is_null()).unwrap_or(json!({})))
    }
}

fn is_field(key: &str) -> bool {
    SPEC_FIELDS.contains(&key)
}

fn read_profile(name: &Value) -> Result<Value> {
    let Some((_, text)) = PROFILES.iter().zip(TEXTS).find(|(known, _)| name == **known) else {
        bail!("there is no profile {name}; the profiles are {}", PROFILES.join(", "));
    };
    Ok(tree::documents(text)?.pop().unwrap_or_default())
}

/// A null gives the chart's default back. In `resources` and `patches` it stays, to remove something.
fn drop_nulls(tree: &mut Value) {
    match tree {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => {
            map.retain(|key, value| key == "resources" || !value.is_null());
            let others = map.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "resources" | "patches"));
            others.for_each(|(_, value)| drop_nulls(value));
        }
        _ => {}
    }
}
