//! The charts, embedded, and rendered as Helm would.

mod functions;
mod schema;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
pub(crate) use schema::Schema;
use serde_json::{Value, json};

use crate::object::{MANAGER, Object};
use crate::tree;

pub(crate) struct Chart {
    pub(crate) name: &'static str,
    values: &'static str,
    schema: &'static str,
    /// Each file's name and text.
    templates: &'static [(&'static str, &'static str)],
}

macro_rules! chart {
    ($name:literal: $($template:literal),*) => {
        Chart {
            name: $name,
            values: chart!(@file $name "/values.yaml"),
            schema: chart!(@file $name "/values.schema.json"),
            templates: &[$(($template, chart!(@file $name "/templates/" $template))),*],
        }
    };
    (@file $($part:literal)*) => { include_str!(concat!("../../../../charts/", $($part),*)) };
}

pub(crate) const BASE: Chart = chart!("base": "crds.yaml");
pub(crate) const CONTROL: Chart = chart!("control":
    "_helpers.tpl", "_webhooks.tpl", "dashboards.yaml", "deployment.yaml", "rbac.yaml", "scaling.yaml",
    "service.yaml", "settings.yaml", "tags.yaml", "webhooks.yaml"
);
pub(crate) const GATEWAY: Chart =
    chart!("gateway": "_helpers.tpl", "deployment.yaml", "rbac.yaml", "scaling.yaml", "service.yaml");
pub(crate) const CNI: Chart = chart!("cni": "_helpers.tpl", "daemonset.yaml", "rbac.yaml");
pub(crate) const NODE: Chart = chart!("node": "_helpers.tpl", "daemonset.yaml");
pub(crate) const CHARTS: [&Chart; 5] = [&BASE, &CNI, &CONTROL, &GATEWAY, &NODE];

impl Chart {
    pub(crate) fn schema(&self) -> Result<Schema> {
        Ok(Schema::new(serde_json::from_str(self.schema)?))
    }

    /// The values must have passed the schema.
    pub(crate) fn render(&self, release: &str, namespace: &str, values: Value) -> Result<Vec<Object>> {
        let mut all = tree::documents(self.values)?.pop().unwrap_or_default();
        tree::coalesce(&mut all, serde_json::from_value(values)?);
        let context = functions::to_template(&json!({
            "Values": all,
            "Release": {"Name": release, "Namespace": namespace, "Service": MANAGER},
            "Chart": {"AppVersion": env!("CARGO_PKG_VERSION")},
        }));
        let engine = functions::engine(self.templates)?;
        let mut objects = Vec::new();
        for (file, _) in self.templates.iter().filter(|(file, _)| !file.starts_with('_')) {
            let rendered = || tree::documents(&engine.execute_template_to_string(file, &context)?);
            for object in rendered().with_context(|| format!("cannot render `{file}` of the chart `{}`", self.name))? {
                objects.push(Object::rendered(object)?);
            }
        }
        Ok(objects)
    }
}
