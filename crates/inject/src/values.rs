//! The Helm values that injection reads: the key `values` of the ConfigMap `istio-sidecar-injector`.
//!
//! Every key is optional. Others are passed over, since the ConfigMap holds the whole chart's values.

use std::collections::BTreeMap;

use lateen_api::kube::{LabelSelector, Operator, Requirement};
use lateen_api::{Labels, Text};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::container::Resources;
use crate::proxy::DataPlane;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Values {
    pub(crate) revision: Text,
    pub(crate) global: Global,
    pub(crate) sidecar_injector_webhook: Webhook,
    pub(crate) pilot: Pilot,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pilot {
    pub(crate) cni: Cni,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Cni {
    /// The nodes' CNI plugin installs the capture rules.
    pub(crate) enabled: bool,
}

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Global {
    pub(crate) hub: Text,
    pub(crate) tag: Scalar,
    pub(crate) image_pull_policy: Text,
    pub(crate) image_pull_secrets: Vec<Text>,
    pub(crate) istio_namespace: Text,
    #[serde(rename = "meshID")]
    pub(crate) mesh_id: Text,
    pub(crate) network: Text,
    pub(crate) multi_cluster: MultiCluster,
    pub(crate) sds: Sds,
    pub(crate) ca_address: Text,
    pub(crate) proxy: Proxy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MultiCluster {
    pub(crate) cluster_name: Text,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Sds {
    pub(crate) token: Token,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Token {
    pub(crate) aud: Option<Text>,
}

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Proxy {
    pub(crate) data_plane: DataPlane,
    /// A name under the hub or, if it has a slash, a whole reference.
    pub(crate) image: Text,
    pub(crate) envoy_image: Text,
    pub(crate) auto_inject: Policy,
    pub(crate) cluster_domain: Text,
    pub(crate) resources: Resources,
    pub(crate) log_level: Text,
    pub(crate) component_log_level: Text,
    #[serde(rename = "includeIPRanges")]
    pub(crate) include_ip_ranges: Scalar,
    #[serde(rename = "excludeIPRanges")]
    pub(crate) exclude_ip_ranges: Scalar,
    pub(crate) include_inbound_ports: Scalar,
    pub(crate) exclude_inbound_ports: Scalar,
    pub(crate) include_outbound_ports: Scalar,
    pub(crate) exclude_outbound_ports: Scalar,
    pub(crate) status_port: u16,
    pub(crate) privileged: bool,
    pub(crate) hold_application_until_proxy_starts: bool,
    /// A container's `lifecycle`, in place of the proxy's own.
    pub(crate) lifecycle: Map<String, Value>,
    pub(crate) native_sidecar: bool,
    pub(crate) startup_probe: StartupProbe,
    pub(crate) readiness_initial_delay_seconds: u32,
    pub(crate) readiness_period_seconds: u32,
    pub(crate) readiness_failure_threshold: u32,
}

/// What becomes of a selected pod that says nothing itself.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Policy {
    Enabled,
    Disabled,
}

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StartupProbe {
    pub(crate) enabled: bool,
    pub(crate) failure_threshold: u32,
}

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Webhook {
    pub(crate) enable_namespaces_by_default: bool,
    #[serde(rename = "rewriteAppHTTPProbe")]
    pub(crate) rewrite_app_http_probe: bool,
    pub(crate) never_inject_selector: Vec<Selector>,
    pub(crate) always_inject_selector: Vec<Selector>,
    pub(crate) injected_annotations: Labels,
    /// Names of templates and patches. Empty, it stands for `sidecar`.
    pub(crate) default_templates: Vec<Text>,
    /// Partial pods, each a strategic merge patch, which a pod names as it does templates.
    pub(crate) patches: BTreeMap<Text, Map<String, Value>>,
}

impl Default for Global {
    fn default() -> Self {
        Self {
            hub: "localhost".into(),
            tag: env!("CARGO_PKG_VERSION").into(),
            image_pull_policy: Text::default(),
            image_pull_secrets: Vec::new(),
            istio_namespace: "istio-system".into(),
            mesh_id: Text::default(),
            network: Text::default(),
            multi_cluster: MultiCluster::default(),
            sds: Sds::default(),
            ca_address: Text::default(),
            proxy: Proxy::default(),
        }
    }
}

impl Default for Proxy {
    fn default() -> Self {
        let amounts = |cpu: &str, memory: &str| [("cpu".into(), cpu.into()), ("memory".into(), memory.into())].into();
        Self {
            data_plane: DataPlane::Native,
            image: "lateen".into(),
            envoy_image: "lateen-envoy".into(),
            auto_inject: Policy::Enabled,
            cluster_domain: "cluster.local".into(),
            resources: Resources { requests: amounts("100m", "128Mi"), limits: amounts("2", "1Gi") },
            log_level: "warning".into(),
            component_log_level: "misc:error".into(),
            include_ip_ranges: "*".into(),
            exclude_ip_ranges: "".into(),
            include_inbound_ports: "*".into(),
            exclude_inbound_ports: "".into(),
            include_outbound_ports: "".into(),
            exclude_outbound_ports: "".into(),
            status_port: 15020,
            privileged: false,
            hold_application_until_proxy_starts: false,
            lifecycle: Map::new(),
            native_sidecar: true,
            startup_probe: StartupProbe::default(),
            readiness_initial_delay_seconds: 0,
            readiness_period_seconds: 15,
            readiness_failure_threshold: 4,
        }
    }
}

impl Default for StartupProbe {
    fn default() -> Self {
        Self { enabled: true, failure_threshold: 600 }
    }
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            enable_namespaces_by_default: false,
            rewrite_app_http_probe: true,
            never_inject_selector: Vec::new(),
            always_inject_selector: Vec::new(),
            injected_annotations: Labels::new(),
            default_templates: Vec::new(),
            patches: BTreeMap::new(),
        }
    }
}

impl Values {
    /// Reads YAML or JSON.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut values = match lateen_api::parse_untyped(text)? {
            Value::Null => Map::new(),
            Value::Object(values) => values,
            _ => return Err("expected a map".into()),
        };
        drop_nulls(&mut values);
        crate::decode(&values.into())
    }
}

