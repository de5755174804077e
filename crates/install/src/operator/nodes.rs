//! The components that run on every node: `cni` and `ztunnel`.

use anyhow::Result;
use serde_json::{Value, json};

use super::part::{Moves, Part};
use crate::chart::{CNI, Chart, NODE};
use crate::tree;

const EITHER: Moves = &[
    ("hub", "hub"),
    ("tag", "tag"),
    ("k8s.affinity", "affinity"),
    ("k8s.nodeSelector", "nodeSelector"),
    ("k8s.podAnnotations", "podAnnotations"),
    ("k8s.priorityClassName", "priorityClassName"),
    ("k8s.resources", "resources"),
    ("k8s.tolerations", "tolerations"),
];

/// Where the control plane's values say something that holds for these charts too.
const INHERITED: Moves = &[
    ("profile", "profile"),
    ("revision", "revision"),
    ("global.hub", "global.hub"),
    ("global.tag", "global.tag"),
    ("global.imagePullPolicy", "global.imagePullPolicy"),
    ("global.imagePullSecrets", "global.imagePullSecrets"),
];
const INHERITED_BY_PROXY: Moves = &[
    ("global.multiCluster", "multiCluster"),
    ("global.network", "network"),
    ("global.sds", "global.sds"),
    ("meshConfig.trustDomain", "meshConfig.trustDomain"),
];

pub(crate) struct NodeRelease {
    pub(crate) chart: &'static Chart,
    pub(crate) namespace: String,
    pub(crate) values: Value,
}

/// Each with its part of `components` and of `values`.
pub(super) struct Nodes([(&'static Chart, Part, Part); 2]);

impl Nodes {
    pub(super) fn take(components: &mut Part, values: &mut Part) -> Self {
        Self([(&CNI, "cni"), (&NODE, "ztunnel")].map(|(chart, name)| (chart, components.part(name), values.part(name))))
    }

    /// Also tells the control plane what it must know of them.
    pub(super) fn translate(
        self,
        control: &mut Value,
        home: &str,
        labels: &Value,
        faults: &mut Vec<String>,
    ) -> Result<Vec<NodeRelease>> {
        let mut releases = Vec::new();
        for (chart, mut component, own) in self.0 {
            let (is_proxy, schema) = (chart.name == NODE.name, chart.schema()?);
            let mut values = json!({"labels": labels});
            let mut known = control.clone();
            for (from, to) in INHERITED.iter().chain(if is_proxy { INHERITED_BY_PROXY } else { &[] }) {
                if let Some(value) = tree::take(&mut known, from) {
                    tree::put(&mut values, to, value);
                }
            }
            let is_enabled = component.is_enabled(false, faults);
            let namespace = component.name("namespace", faults).unwrap_or(home.into());
            tree::merge(&mut values, own.checked("", &schema, faults).unwrap_or(json!({})));
            component.move_to(&mut values, &[EITHER], &schema, faults);
            component.finish(&[EITHER], faults);
            if !is_enabled {
                continue;
            }
            let mut implied = json!({"cni": {"enabled": true}});
            if is_proxy {
                implied = json!({"trustedZtunnelNamespace": namespace});
                tree::put(&mut values, "istioNamespace", home.into());
            }
            tree::merge(&mut implied, control.take());
            *control = implied;
            releases.push(NodeRelease { chart, namespace, values });
        }
        Ok(releases)
    }
}
