//! Everything that one installation consists of.

use anyhow::{Context, Result, bail, ensure};
use lateen_api::Problem;
use serde_json::json;

use crate::chart::{BASE, CONTROL, GATEWAY};
use crate::object::{self, Component, Object, Type};
use crate::operator::{File, Operator, Releases, translate};

pub struct Manifest {
    pub(crate) installation: String,
    pub(crate) revision: String,
    /// The control plane's.
    pub(crate) namespace: String,
    /// In an order in which they can be applied.
    pub(crate) objects: Vec<Object>,
    warnings: Vec<String>,
}

impl Manifest {
    /// Later files win over earlier ones, and assignments, each `PATH=VALUE`, over files.
    pub fn generate(files: &[File], assignments: &[String]) -> Result<Self> {
        let Releases { installation, revision, namespace, has_base, control, nodes, gateways } =
            translate(Operator::read(files, assignments)?)?;
        let (mut objects, mut warnings) = (Vec::new(), Vec::new());
        if has_base {
            objects.extend(BASE.render("base", &namespace, json!({}))?);
        }
        if let Some(values) = control {
            let mut control = CONTROL.render("istiod", &namespace, values)?;
            warnings = check_settings(&control)?;
            control.sort_by_key(|object| object.of);
            objects.extend(control);
        }
        let nodes = nodes.into_iter().map(|it| (it.chart, it.namespace, it.values));
        let gateways = gateways.into_iter().map(|(namespace, values)| (&GATEWAY, namespace, values));
        for (chart, namespace, values) in nodes.chain(gateways) {
            let mut release = chart.render(chart.name, &namespace, values)?;
            release.sort_by_key(|object| object.of);
            objects.extend(release);
        }
        for (position, object) in objects.iter().enumerate() {
            let is_repeated = objects[..position].iter().any(|earlier| earlier.is(object));
            ensure!(!is_repeated, "{object} would be installed twice; give each gateway and tag a name of its own");
        }
        Ok(Self { installation, revision, namespace, objects, warnings })
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn to_yaml(&self) -> Result<String> {
        object::to_yaml(&self.objects)
    }

    pub(crate) fn of(&self, component: Component) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.component() == Some(component))
    }

    pub(crate) fn has_control_plane(&self) -> bool {
        self.objects.iter().any(Object::is_control_plane)
    }
}

/// Reads the settings as the control plane will, so that a mistake shows now and not as a pod that cannot start.
fn check_settings(control: &[Object]) -> Result<Vec<String>> {
    let text = |key| {
        let maps = control.iter().filter(|object| object.of == Type::ConfigMap);
        maps.filter_map(|map| map.body.data["data"][key].as_str()).next().context("the chart lacks a ConfigMap")
    };
    let (mesh, values) = (text("mesh")?, text("values")?);
    let describe = |problem: &Problem| {
        let help = problem.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        format!("`meshConfig.{}`: {}{help}", problem.path, problem.message)
    };
    let problems = lateen_api::mesh::MeshConfig::check(mesh).map_err(anyhow::Error::msg)?;
    let errors: Vec<_> = problems.iter().filter(|problem| problem.is_error()).map(describe).collect();
    if !errors.is_empty() {
        bail!("these settings cannot be used:\n  {}", errors.join("\n  "));
    }
    lateen_inject::Injector::new(values, mesh)?;
    Ok(problems.iter().map(describe).collect())
}