/// To Helm, a null means that a key is not set. Within a patch, it deletes.
fn drop_nulls(values: &mut Map<String, Value>) {
    values.retain(|_, value| !value.is_null());
    let sections = values.iter_mut().filter(|(key, _)| *key != "patches");
    sections.filter_map(|(_, value)| value.as_object_mut()).for_each(drop_nulls);
}

/// Text that YAML may have taken for a number, such as the tag `1.31` or the port list `80`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Scalar(pub(crate) Text);

impl From<&str> for Scalar {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text.into())),
            Value::Number(number) => Ok(Self(number.to_string().into())),
            _ => Err(D::Error::custom("expected a string")),
        }
    }
}

/// A label selector. Unlike in Kubernetes, an empty one matches nothing.
#[derive(Debug)]
pub(crate) struct Selector(LabelSelector);

impl Selector {
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.0 != LabelSelector::default() && self.0.matches(labels)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        struct Written {
            match_labels: Labels,
            match_expressions: Vec<Expression>,
        }

        #[derive(Deserialize)]
        struct Expression {
            key: Text,
            #[serde(with = "OperatorName")]
            operator: Operator,
            #[serde(default)]
            values: Vec<Text>,
        }

        #[derive(Deserialize)]
        #[serde(remote = "Operator")]
        enum OperatorName {
            In,
            NotIn,
            Exists,
            DoesNotExist,
        }

        let Written { match_labels, match_expressions } = Written::deserialize(deserializer)?;
        let requirement = |Expression { key, operator, values }| Requirement { key, operator, values };
        Ok(Self(LabelSelector {
            match_labels,
            match_expressions: match_expressions.into_iter().map(requirement).collect(),
        }))
    }
}
