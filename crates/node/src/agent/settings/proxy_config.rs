//! The ProxyConfig, from its layers.

use std::path::Path;

use anyhow::{Context, Error, Result};
use lateen_api::mesh::ProxyConfig;
use lateen_handoff::proxy_config::{ANNOTATION, Fields, STATUS_PORT_ANNOTATION, VARIABLE};

use super::{Environment, Pod};
use crate::agent::files;

/// The mesh's `defaultConfig`, then `PROXY_CONFIG`, then the pod's annotations.
pub(super) fn read(mesh_file: &Path, environment: &Environment, pod: &Pod) -> Result<(ProxyConfig, Fields)> {
    let defaults = Fields::mesh_defaults(&files::read_optional(mesh_file)?.unwrap_or_default());
    let mut fields = defaults.map_err(Error::msg).with_context(|| format!("cannot use {}", mesh_file.display()))?;
    let annotated = pod.annotations.get(ANNOTATION).map(String::as_str);
    for (source, text) in [(VARIABLE, environment.get(VARIABLE)), (ANNOTATION, annotated)] {
        let layer = Fields::parse(text.unwrap_or_default()).map_err(Error::msg);
        fields.overlay(layer.with_context(|| format!("cannot use {source}"))?);
    }
    if let Some(text) = pod.annotations.get(STATUS_PORT_ANNOTATION) {
        let port = text.trim().parse::<u16>();
        fields.set("statusPort", port.with_context(|| format!("cannot use {STATUS_PORT_ANNOTATION}"))?);
    }
    Ok((fields.check().map_err(Error::msg).context("cannot use the ProxyConfig")?, fields))
}

pub(super) fn warnings(fields: &Fields) -> impl Iterator<Item = String> {
    fields.without_effect().map(|field| format!("the ProxyConfig's field {field} has no effect"))
}
